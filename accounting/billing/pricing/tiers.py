"""The stage that counts each group's usage towards its tiers, and finds what that changes in each line."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from itertools import accumulate, pairwise
from math import lcm
from typing import Any, NamedTuple

from accounting.billing import funding, money
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.lines import NOBODY, Accrual, Accruals, Charge, LineKey, Lines
from accounting.billing.models.prices import in_force
from accounting.billing.models.tiers import Counting, RateKey, TierValue, Within, tiers_in_force
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period, change_days
from accounting.common.tables import grouped, plain

# By the name of a count, what a group has used or spent at one rate since its span began. A name begins
# with the day after that span.
Counted = Mapping[str, Fraction]
# What is counted, and in which span.
_Counting = tuple[str, str]


class Step(NamedTuple):
    """The days from `first` up to `end`, on which a group has one price. The month's first is day 0."""

    first: int
    end: int
    price: Fraction
    # The share of these days' usage that lies in each tier. The rest has the list price.
    shares: Mapping[TierValue, Fraction]


class _Stretch(NamedTuple):
    """Days on which a rate and its tiers stay the same."""

    days: range
    price: Fraction
    tiers: Sequence[TierValue]


@dataclass
class Change:
    """What tiers change in one line, exactly."""

    listed: Fraction = Fraction(0)
    amount: Fraction = Fraction(0)  # to add to that
    quantity: Fraction = Fraction(0)
    factor: Fraction | int = 1
    by_tier: dict[TierValue, Fraction] = field(default_factory=lambda: defaultdict(Fraction))
    # The days of the group's prices at this rate.
    steps: Sequence[Step] = ()

    @property
    def price(self) -> Fraction:
        """Return what the line's quantity has come to on average."""
        return (self.listed + self.amount) / self.quantity


@dataclass
class Tiered:
    """The accruals of some days at the price of each day's tier."""

    accruals: dict[str, list[Accrual]] = field(default_factory=dict)
    changes: dict[LineKey, Change] = field(default_factory=dict)
    # By an accrual's origin, what tiers take off the charges that no cost centre funds.
    for_nobody: dict[Hashable, Fraction] = field(default_factory=lambda: defaultdict(Fraction))
    counted: dict[str, Fraction] = field(default_factory=dict)  # in the spans that go on after these days

    def discounts(
        self, charges: Sequence[Charge], listed: Lines, payers: funding.Payers, currency: str
    ) -> Lines:
        """Return the lines of discount. They are differences, so that what is due is rounded only once."""
        wholes = {key.charge for key in self.changes}
        own = [each for each in charges if each.key.charge in wholes]
        own += (Charge(key, "", change.amount) for key, change in self.changes.items())
        return {
            key._replace(discount=True): line._replace(
                description=f"{line.description}: {_in_words(self.changes.get(key), amount)}",
                amount_minor=amount,
                micro_hours=None,
                price=None,
            )
            for key, line in funding.rounded(own, payers, currency).items()
            if (amount := line.amount_minor - listed[key].amount_minor)
        }


def net(lines: Lines) -> Lines:
    """Return the lines with their discounts taken off, as allocations cover them. Those have no one price."""
    found = {key: line for key, line in lines.items() if not key.discount}
    for key, discount in ((key.listed, line) for key, line in lines.items() if key.discount):
        line = found[key]
        found[key] = line._replace(
            description=f"{line.description}, at each day’s tier",
            amount_minor=line.amount_minor + discount.amount_minor,
            price=None,
        )
    return found


def counts_in(rules: Rules, days: Period) -> bool:
    """Tell whether usage on some of these days counts towards a tier."""
    return any(days.within(tier.counted_days(rules.fiscal_first_month)) for tier in rules.tiers)


def carry_into(rules: Rules, day: date) -> bool:
    """Tell whether anything that was used before the day still counts towards a tier on it."""
    first_month = rules.fiscal_first_month
    return any(
        (own := tier.counted_days(first_month)).first_date < day < own.end_date
        and Within(tier.within).around(day, first_month).first_date < day
        for tier in rules.tiers
    )


def apply(accruals: Accruals, *, rules: Rules, days: Period, before: Counted) -> Tiered:
    """Price some days of one month by their tiers. `before` has the counts of earlier days."""
    countings: dict[RateKey, set[_Counting]] = defaultdict(set)
    for tier in rules.tiers:
        if days.within(tier.counted_days(rules.fiscal_first_month)):
            countings[RateKey.by(tier)].add(tier.counting)
    rates = {
        (source, rate.pk): key
        for source, own in ((Compute.name, rules.rates), (Storage.name, rules.storage_rates))
        for rate in own
        if (key := RateKey.by(rate)) in countings
    }
    stretches, found = _stretches(rules, days), Tiered()
    spans = {each.value: each.around(days.first_date, rules.fiscal_first_month) for each in Within}
    for group, own in accruals.items():
        by_rate: dict[RateKey | None, list[Accrual]] = defaultdict(list)
        for each in own:
            by_rate[rates.get((each.key.source, each.key.rate_id or 0)) if each.key else None].append(each)
        found.accruals[group] = by_rate.pop(None, [])
        for key, priced in ((key, priced) for key, priced in by_rate.items() if key):
            names = {
                counting: f"{spans[counting[1]].end_date} {(*counting, *key, group)!r}"
                for counting in countings[key]
            }
            meter = _Meter(
                priced, {counting: before.get(name, Fraction(0)) for counting, name in names.items()}
            )
            steps = [step for stretch in stretches[key] for step in meter.steps(stretch)]
            found.accruals[group] += (_at(steps, each, found) for each in priced)
            found.counted |= {names[counting]: count for counting, count in meter.counts.items()}
    # A group that has used nothing on these days keeps its counts.
    counted = {**before, **found.counted}
    found.counted = {name: n for name, n in counted.items() if name.partition(" ")[0] > str(days.end_date)}
    return found


