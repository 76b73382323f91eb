"""Draws some days' usage from allocations, exactly. `credits` then rounds what was covered into lines."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from accounting.billing.allocations.pots import Pot
from accounting.billing.charges.tariffs import LineKey, Tariff
from accounting.common.periods import DAY, Period
from accounting.usage.resources import Resource

# By tariff and day, the quantities that are charged.
DailyQuantities = Mapping[Tariff, Mapping[date, Sequence[int]]]
_UNITS = Resource.UNIT.position


class Claim(NamedTuple):
    """A share of one tariff's units, or of its money for one line, on the days from `first` up to `end`."""

    tariff: Tariff
    key: LineKey | None  # None for units
    column: int
    totals: Sequence[int]  # the column's running total before each day
    worth: Fraction  # of a quantity of 1
    first: int
    end: int
    share: Fraction | int = 1

    def between(self, first: int, end: int) -> Fraction | int:
        first, end = max(first, self.first), min(end, self.end)
        quantity = self.totals[end] - self.totals[first] if first < end else 0
        return quantity and self.worth * (self.share * quantity)

    @property
    def amount(self) -> Fraction | int:
        return self.between(self.first, self.end)

    def part(self, first: int, end: int, share: Fraction | int = 1) -> Iterator["Claim"]:
        first, end = max(first, self.first), min(end, self.end)
        if share and first < end and self.totals[end] != self.totals[first]:
            yield self._replace(first=first, end=end, share=self.share * share)


@dataclass
class Draw:
    """What some days took from one pot, in units or in the currency's major unit."""

    pot: Pot
    first_date: date  # day 0 of its claims
    before: Fraction  # drawn on earlier days
    used: Fraction = Fraction(0)
    ran_out: bool = False
    covered: list[Claim] = field(default_factory=list)

    @property
    def opening(self) -> Fraction:
        return Fraction(self.pot.allocation.amount) - self.before

    @property
    def _counted(self) -> list[Claim]:
        return [claim for claim in self.covered if self.pot.is_money or claim.key is None]

    def by_day(self) -> dict[date, Fraction]:
        """Money is before rounding."""
        found: dict[date, Fraction] = defaultdict(Fraction)
        for claim in self._counted:
            for day in range(claim.first, claim.end):
                found[self.first_date + day * DAY] += claim.between(day, day + 1)
        return found

    def during(self, days: Period) -> Fraction:
        first, end = ((day - self.first_date).days for day in (days.first_date, days.end_date))
        return Fraction(sum(claim.between(first, end) for claim in self._counted))


class Drawing:
    """The usage of some days that no allocation has covered yet.

    The order of pots is the same on every day, so each can take all its days at once.
    """

    def __init__(self, quantities: DailyQuantities, days: Period) -> None:
        self._days, self._length = days, (days.end_date - days.first_date).days
        self._tariffs: dict[str, list[Tariff]] = defaultdict(list)
        self._funded: dict[int, set[str]] = defaultdict(set)
        for tariff in quantities:
            self._tariffs[tariff.group].append(tariff)
            for centre_id, _ in tariff.shares:
                self._funded[centre_id].add(tariff.group)
        self._quantities = quantities
        self._open: dict[str, list[Claim]] = {}

    @property
    def groups(self) -> list[str]:
        return list(self._tariffs)

    def draw(self, pot: Pot, *, before: Fraction) -> Draw:
        result = Draw(pot, self._days.first_date, before)
        groups = [pot.group] if pot.group else sorted(self._funded[pot.allocation.cost_centre_id or 0])
        first = max((pot.span.first_date - self._days.first_date).days, 0)
        end = min((pot.span.end_date - self._days.first_date).days, self._length)
        fitting = [claim for group in groups for claim in self._claims(group) if _fits(claim, pot)]
        # A pot of units counts units, and their price follows.
        counted = [claim for claim in fitting if pot.is_money or claim.key is None]

        def demand(until: int) -> Fraction:
            return Fraction(sum(claim.between(first, until) for claim in counted))

        left, last, share = max(result.opening, Fraction(0)), end, Fraction(0)
        wanted = demand(end)
        result.used, result.ran_out = min(wanted, left), wanted > left
        if not left:
            return result
        if result.ran_out:
            last = first + bisect_right(range(first + 1, end), left, key=demand)
            until_then = demand(last)
            share = (left - until_then) / (demand(last + 1) - until_then)
        for group in groups:
            rest = []
            for claim in self._claims(group):
                if not _fits(claim, pot):
                    rest.append(claim)
                    continue
                result.covered += [*claim.part(first, last), *claim.part(last, last + 1, share)]
                rest += [*claim.part(0, first), *claim.part(last, last + 1, 1 - share)]
                rest += claim.part(last + 1, self._length)
            self._open[group] = rest
        return result

    def uncovered(self, groups: Iterable[str]) -> set[LineKey | None]:
        """The lines of these groups of which some part is still to be paid."""
        return {claim.key for group in groups for claim in self._claims(group)}

    def _claims(self, group: str) -> list[Claim]:
        if group not in self._open:
            self._open[group] = [
                claim for tariff in self._tariffs.get(group, ()) for claim in self._of(tariff)
            ]
        return self._open[group]

    def _of(self, tariff: Tariff) -> Iterator[Claim]:
        units = (None, _UNITS, (1 - tariff.waived) / Resource.UNIT.per_hour)
        # Two types of GPU at one rate are two bookings for one line.
        worths: dict[tuple[LineKey, int], Fraction] = defaultdict(Fraction)
        for booking in tariff.bookings + tariff.unfunded:
            worths[booking.key, booking.column] += booking.money
        prices = [(key, column, worth) for (key, column), worth in worths.items()]
        totals: dict[int, list[int]] = {}
        for key, column, worth in (units, *prices):
            if column not in totals:
                daily = [0] * self._length
                for day, amounts in self._quantities[tariff].items():
                    daily[(day - self._days.first_date).days] = amounts[column]
                totals[column] = [0, *accumulate(daily)]
            if worth and totals[column][-1]:
                yield Claim(tariff, key, column, totals[column], worth, 0, self._length)


def _fits(claim: Claim, pot: Pot) -> bool:
    given, tariff = pot.allocation, claim.tariff
    if given.cluster_id not in (None, tariff.cluster_id) or given.queue not in ("", tariff.queue):
        return False
    if not pot.is_money:
        return claim.column == _UNITS
    return claim.key is not None and given.cost_centre_id in (None, claim.key.cost_centre_id)
