"""Draws some days' accruals from allocations, exactly. `credits` then rounds what was covered into lines."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple

from accounting.billing.lines import Accrual, Accruals, Charge, LineKey
from accounting.billing.pricing.pots import Pot
from accounting.common.periods import DAY, Period


class Claim(NamedTuple):
    """A share of one accrual, on the days from `first` up to `end`."""

    accrual: Accrual
    first: int
    end: int
    share: Fraction | int = 1

    def between(self, first: int, end: int) -> Fraction | int:
        first, end = max(first, self.first), min(end, self.end)
        quantity = self.accrual.totals[end] - self.accrual.totals[first] if first < end else 0
        return quantity and self.accrual.worth * (self.share * quantity)

    @property
    def amount(self) -> Fraction | int:
        return self.between(self.first, self.end)

    def holds_on(self, day: int) -> bool:
        return self.first <= day < self.end and self.accrual.totals[day + 1] != self.accrual.totals[day]

    @property
    def weight(self) -> Fraction:
        """Return a number that goes by the share of the usage that a claim of money is for, at any price."""
        origin = self.accrual.origin
        return self.share * (
            Fraction(origin.share or 0) if isinstance(origin, Charge) else self.accrual.priced
        )

    def part(self, first: int, end: int, share: Fraction | int = 1) -> Iterator["Claim"]:
        first, end = max(first, self.first), min(end, self.end)
        if share and first < end and self.accrual.totals[end] != self.accrual.totals[first]:
            yield self._replace(first=first, end=end, share=self.share * share)


def drawn(pot: Pot, claims: Iterable[Claim], first: int, end: int) -> Fraction:
    """Return what some days of claims that the pot covers would take from it."""
    counted, given = (claim for claim in claims if pot.counts(claim.accrual)), pot.allocation
    if given.factors:
        return Fraction(
            sum(each.between(first, end) * given.factor(each.accrual.filesystem) for each in counted)
        )
    return Fraction(sum(each.between(first, end) for each in counted))


def less_paid(claims: Sequence[Claim], paid: Iterable[Claim]) -> Iterator[Claim]:
    """Yield one group's open claims, without the units of the usage for which money has paid."""
    gone, owed = _by_usage(paid), _by_usage(claims)
    for claim in claims:
        if claim.accrual.key or claim.accrual.free_by or (usage := claim.accrual.usage) not in gone:
            yield claim
        else:
            yield from _unpaid(claim, gone[usage], owed[usage])


def _by_usage(claims: Iterable[Claim]) -> dict[Hashable, list[Claim]]:
    found = defaultdict(list)
    for claim in claims:
        if claim.accrual.key and claim.accrual.in_units:
            found[claim.accrual.usage].append(claim)
    return found


def _unpaid(units: Claim, paid: Sequence[Claim], owed: Sequence[Claim]) -> Iterator[Claim]:
    days, charges = filter(units.holds_on, range(units.first, units.end)), [*paid, *owed]
    for _, alike in groupby(days, lambda day: [each.holds_on(day) for each in charges]):
        own = list(alike)
        gone, left = (sum(each.weight for each in some if each.holds_on(own[0])) for some in (paid, owed))
        yield from units.part(own[0], own[-1] + 1, Fraction(left, gone + left) if gone else 1)


@dataclass(frozen=True)
class Draw:
    """What some days took from one pot, in units or in the currency's major unit."""

    pot: Pot
    first_date: date  # day 0 of its claims
    before: Fraction  # drawn on earlier days
    used: Fraction = Fraction(0)
    ran_out: bool = False
    covered: Sequence[Claim] = ()
    # All that the holder's groups accrued on these days, whatever covered it.
    accruals: Mapping[str, Sequence[Accrual]] = field(default_factory=dict)
    # What no pot covered, of the usage for which this was the holder's last pot.
    beyond: Fraction = Fraction(0)

    @property
    def opening(self) -> Fraction:
        return Fraction(self.pot.allocation.amount) - self.before

    @property
    def _counted(self) -> list[Claim]:
        return [claim for claim in self.covered if self.pot.counts(claim.accrual)]

    def by_day(self) -> dict[date, Fraction]:
        """Return what each day took, before any rounding."""
        found: dict[date, Fraction] = defaultdict(Fraction)
        for claim in self._counted:
            factor = self.pot.allocation.factor(claim.accrual.filesystem)
            for day in range(claim.first, claim.end):
                found[self.first_date + day * DAY] += claim.between(day, day + 1) * factor
        return found

    @property
    def last_date(self) -> date:
        """Return the last day that took something."""
        return self.first_date + (max(claim.end for claim in self._counted) - 1) * DAY


class Drawing:
    """The accruals of some days that no allocation has covered yet.

    The order of pots is the same on every day, so each can take all its days at once.
    """

    def __init__(self, accruals: Accruals, days: Period) -> None:
        self._accruals, self._days, self._length = accruals, days, days.length
        self._read: dict[str, list[Accrual]] = {}
        self._open: dict[str, list[Claim]] = {}
        # By group, what money has covered. Its units stay among the open claims until a pot asks for units.
        self.paid: dict[str, list[Claim]] = defaultdict(list)

    def draw(self, pot: Pot, groups: Sequence[str], *, before: Fraction) -> Draw:
        """Cover as much of these groups' accruals as the pot has left, from the earliest day on."""
        first, end = pot.days_within(self._days)
        for group in () if pot.is_money else groups:
            if paid := self.paid.pop(group, None):
                self._open[group] = list(less_paid(self.claims(group), paid))
        fitting = [claim for group in groups for claim in self.claims(group) if pot.covers(claim.accrual)]

        def demand(until: int) -> Fraction:
            return drawn(pot, fitting, first, until)

        left, last, share = max(Fraction(pot.allocation.amount) - before, Fraction(0)), end, Fraction(0)
        wanted = demand(end)
        own = {group: self._read[group] for group in groups}
        result = Draw(pot, self._days.first_date, before, min(wanted, left), wanted > left, accruals=own)
        if not left:
            return result
        if result.ran_out:
            last = first + bisect_right(range(first + 1, end), left, key=demand)
            until_then = demand(last)
            share = (left - until_then) / (demand(last + 1) - until_then)
        covered: list[Claim] = []
        for group in groups:
            rest, earlier = [], len(covered)
            for claim in self.claims(group):
                if not pot.covers(claim.accrual):
                    rest.append(claim)
                    continue
                covered += [*claim.part(first, last), *claim.part(last, last + 1, share)]
                rest += [*claim.part(0, first), *claim.part(last, last + 1, 1 - share)]
                rest += claim.part(last + 1, self._length)
            self._open[group] = rest
            self.paid[group] += covered[earlier:] if pot.is_money else ()
        return replace(result, covered=covered)

    def uncovered(self, groups: Iterable[str]) -> set[LineKey | None]:
        """Return the lines of these groups of which some part is still to be paid."""
        return {claim.accrual.key for group in groups for claim in self.claims(group)}

    def claims(self, group: str) -> list[Claim]:
        """Return what is still uncovered of a group's accruals."""
        if group not in self._open:
            self._read[group] = list(self._accruals.get(group, ()))
            self._open[group] = [Claim(each, 0, self._length) for each in self._read[group]]
        return self._open[group]
