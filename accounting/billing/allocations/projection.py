"""The one projection of when allocations run out. Usage goes on at its pace, and draws as real usage does."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import cache

from accounting.billing.charges import SOURCES
from accounting.billing.lines import Accrual
from accounting.billing.models import Allocation
from accounting.billing.models.allocations import AllocationValue
from accounting.billing.pricing.drawing import Draw, Drawing
from accounting.billing.pricing.pots import Pot, centres_ahead, pots, sharing
from accounting.common.periods import DAY, Interval, Period, end_after

PACE_DAYS = 30
_HORIZON = 1096 * DAY
# The running total of an accrual that has 1 on each day of a month.
_STEADY = range(32)
# A group's name, or a cost centre's id.
_Holder = str | int | None


@dataclass
class Projection:
    dates: dict[Pot, date] = field(default_factory=dict)
    # By the allocation's id and the group, month by month.
    draws: dict[tuple[int, str], list[Draw]] = field(default_factory=lambda: defaultdict(list))


def project(
    left: Mapping[Pot, Fraction], past: Iterable[Draw], *, allocations: Sequence[AllocationValue], on: date
) -> Projection:
    """Find the day on which each pot of `left` runs out, if that is within its days and within three years.

    `left` has all of its holders' pots that are valid `on` that day, and `past` their last days' draws.
    """
    held = _Held(allocations)
    usage = _steady_usage(past, held, on)
    groups: dict[_Holder, set[str]] = defaultdict(set)
    for group, accruals in usage.items():
        for holder in {group, *map(_payer, accruals)}:
            groups[holder].add(group)
    days, found = Period(on + DAY, on + DAY + _HORIZON), Projection()
    drawn = {pot: Fraction(pot.allocation.amount) - rest for pot, rest in left.items()}
    # A pot that would last even if it alone paid for everything needs no closer look.
    watched = {
        pot
        for pot, rest in left.items()
        if 0
        < rest
        <= pot.days_within(days)[1] * sum(_pace(pot, usage[each]) for each in groups[_holder(pot)])
    }
    ahead = {pk: groups[pk] for pk in centres_ahead(allocations)}
    for month in days.split(Interval.MONTH):
        watched = {pot for pot in watched if month.first_date < pot.span.end_date and pot not in found.dates}
        if not watched:
            break
        holders = set(map(_holder, watched))
        named, centre_ids = sharing((group for holder in holders for group in groups[holder]), ahead)
        drawing = Drawing(usage, month)
        for pot in pots(
            {each for holder in holders | named | centre_ids for each in held.by(holder)}, month, named
        ):
            draw = drawing.draw(pot, sorted(groups[_holder(pot)]), before=drawn.get(pot, Fraction(0)))
            drawn[pot] = draw.before + draw.used
            found.draws[pot.allocation.pk, pot.group].append(draw)
            if pot in watched and draw.used == draw.opening:
                found.dates[pot] = draw.last_date
    return found


class _Held:
    """The allocations of each holder."""

    def __init__(self, allocations: Sequence[AllocationValue]) -> None:
        self._own: dict[_Holder, list[AllocationValue]] = defaultdict(list)
        for each in allocations:
            self._own[each.group or each.cost_centre_id].append(each)
        self._for_every_group = self._own.pop(None, [])
        money = [each.priority for each in allocations if each.unit == Allocation.Unit.MONEY]
        others = [each.priority for each in allocations if each.unit != Allocation.Unit.MONEY]
        self.has_money_first = bool(money and others) and min(money) < max(others)

    def by(self, holder: _Holder) -> list[AllocationValue]:
        general = (each for each in self._for_every_group if isinstance(holder, str) and each.is_for(holder))
        return [*self._own[holder], *general]

    def days_until(self, holder: _Holder, last: date) -> int:
        """Count the last days, up to `PACE_DAYS`, on which the holder had an allocation without a break."""
        first = last + DAY
        for each in sorted(self.by(holder), key=lambda each: each.first_date, reverse=True):
            if each.first_date < first <= end_after(each.last_date):
                first = each.first_date
        return min((last - first).days + 1, PACE_DAYS)


def _steady_usage(past: Iterable[Draw], held: _Held, on: date) -> dict[str, list[Accrual]]:
    """Return each group's average day, as one accrual for each set of allocations that could cover it."""
    months = {(group, draw.first_date): own for draw in past for group, own in draw.accruals.items()}
    days_until = cache(held.days_until)
    places: dict[Hashable, tuple[str, Accrual]] = {}
    paces: dict[Hashable, Fraction] = defaultdict(Fraction)
    for (group, month), accruals in months.items():
        end = (on - month).days + 1
        for each in filter(_recurs, accruals):
            days = days_until(group, on) or days_until(_payer(each), on)
            first = min(max(end - days, 0), len(each.totals) - 1)
            if quantity := each.totals[-1] - each.totals[first]:
                place: Hashable = (
                    group,
                    _payer(each),
                    each.key and each.key.source,
                    each.cluster_id,
                    each.queue,
                    each.qos,
                    each.in_units,
                    each.free_by,
                    each.filesystem,
                )
                places[place] = group, each
                paces[place] += each.worth * Fraction(quantity, days)
    usage: dict[str, dict[object, Accrual]] = defaultdict(dict)
    for place, (group, each) in places.items():
        own = (Pot(given, group, Period(on, on)) for given in held.by(group) + held.by(_payer(each)))
        covering = [pot for pot in own if pot.covers(each)]
        if held.has_money_first and each.in_units:
            # Units must still meet the charges for the same usage, since money that pays these spares them.
            origin = each.origin if each.filesystem else (each.cluster_id, each.queue, each.qos)
            usage[group][place] = each._replace(totals=_STEADY, worth=paces[place], origin=origin)
        elif any(pot.counts(each) for pot in covering):
            alike = each.key is None, each.filesystem, *(pot.allocation.pk for pot in covering)
            earlier = usage[group][alike].worth if alike in usage[group] else 0
            usage[group][alike] = each._replace(totals=_STEADY, worth=earlier + paces[place])
    return {group: list(own.values()) for group, own in usage.items()}


def _recurs(accrual: Accrual) -> bool:
    """Tell whether it will go on, which a manual charge or a service won't."""
    return not accrual.key or SOURCES[accrual.key.source].labels.charge_frequency != "One-Time"


def _pace(pot: Pot, accruals: Iterable[Accrual]) -> Fraction | int:
    counted = (each for each in accruals if pot.covers(each) and pot.counts(each))
    return sum(each.worth * pot.allocation.factor(each.filesystem) for each in counted)


def _holder(pot: Pot) -> _Holder:
    return pot.group or pot.allocation.cost_centre_id


def _payer(accrual: Accrual) -> int | None:
    return accrual.key.cost_centre_id if accrual.key else None
