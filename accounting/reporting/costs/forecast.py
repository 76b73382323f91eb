"""What a group's month has cost so far, and what it will by its end if the usage goes on at its pace."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from operator import add
from typing import NamedTuple

from accounting.billing import money
from accounting.billing.allocations.projection import PACE_DAYS
from accounting.billing.bills.lines import group_bill
from accounting.billing.charges.usage import Stored, Use
from accounting.billing.models import Closing
from accounting.billing.pricing.groups import FewGroups
from accounting.billing.pricing.months import Priced
from accounting.billing.pricing.pots import drawing_with
from accounting.billing.pricing.present import Present
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period
from accounting.reporting.costs.months import Cost, Month, lacks_jobs

METHOD = (
    f"Jobs go on at the pace of the last {PACE_DAYS} days and storage stays as it is. "
    "Fees, tiers and allocations count as on the bill."
)


@dataclass(frozen=True)
class Forecast:
    month: Period
    so_far: Cost
    expected: Cost
    last_month: Cost | None  # None if that lies before the first closing
    is_last_closed: bool

    @property
    def is_empty(self) -> bool:
        costs = (self.so_far, self.expected, self.last_month)
        return not any(each.amount or not each.is_complete for each in costs if each)


def forecast(group: str, present: Present, *, today: date) -> Forecast:
    """Return this month's cost from all sources and after credits, beside the bill of the month before."""
    rules, month = present.rules, Interval.MONTH.around(today)
    last = Interval.MONTH.around(month.first_date - DAY)

    def work_out() -> list[_Amounts]:
        groups, _ = drawing_with([group], rules, for_lines=True)
        pricing = FewGroups(present, groups, lambda rules, among: _Continued(rules, among, today))
        months = [pricing.so_far(month, today=today), pricing.month(month)]
        return [*map(_Amounts.of, months if is_closed else [*months, pricing.month(last)])]

    closed = list(Closing.objects.values_list("month", flat=True))
    is_closed = any(day >= last.first_date for day in closed)
    so_far, expected, *drafted = present.remembered(("forecast", group, today, is_closed), work_out)

    def cost(amounts: _Amounts, days: Period) -> Cost:
        is_complete = group not in amounts.uncosted and not lacks_jobs(group, days, rules)
        return Cost(money.from_minor(amounts.by_group[group], rules.currency), rules.currency, is_complete)

    before = cost(drafted[0], last) if drafted else None
    if last.first_date in closed:
        before = Month(group_bill(group, last, today=today), last).cost
    return Forecast(month, cost(so_far, month), cost(expected, month), before, is_closed)


class _Amounts(NamedTuple):
    by_group: Counter[str]
    uncosted: Collection[str | int]

    @classmethod
    def of(cls, priced: Priced) -> "_Amounts":
        by_group: Counter[str] = Counter()
        for key, line in priced.lines.items():
            by_group[key.group] += line.amount_minor
        return cls(by_group, priced.uncosted)


class _Continued(Stored):
    """The stored usage, and on each day after today the average of the days before it."""

    def __init__(self, rules: Rules, among: Collection[int], today: date) -> None:
        super().__init__(rules, among=among)
        self._today = today

    def uses(self, cuts: Sequence[date]) -> Iterator[Use]:
        yield from super().uses(cuts)
        if (ahead := Period(self._today + DAY, cuts[-1])).length <= 0:
            return
        totals: dict[tuple[int, str, int], Sequence[int]] = defaultdict(tuple)
        for _, owner_id, outcome, held, amounts in super().uses([self._today - PACE_DAYS * DAY, self._today]):
            earlier = totals[owner_id, outcome, held]
            totals[owner_id, outcome, held] = list(map(add, earlier, amounts)) if earlier else amounts
        for days in ahead.cut_at(cuts):
            for kind, amounts in totals.items():
                yield Use(days.first_date, *kind, [each * days.length // PACE_DAYS for each in amounts])
