"""Issues now the adjustments that the next closing would, for everybody or for one cost centre or group."""

import copy
from datetime import date, datetime
from typing import TypedDict, Unpack

from django.utils import timezone

from accounting.billing.closing import adjustments, issuing, late_charges, obstacles
from accounting.billing.closing.choosing import Decision, Limit
from accounting.billing.models import Closing, Correction, StatementLine
from accounting.billing.models.funding import CentreValue
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval
from accounting.usage.groups.known_names import KnownNames, nearest
from accounting.usage.groups.renames import Renames

_EXPLAINED = (StatementLine.Kind.ADJUSTMENT, StatementLine.Kind.TRANSFER)


class CannotCorrect(issuing.Refused):
    pass


class Asked(TypedDict, total=False):
    """A correction's limit, as its user names it. `held` is a `Decision`, and cost centres go by code."""

    cost_centre: str
    group: str
    held: str
    move_to: str


class Preview(issuing.Plan):
    limit = Limit()

    @property
    def fingerprint(self) -> str:
        # The reason may be given after the preview.
        drafts = copy.deepcopy(self.drafts)
        for line in (line for draft in drafts for line in draft.lines):
            line.reason = ""
        return issuing.fingerprint_of(drafts, self.obstacles)

    def refusals(self, *, force: bool) -> list[str]:
        return super().refusals(force=force) if self.drafts else []

    @property
    def prints_reason(self) -> bool:
        """Tell whether the correction's reason can reach nobody whom it was not meant for."""
        return len({key.cost_centre_id for key in self.choice.billed}) < 2 or self.is_one_change


def preview(*, reason: str, now: datetime, rules: Rules | None = None, **asked: Unpack[Asked]) -> Preview:
    """Return what a correction would issue. Raise `CannotCorrect` if its limit makes no sense."""
    limit = _limit(asked, rules := rules or Rules.current(), timezone.localdate(now))
    if not (last := Closing.objects.values_list("month", flat=True).first()):
        return Preview(warnings=["No month is closed."])
    pricing, month = RememberingPricing(rules), Interval.MONTH.around(last)
    earlier = adjustments.differences(pricing, before=month.end_date)
    plan = Preview(**vars(issuing.plan(pricing, earlier, month=month, now=now, limit=limit)))
    plan.limit = limit
    plan.warnings += Renames().notes(asked.get("group", ""))
    plan.obstacles += obstacles.doubtful_usage(obstacles.lost_waived_runs())
    if limit.decision and plan.drafts and not plan.choice.decided:
        plan.blockers.append(f"Nothing is held for {limit}.")
    if plan.prints_reason:
        for line in (line for line in plan.lines if line.kind in _EXPLAINED):
            line.reason = "; ".join(dict.fromkeys(filter(None, (reason.strip(), *line.reason.split("; ")))))
    else:
        plan.warnings.append(
            "The reason is kept for staff and printed on no statement, since these lines come from several "
            "changes and go to several cost centres. To have it printed, correct one cost centre at a time."
        )
    return plan


def correct(
    *,
    reason: str,
    now: datetime,
    issued_by: str = "",
    force: bool = False,
    fingerprint: str = "",
    **asked: Unpack[Asked],
) -> Preview:
    """Issue all the statements and return them as `drafts`, or raise `CannotCorrect` and issue none.

    Given a preview's `fingerprint`, issue exactly what that preview showed, or nothing.
    """
    if not reason.strip():
        raise CannotCorrect(["Give a reason."])
    with issuing.settled_rules() as rules:
        plan = preview(reason=reason, now=now, rules=rules, **asked)
        if not plan.drafts:
            return plan
        if refusals := plan.check(force=force, fingerprint=fingerprint):
            raise CannotCorrect(refusals)
        correction = Correction(
            closing=Closing.objects.latest("month"),
            reason=reason.strip(),
            limited_to=str(plan.limit),
            issued_at=now,
            issued_by=issued_by,
        )
        issuing.issue(plan, correction, rules, by=issued_by)
    return plan


def _limit(asked: Asked, rules: Rules, today: date) -> Limit:
    centre, move_to = _centre(asked.get("cost_centre"), rules), _centre(asked.get("move_to"), rules)
    decision = asked.get("held") or (move_to and Decision.MOVE)
    if decision and decision not in list(Decision):
        raise CannotCorrect([f"What is held can only be one of: {', '.join(Decision)}."])
    if decision and not centre:
        raise CannotCorrect(["Name the cost centre for which the amount is held."])
    if (decision == Decision.MOVE) != bool(move_to):
        raise CannotCorrect(["A move, and only a move, needs the cost centre that takes the amount."])
    if move_to and move_to.pk in late_charges.past_their_time(rules, today):
        raise CannotCorrect(
            [f"The cost centre {move_to.code} ended on {move_to.last_date}, and takes no charges."]
        )
    return Limit(
        centre, _group(asked.get("group", ""), rules), Decision(decision) if decision else None, move_to
    )


def _centre(code: str | None, rules: Rules) -> CentreValue | None:
    centres = {each.code: each for each in rules.centres}
    if code and code not in centres:
        raise CannotCorrect([f"No cost centre has the code {code!r}.{nearest(code, centres)}"])
    return centres[code] if code else None


def _group(name: str, rules: Rules) -> str:
    if not name:
        return ""
    known = KnownNames().groups() | {each.group for each in rules.manual_entries}
    name = Renames().today(name)
    if name not in known and not StatementLine.objects.filter(group=name).exists():
        raise CannotCorrect([f"There is no group {name!r}.{nearest(name, known)}"])
    return name
