"""What closings, budgets and balances need of a priced month, kept so that it is not priced again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from fractions import Fraction
from functools import cached_property
from typing import Any

import msgspec

from accounting.billing.allocations import pots
from accounting.billing.allocations.pots import Pot
from accounting.billing.models import SettledMonth
from accounting.billing.pricing.keys import MonthKeys
from accounting.billing.pricing.months import Lines, Priced, Pricing, gaps
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period
from accounting.usage import stamps

# A fraction's two parts, as text.
_Exact = str


def holder(group: str, cost_centre_id: int | None) -> str:
    return f"g{group}" if group else f"c{cost_centre_id}"


def amounts_of(lines: Lines) -> dict[str, int]:
    """By holder, in minor units."""
    amounts: dict[str, int] = defaultdict(int)
    for key, line in lines.items():
        amounts[holder(key.group, None)] += line.amount_minor
        amounts[holder("", key.cost_centre_id)] += line.amount_minor
    return amounts


def pot_name(pot: Pot) -> str:
    return f"{pot.allocation.pk} {pot.span.first_date} {pot.group}"


class Summary(msgspec.Struct):
    gaps: list[str]
    # By holder.
    amounts: dict[str, int]
    core_seconds: dict[str, _Exact]
    units: dict[str, _Exact]
    # By the pot's name: what these days took, and what had been taken by their end.
    used: dict[str, _Exact]
    drawn: dict[str, _Exact]
    # The holders with usage that has no rate or no payer, and so no amount.
    uncosted: frozenset[str] = frozenset()

    @classmethod
    def of(cls, priced: Priced) -> "Summary":
        def by_holder(*parts: Mapping[Any, Fraction]) -> dict[str, _Exact]:
            pairs = (pair for part in parts for pair in part.items())
            return {
                holder(who, None) if isinstance(who, str) else holder("", who): str(n) for who, n in pairs
            }

        return cls(
            list(gaps(priced.proof)),
            dict(amounts_of(priced.lines)),
            by_holder(priced.group_core_seconds, priced.centre_core_seconds),
            by_holder(priced.units),
            {pot_name(draw.pot): str(draw.used) for draw in priced.draws},
            {pot_name(pot): str(used) for pot, used in priced.drawn.items()},
            frozenset(_uncosted(priced)),
        )


def _uncosted(priced: Priced) -> Iterator[str]:
    for tariff, days in priced.quantities.items():
        if (tariff.unpriced or tariff.unassigned) and any(map(any, days.values())):
            yield holder(tariff.group, None)
            yield from (holder("", centre_id) for centre_id, _ in tariff.shares if tariff.unpriced)


class RememberingPricing(Pricing):
    """Today's usage. It takes balances, and summaries, from months that are known to be unchanged.

    A bill rests only on the database. `cached` adds what pages have worked out.
    """

    def __init__(self, rules: Rules, *, cached: bool = False) -> None:
        super().__init__(rules)
        self._keys, self._cached = MonthKeys(rules, self.source), cached
        self._summaries: dict[Period, Summary] = {}

    @cached_property
    def _settled(self) -> dict[str, str]:
        return dict(SettledMonth.objects.values_list("key", "summary"))

    def is_settled(self, month: date) -> bool:
        return self._keys.of(Interval.MONTH.around(month)) in self._settled

    def summary(self, days: Period) -> Summary:
        """Of days in one month."""
        with stamps.lock_for(self._keys.of(days)):
            if self._recall(days) is None:
                self.period(days)
        return self._summaries[days]

    def settled(self, month: date) -> SettledMonth:
        """To be saved along with the statements that bill the month's last difference."""
        days = Interval.MONTH.around(month)
        return SettledMonth(
            month=month, key=self._keys.of(days), summary=msgspec.json.encode(self.summary(days)).decode()
        )

    def _days(self, days: Period) -> Priced:
        priced = super()._days(days)
        summary = self._summaries[days] = Summary.of(priced)
        if self._cached and days.first_date.replace(day=1) in self._keys.stamps:
            stamps.keep({self._keys.of(days): msgspec.json.encode(summary)}, read_at=self._keys.stamps)
        return priced

    def _recall(self, days: Period) -> Summary | None:
        if days not in self._summaries:
            key = self._keys.of(days)
            if text := self._settled.get(key) or (self._cached and stamps.recall(key)):
                self._summaries[days] = msgspec.json.decode(text, type=Summary)
        return self._summaries.get(days)

    def _knows_drawn(self, day: date) -> bool:
        before = day not in self._drawn and self._recall(Period((day - DAY).replace(day=1), day))
        if before:
            allocations = {each.pk: each for each in self.rules.allocations}
            self._drawn[day] = {}
            for name, used in before.drawn.items():
                pk, _, group = name.split(" ", 2)
                (span,) = pots.spans(given := allocations[int(pk)], Period(day, day + DAY))
                self._drawn[day][Pot(given, group, span)] = Fraction(used)
        return day in self._drawn
