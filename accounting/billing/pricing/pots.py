"""Pots: what one allocation gives one holder for one span of days."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date
from itertools import count
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from accounting.billing.lines import Accrual
from accounting.billing.models import Allocation
from accounting.billing.models.allocations import AllocationValue
from accounting.billing.rules.snapshots import Rules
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
            is_its_kind = bool(accrual.filesystem) == given.is_storage_hours
            return accrual.in_units and is_its_kind and bool(given.factor(accrual.filesystem))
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
        whom = (not given.every_group, bool(given.matching))
        narrowness = (*specificity((given.qos, given.queue, given.cluster_id)), *whom)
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
    """Return the pots in the order of drawing. One for every group is for those of `groups` that fit."""
    found = [
        Pot(allocation, group, span)
        for allocation in allocations
        for span in spans(allocation, days)
        for group in (filter(allocation.is_for, groups) if allocation.every_group else [allocation.group])
    ]
    return sorted(found, key=lambda pot: pot.draw_order)


def centres_ahead(allocations: Collection[AllocationValue]) -> set[int]:
    """Return the ids of the cost centres with an allocation that is drawn before one of a group."""
    last = max((each.priority for each in allocations if not each.cost_centre_id), default=None)
    ahead = (each for each in allocations if last is not None and each.priority < last)
    return {each.cost_centre_id for each in ahead if each.cost_centre_id}


def sharing(groups: Iterable[str], funded: Mapping[int, set[str]]) -> tuple[set[str], set[int]]:
    """Follow some groups to the cost centres in `funded` that fund them, to their other groups, and so on."""
    found, centres = set(groups), set[int]()
    while more := {pk for pk, own in funded.items() if pk not in centres and own & found}:
        centres |= more
        found.update(*(funded[pk] for pk in more))
    return found, centres


def drawing_with(
    groups: Iterable[str], rules: Rules, *, for_lines: bool = False
) -> tuple[set[str], set[int]]:
    """Return the groups and the cost centres whose pots decide what is left for these groups' own.

    `for_lines` adds those that are drawn later, which still decide the credits on the groups' lines.
    """
    holders = {each.cost_centre_id for each in rules.allocations if each.cost_centre_id}
    funded: dict[int, set[str]] = {
        pk: set() for pk in (holders if for_lines else centres_ahead(rules.allocations))
    }
    for rows in (rules.funding, rules.fallbacks, rules.fees, rules.services, rules.manual_entries):
        for row in rows:
            if row.cost_centre_id in funded and row.group:
                funded[row.cost_centre_id].add(row.group)
    return sharing(groups, funded)


def carry_into(allocations: Iterable[AllocationValue], day: date) -> bool:
    """Tell whether anything that was drawn before the day still counts on it."""
    today = Period(day, day + DAY)
    return any(span.first_date < day for allocation in allocations for span in spans(allocation, today))
