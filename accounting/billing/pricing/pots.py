"""Pots: what one allocation gives one holder for one span of days."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import count
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from accounting.billing.lines import Accrual
from accounting.billing.models import Allocation
from accounting.billing.models.allocations import AllocationValue
from accounting.common.periods import DAY, Period, end_after
from accounting.usage.sums.formulas import specificity

_MONTHS = {"month": 1, "quarter": 3, "half-year": 6, "year": 12}


class Pot(NamedTuple):
    allocation: AllocationValue
    group: str  # empty for a cost centre's
    span: Period  # it ends on `date.max` if it has no last day

    @property
    def is_money(self) -> bool:
        return self.allocation.unit == Allocation.Unit.MONEY

    @property
    def last_date(self) -> date | None:
        return None if self.span.end_date == date.max else self.span.last_date

    def covers(self, accrual: Accrual) -> bool:
        """Tell whether the pot may pay for an accrual of one of its holder's groups."""
        given = self.allocation
        if given.cluster_id not in (None, accrual.cluster_id) or given.queue not in ("", accrual.queue):
            return False
        if given.qos not in ("", accrual.qos) or (accrual.key and not given.pays_for(accrual.key.source)):
            return False
        if accrual.free_by and not any(getattr(given, name) for name in accrual.free_by):
            return False
        if not self.is_money:
            return accrual.in_units
        return accrual.key is not None and given.cost_centre_id in (None, accrual.key.cost_centre_id)

    def counts(self, accrual: Accrual) -> bool:
        """Tell whether a covered accrual drains the pot. Units do, and their price only follows."""
        return self.is_money or accrual.key is None

    def days_within(self, days: Period) -> tuple[int, int]:
        """Return the pot's first day and its end among some days, of which the first is day 0."""
        own = days.offsets(self.span)
        return own.start, own.stop

    @property
    def draw_order(self) -> tuple[object, ...]:
        """Rank by priority; groups' units and money, cost centres', prepaid; sooner end, narrower, older."""
        given = self.allocation
        narrowness = (*specificity((given.qos, given.queue, given.cluster_id)), not given.every_group)
        rank = (self.span.end_date, [-part for part in narrowness], given.first_date, given.pk)
        return given.priority, self.is_money, not self.group, given.prepaid, *rank, self.group


def spans(allocation: AllocationValue, days: Period) -> Iterator[Period]:
    """Yield the allocation's spans that share a day with `days`."""
    first, end = allocation.first_date, end_after(allocation.last_date)
    if not allocation.every:
        if first < days.end_date and days.first_date < end:
            yield Period(first, end)
        return
    step = _MONTHS[allocation.every]
    passed = ((days.first_date.year - first.year) * 12 + days.first_date.month - first.month) // step
    for number in count(max(passed - 1, 0)):
        begins, ends = (first + relativedelta(months=step * each) for each in (number, number + 1))
        if begins >= min(end, days.end_date):
            return
        if days.first_date < min(ends, end):
            yield Period(begins, min(ends, end))


def pots(allocations: Iterable[AllocationValue], days: Period, groups: Iterable[str]) -> list[Pot]:
    """Return the pots in the order of drawing. Each of `groups` gets those that are for every group."""
    found = [
        Pot(allocation, group, span)
        for allocation in allocations
        for span in spans(allocation, days)
        for group in (filter(allocation.is_for, groups) if allocation.every_group else [allocation.group])
    ]
    return sorted(found, key=lambda pot: pot.draw_order)


def carry_into(allocations: Iterable[AllocationValue], day: date) -> bool:
    """Tell whether anything that was drawn before the day still counts on it."""
    today = Period(day, day + DAY)
    return any(span.first_date < day for allocation in allocations for span in spans(allocation, today))