def _stretches(rules: Rules, days: Period) -> dict[RateKey, list[_Stretch]]:
    found = defaultdict(list)
    for own in days.cut_at(change_days([*rules.rates, *rules.storage_rates, *rules.tiers])):
        day = own.first_date
        rates: list[Any] = [*in_force(rules.rates, day), *in_force(rules.storage_rates, day)]
        tiers = tiers_in_force(rules.tiers, rates, day)
        for rate in rates:
            key = RateKey.by(rate)
            found[key].append(_Stretch(days.offsets(own), Fraction(rate.price), tiers.get(key, ())))
    return found


class _Meter:
    """One group's usage at one rate, counted in the order of the days."""

    def __init__(self, accruals: Sequence[Accrual], counts: dict[_Counting, Fraction]) -> None:
        self._accruals, self.counts = accruals, counts

    def steps(self, stretch: _Stretch) -> Iterator[Step]:
        """Yield the prices of some days. The day on which a tier is reached has a price of its own."""
        first, end = stretch.days.start, stretch.days.stop
        while first < end:
            _, _, room = self._tier(stretch)
            until = end
            if room is not None and self._used(first, end) > room:
                whole_days = bisect_right(range(first + 1, end), room, key=lambda day: self._used(first, day))
                until = first + max(whole_days, 1)
            yield self._count(stretch, first, until)
            first = until

    def _used(self, first: int, end: int) -> Fraction:
        return sum(
            (each.priced * (each.totals[end] - each.totals[first]) for each in self._accruals), Fraction(0)
        )

    def _tier(self, stretch: _Stretch) -> tuple[TierValue | None, Fraction, Fraction | None]:
        """Return the tier that has been reached, its price, and the quantity that is left in it."""
        reached, price = None, stretch.price
        for tier in stretch.tiers:
            if (left := Fraction(tier.above) - self.counts[tier.counting]) > 0:
                if tier.above_unit == Counting.QUANTITY:
                    return reached, price, left
                return reached, price, left / price if price else None
            reached, price = tier, tier.unit_price
        return reached, price, None

    def _count(self, stretch: _Stretch, first: int, end: int) -> Step:
        left = whole = self._used(first, end)
        amount, shares = Fraction(0), {}
        while left > 0:
            tier, price, room = self._tier(stretch)
            quantity = left if room is None else min(left, room)
            for counting in self.counts:
                self.counts[counting] += quantity * (price if counting[0] == Counting.MONEY else 1)
            if tier:
                shares[tier] = quantity / whole
            amount, left = amount + quantity * price, left - quantity
        return Step(first, end, amount / whole if whole else stretch.price, shares)


def _at(steps: Sequence[Step], accrual: Accrual, found: Tiered) -> Accrual:
    """Note what a group's prices change in an accrual's line, and return the accrual at those prices."""
    if not any(step.shares for step in steps):
        return accrual
    assert accrual.key
    totals, scale = accrual.totals, lcm(*(step.price.denominator for step in steps))
    change = found.changes.setdefault(accrual.key, Change(factor=accrual.factor, steps=steps))
    daily = [after - before for before, after in pairwise(totals)]
    for first, end, price, shares in steps:
        for tier, share in shares.items():
            change.by_tier[tier] += share * accrual.priced * (totals[end] - totals[first])
        weight = int(price * scale)
        daily[first:end] = [each * weight for each in daily[first:end]]
    net = accrual._replace(totals=[0, *accumulate(daily)], worth=accrual.priced * accrual.factor / scale)
    listed = accrual.worth * totals[-1]
    amount = net.worth * net.totals[-1] - listed
    change.listed, change.amount = change.listed + listed, change.amount + amount
    change.quantity += accrual.priced * totals[-1]
    if accrual.key.cost_centre_id == NOBODY:
        found.for_nobody[accrual.origin] -= amount
    return net


def _in_words(change: Change | None, amount: int) -> str:
    """Say how much of a line lies in each tier."""
    by_tier = (
        sorted(change.by_tier.items(), key=lambda item: (item[0].first_date, item[0].above)) if change else []
    )
    parts = [
        f"{grouped(round(money.as_decimal(quantity), 3))} at "
        f"{plain(money.as_decimal(tier.unit_price * change.factor))}, above {tier.threshold}"
        for tier, quantity in by_tier
        if quantity and change
    ]
    return f"{'discount' if amount < 0 else 'higher price'} for {'; '.join(parts) or 'rounding'}"
