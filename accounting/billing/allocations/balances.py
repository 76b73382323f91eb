"""What has been used of each allocation, and what is left."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction

from accounting.billing import money
from accounting.billing.charges import usage
from accounting.billing.charges.compute import Compute
from accounting.billing.pricing.drawing import Draw
from accounting.billing.pricing.months import Pricing
from accounting.billing.pricing.pots import Pot, pots
from accounting.billing.pricing.summaries import RememberingPricing, pot_name
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.reports.columns import service_units
from accounting.usage.resources import Resource

PACE_DAYS = 30


@dataclass(frozen=True)
class Balance:
    """One pot at the end of a day: allocated = used + left + lapsed."""

    pot: Pot
    cost_centre: str  # its code, if it is the holder
    unit: str  # "units", or the currency
    allocated: Decimal
    used: Decimal
    left: Decimal
    lapsed: Decimal
    draws: list[Draw] = field(repr=False, compare=False)

    def used_by_day(self) -> dict[date, Fraction]:
        return {day: used for draw in self.draws for day, used in draw.by_day().items()}

    def used_during(self, days: Period) -> Fraction:
        return sum((draw.during(days) for draw in self.draws), Fraction(0))


def balances(
    *, on: date, groups: Collection[str] | None = None, since: date = date.min, by_day: int = PACE_DAYS
) -> list[Balance]:
    """Return the balance at the end of `on` of every pot that has begun, and lasted until `since`.

    `groups` leaves out the cost centres' pots, and reads only those groups' usage. Without it, a balance
    tells its use day by day only for the last `by_day` days.
    """
    rules = Rules.current()
    if groups is not None:
        own = [each for each in rules.allocations if each.every_group or each.group in groups]
        rules = replace(rules, allocations=own)
    if not (begun := pots(rules.allocations, days := Period(since, on + DAY), [""])):
        return []
    draws: dict[Pot, list[Draw]] = defaultdict(list)
    earlier: dict[str, list[str]] = defaultdict(list)
    if groups is None:
        pricing: Pricing = RememberingPricing(rules, cached=True)
    else:
        pricing = Pricing(rules, Compute(rules, usage.Stored(rules, among=usage.members(rules, groups))))
    first = max(min(pot.span.first_date for pot in begun), pricing.first_date).replace(day=1)
    for month in Period(first, on + DAY).split(Interval.MONTH):
        if isinstance(pricing, RememberingPricing) and month.end_date <= on - by_day * DAY:
            for name, amount in pricing.summary(month).used.items():
                earlier[name].append(amount)
        else:
            for draw in pricing.month(month).draws:
                draws[draw.pot].append(draw)
    if groups is None:
        compute = pricing.compute
        present = {compute.tariffs.grouping.group(owner, on) for owner in compute.usage.owners.values()}
        groups = (
            (present - {NO_NAME}) | {pot.group for pot in draws} | {name.split(" ", 2)[2] for name in earlier}
        )
        groups -= {""}
    found = []
    for pot in pots(rules.allocations, days, groups):
        allocated = amount_of(pot, Fraction(pot.allocation.amount), rules.currency)
        taken = (*(draw.used for draw in draws[pot]), *map(Fraction, earlier.get(pot_name(pot), ())))
        used = amount_of(pot, sum(taken, Fraction(0)), rules.currency)
        nothing = amount_of(pot, Fraction(0), rules.currency)
        rest = amount_of(pot, Fraction(allocated - used), rules.currency)
        centre_id = pot.allocation.cost_centre_id
        found.append(
            Balance(
                pot,
                pricing.payers.centres[centre_id].code if centre_id else "",
                rules.currency if pot.is_money else "units",
                allocated,
                used,
                *((nothing, rest) if pot.span.end_date <= on else (rest, nothing)),
                draws=draws[pot],
            )
        )
    return sorted(found, key=lambda each: (each.cost_centre, each.pot.group, each.pot.span.first_date))


def amount_of(pot: Pot, value: Fraction, currency: str) -> Decimal:
    if pot.is_money:
        return money.from_minor(money.to_minor(value, currency), currency)
    return service_units(value * Resource.UNIT.per_hour)


def on_statement(draw: Draw, currency: str) -> dict[str, str | int | None]:
    """Return a month's opening and closing balance, as a statement stores them."""
    pot = draw.pot
    opening, used = (amount_of(pot, value, currency) for value in (draw.opening, draw.used))
    return {
        "allocation": pot.allocation.pk,
        "description": pot.allocation.title,
        "group": pot.group,
        "unit": pot.allocation.unit,
        "from": pot.span.first_date.isoformat(),
        "to": pot.last_date.isoformat() if pot.last_date else None,
        "opening": str(opening),
        "used": str(used),
        "closing": str(amount_of(pot, Fraction(opening - used), currency)),
    }
