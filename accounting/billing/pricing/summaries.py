"""What closings, budgets and balances need of a priced month, kept so that it is not priced again."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date
from fractions import Fraction
from functools import cache, cached_property

import msgspec

from accounting.billing.lines import Line, LineKey
from accounting.billing.models import SettledMonth, StatementLine
from accounting.billing.pricing import pots
from accounting.billing.pricing.months import Carried, Priced, Pricing
from accounting.billing.pricing.pots import Pot
from accounting.billing.rules.snapshots import Rules
from accounting.common import memo
from accounting.common.periods import DAY, Interval, Period

# Settled months stay in the database across updates, under keys that hold this number. Raise it when the same
# data and rules come to other amounts, or when `Summary` changes its meaning.
PRICING_VERSION = 3
# A fraction's two parts, as text.
_Exact = str


def holder(group: str, cost_centre_id: int | None) -> str:
    """Return the name under which a summary has a group's figures, or else a cost centre's."""
    return f"g{group}" if group else f"c{cost_centre_id}"


def _holder(who: str | int) -> str:
    return holder(who, None) if isinstance(who, str) else holder("", who)


def amounts_of(lines: Mapping[LineKey, Line | StatementLine]) -> dict[str, int]:
    """Add up the cost by holder, in minor units. What a prepayment pays for is spent when it is used."""
    amounts: dict[str, int] = defaultdict(int)
    for key, line in (each for each in lines.items() if not each[0].prepaid):
        amounts[holder(key.group, None)] += line.amount_minor
        amounts[holder("", key.cost_centre_id)] += line.amount_minor
    return amounts


def pot_name(pot: Pot) -> str:
    return f"{pot.allocation.pk} {pot.span.first_date} {pot.group}"


class Summary(msgspec.Struct, frozen=True):
    """A priced month without its one-off charges, which its key leaves out."""

    gaps: list[str]
    # By holder.
    amounts: dict[str, int]
    core_seconds: dict[str, _Exact]
    units: dict[str, _Exact]
    # By the pot's name: what these days took and went beyond it, and what had been taken by their end.
    used: dict[str, _Exact]
    beyond: dict[str, _Exact]
    drawn: dict[str, _Exact]
    # The holders with usage that has no rate or no payer, and so no amount.
    uncosted: frozenset[str] = frozenset()
    # The counts towards tiers by these days' end, and the average price of each line that has reached one.
    counted: dict[str, _Exact] = {}
    tiered: list[tuple[LineKey, _Exact]] = []

    @classmethod
    def of(cls, priced: Priced) -> "Summary":
        return cls(
            list(priced.gaps),
            dict(amounts_of(priced.regular)),
            {_holder(who): str(used) for who, used in priced.usage.core_seconds.items()},
            {_holder(who): str(used) for who, used in priced.usage.units.items()},
            {pot_name(draw.pot): str(draw.used) for draw in priced.draws},
            {pot_name(draw.pot): str(draw.beyond) for draw in priced.draws if draw.beyond},
            {pot_name(pot): str(used) for pot, used in priced.carried.drawn.items()},
            frozenset(map(_holder, priced.uncosted)),
            {name: str(count) for name, count in priced.carried.counted.items()},
            [(key, str(change.price)) for key, change in priced.tiered.items()],
        )


class RememberingPricing(Pricing):
    """Prices today's data, and takes balances and summaries from months that are known to be unchanged.

    A bill rests only on the database. `cached` adds the files in which pages keep what they have worked out.
    """

    def __init__(self, rules: Rules, *, cached: bool = False) -> None:
        super().__init__(rules)
        self._stamps, self._cached = self._read_stamps(), cached
        self._texts, self.key = sorted(rules.dated_texts()), cache(self._work_out_key)
        self._summaries: dict[Period, Summary] = {}

    @cached_property
    def _settled(self) -> dict[str, str]:
        return dict(SettledMonth.objects.values_list("key", "summary"))

    def is_settled(self, month: date) -> bool:
        return self.key(Interval.MONTH.around(month)) in self._settled

    def is_unchanged(self) -> bool:
        """Tell whether the data are still those that the keys were made from."""
        return self._stamps == self._read_stamps()

    def settled(self, month: date) -> SettledMonth:
        """Return the row to save along with the statements that bill the month's last difference."""
        days = Interval.MONTH.around(month)
        return SettledMonth(
            month=month, key=self.key(days), summary=msgspec.json.encode(self.summary(days)).decode()
        )

    def summary(self, days: Period) -> Summary:
        """Return the summary of some days of one month, and price them only if it is not known."""
        self._recall(days, lambda: {days: Summary.of(Pricing.month(self, days))})
        return self._summaries[days]

    def month(self, days: Period) -> Priced:
        priced = super().month(days)
        if self._cached:
            self._recall(days, lambda: {days: Summary.of(priced)})
        else:
            self._summaries[days] = Summary.of(priced)
        return priced

    def _recall(self, days: Period, otherwise: Callable[[], dict[Period, Summary]]) -> Summary | None:
        """Look for a summary in memory, among the settled months, in the files, and last in `otherwise`."""

        def is_worth_keeping() -> bool:
            # An import that has ended meanwhile may be in the summary only in part.
            return days.first_date.replace(day=1) in self._stamps and self.is_unchanged()

        if days not in self._summaries:
            key = self.key(days)
            if text := self._settled.get(key):
                self._summaries[days] = msgspec.json.decode(text, type=Summary)
            elif self._cached:
                inputs = {days: ("summary", key)}
                self._summaries |= memo.remember(inputs, lambda _: otherwise(), keep_if=is_worth_keeping)
            else:
                self._summaries |= otherwise()
        return self._summaries.get(days)

    def _work_out_key(self, days: Period) -> str:
        """Digest all that some days of a month depend on, with the days before if a balance carries over."""
        rules, first, month = self.rules, days.first_date, days.first_date.replace(day=1)
        valid = b"".join(
            text for begins, ends, text in self._texts if begins < days.end_date and ends >= month
        )
        return memo.digest(
            *(PRICING_VERSION, days, self._stamps.get(month), rules.currency, rules.zone),
            first < rules.old_months_end,
            *rules.undated(),
            hashlib.sha256(valid).digest(),
            sorted(use for use in self.compute.usage.waived(days) if any(use.amounts)),
            self.carries_into(first) and self.key(Period((first - DAY).replace(day=1), first)),
        )

    def _read_stamps(self) -> dict[date, str]:
        stamps: dict[date, str] = {}
        for source in self.sources.values():
            stamps |= {month: stamps.get(month, "") + stamp for month, stamp in source.stamps().items()}
        return stamps

    def _knows_carried(self, day: date) -> bool:
        if day not in self._carried and (
            before := self._recall(Period((day - DAY).replace(day=1), day), dict)
        ):
            allocations, drawn = {each.pk: each for each in self.rules.allocations}, {}
            for name, used in before.drawn.items():
                pk, _, group = name.split(" ", 2)
                (span,) = pots.spans(given := allocations[int(pk)], Period(day, day + DAY))
                drawn[Pot(given, group, span)] = Fraction(used)
            self._carried[day] = Carried(drawn, {name: Fraction(n) for name, n in before.counted.items()})
        return day in self._carried
