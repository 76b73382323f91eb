"""Which of the differences a closing or correction bills, and the lines that follow from billing those."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum, auto

from accounting.billing.closing import lapses, late_charges
from accounting.billing.closing.adjustments import Rows
from accounting.billing.lines import LineKey
from accounting.billing.models.funding import CentreValue
from accounting.billing.rules.snapshots import Rules


class Decision(StrEnum):
    """What becomes of the amounts that are held for a cost centre."""

    BILL = auto()
    MOVE = auto()
    WRITE_OFF = auto()


@dataclass(frozen=True)
class Limit:
    """Whom a correction is for. By default, that is everybody."""

    centre: CentreValue | None = None
    group: str = ""
    decision: Decision | None = None
    move_to: CentreValue | None = None

    def __str__(self) -> str:
        parts = (
            f"cost centre {self.centre.code}" if self.centre else "",
            self.group and f"group {self.group}",
        )
        return " and ".join(filter(None, parts))

    def admits(self, key: LineKey) -> bool:
        return self.group in ("", key.group) and (not self.centre or self.centre.pk == key.cost_centre_id)


EVERYBODY = Limit()


@dataclass
class Choice:
    billed: Rows = field(default_factory=dict)
    held: Rows = field(default_factory=dict)
    outside: Rows = field(default_factory=dict)  # of the limit
    decided: Rows = field(default_factory=dict)  # billed, and held until now
    # The lines that follow: transfers of what was held, their reversals, and the ends of prepayments.
    following: Rows = field(default_factory=dict)


def choose(differences: Rows, own: Rows, *, limit: Limit, rules: Rules, before: date, today: date) -> Choice:
    """Choose among the differences. `own` are the lines of the month that is being closed, up to `before`."""
    choice, held = Choice(), late_charges.held(differences, rules, today)
    for key, line in differences.items():
        if key in held and not (limit.decision and limit.admits(key)):
            choice.held[key] = line
        else:
            (choice.billed if limit.admits(key) else choice.outside)[key] = line
    choice.decided = {key: line for key, line in choice.billed.items() if key in held}
    choice.following = late_charges.reversals(choice.billed, rules)
    if limit.decision in (Decision.MOVE, Decision.WRITE_OFF):
        choice.following |= late_charges.transfers(choice.decided, to=limit.move_to, rules=rules)
    waiting = {key.cost_centre_id for key in choice.held | choice.outside if key.prepaid}
    ends = lapses.lines_for(own | choice.billed, rules, before=before, without=waiting)
    billed_to = {key.cost_centre_id for key in choice.billed}
    choice.following |= {
        key: line for key, line in ends.items() if limit.admits(key) or key.cost_centre_id in billed_to
    }
    return choice
