"""What a change to the rules does to the months that are closed."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

from django.db import transaction
from django.utils import timezone

from accounting.billing import money
from accounting.billing.charges import ONE_OFF
from accounting.billing.closing import adjustments, late_charges
from accounting.billing.closing.months import next_month
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.naming import name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common.tables import Column, Table, as_csv

NO_EFFECT = Table("Effect on closed months", [], [])
# Month, cost centre, group, and whether it is a one-off charge, which no lock holds back.
_Place = tuple[date, int, str, bool]


@dataclass(frozen=True)
class Unbilled:
    """The cost of the closed months under the rules of one moment, less what was billed for them."""

    until: date
    rules: Rules
    amounts: Counter[_Place]
    held: set[tuple[date, int, str]]

    @classmethod
    def now(cls) -> "Unbilled | None":
        """Return what is unbilled under today's rules, or None while no month is closed."""
        return cls._before(month.first_date, Rules.current()) if (month := next_month()) else None

    @classmethod
    def _before(cls, until: date, rules: Rules) -> "Unbilled":
        amounts = Counter[_Place]()
        found = adjustments.differences(RememberingPricing(rules), before=until)
        for key, line in (found.billable | found.locked).items():
            place = key.usage_month, key.cost_centre_id, key.group, key.source in ONE_OFF
            amounts[place] += line.amount_minor
        held = late_charges.held(found.billable, rules, timezone.localdate())
        return cls(until, rules, amounts, {(key.usage_month, key.cost_centre_id, key.group) for key in held})

    def effect_since(self, rules: Rules | None = None) -> Table:
        """Return a table of the adjustments that follow from these rules, or else from today's."""
        after = self._before(self.until, rules or Rules.current())
        amounts, locked = after.amounts, set(after.rules.locked_months)
        renames = after.rules.renames[len(self.rules.renames) :]
        # Locking or unlocking a month decides the fate of all that is outstanding in it.
        turned = locked.symmetric_difference(self.rules.locked_months)
        for (day, centre, group, one_off), amount in self.amounts.items():
            if one_off or day not in turned:
                amounts[day, centre, name_now(group, 0, renames), one_off] -= amount
        codes = {each.pk: each.code for each in (*self.rules.centres, *after.rules.centres)}
        changes = [
            (day, codes[pk], group, one_off, n, pk) for (day, pk, group, one_off), n in amounts.items()
        ]
        currency = after.rules.currency
        return Table(
            NO_EFFECT.title,
            [
                Column("month", "Month"),
                Column("cost_centre", "Cost centre"),
                Column("group", "Group"),
                Column("amount", f"Change ({currency})", places=money.places(currency)),
                Column("billed", "Billed"),
            ],
            [
                {
                    "month": f"{day:%Y-%m}",
                    "cost_centre": code,
                    "group": group,
                    "amount": money.from_minor(amount, currency),
                    "billed": "no: the month is locked"
                    if day in locked and not one_off
                    else "held: the cost centre has ended"
                    if (day, pk, group) in after.held
                    else "at the next closing",
                }
                for day, code, group, one_off, amount, pk in sorted(changes)
                if amount
            ],
        )


def effect_on_closed_months(change: Callable[[], object]) -> Table:
    """Try a change and roll it back, and return a table of the adjustments that it would cause."""
    if not (before := Unbilled.now()):
        return NO_EFFECT
    with transaction.atomic():
        change()
        effect = before.effect_since()
        transaction.set_rollback(True)
    return effect


def of_repricing() -> Table:
    """Return what the corrected rules of pricing do to the closed months, apart from all other changes."""
    rules, month = Rules.current(), next_month()
    if not month or rules.old_months_end == date.min:
        return NO_EFFECT
    declined = Unbilled._before(month.first_date, replace(rules, declined_before=[rules.old_months_end]))
    effect = declined.effect_since(replace(rules, declined_before=[]))
    return replace(effect, title="What the corrected rules change, if they are accepted")


def fingerprint(effect: Table, *more: str) -> str:
    """Return the text with which a user accepts this very effect."""
    return hashlib.sha256("".join([as_csv(effect), *more]).encode()).hexdigest()
