"""The core- and GPU-seconds that a cluster or queue had to give."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, tzinfo
from fractions import Fraction
from functools import cache
from itertools import chain
from typing import NamedTuple

from django.db.models import Q

from accounting.common.periods import Period, midnight
from accounting.usage.capacity.downtime import Layout, Outage, concerns, following_their_nodes, needs_layout
from accounting.usage.capacity.node_sizes import Hardware
from accounting.usage.models import Capacity, Downtime


class Pool(NamedTuple):
    """A whole cluster, or one of its queues."""

    cluster_id: int
    queue: str = ""


class _Curve:
    """The running total of a rate that changes at whole seconds."""

    def __init__(self) -> None:
        self._seconds: list[int] = []
        self._steps: list[tuple[Fraction, Fraction]] = []

    def set_rate(self, second: int, rate: Fraction) -> None:
        self._steps.append((self.total(second), rate))
        self._seconds.append(second)

    def total(self, second: int) -> Fraction:
        index = bisect_right(self._seconds, second) - 1
        if index < 0:
            return Fraction(0)
        total, rate = self._steps[index]
        return total + rate * (second - self._seconds[index])


class Availability:
    """Capacity × availability less downtime, over the real length of days, up to now."""

    def __init__(
        self, *, capacities: Iterable[Capacity], downtimes: Iterable[Downtime], zone: tzinfo, now: datetime
    ) -> None:
        self._zone, self._now = zone, now
        self.capacities: dict[Pool, list[Capacity]] = {}
        for capacity in sorted(capacities, key=lambda capacity: capacity.first_date):
            self.capacities.setdefault(Pool(capacity.cluster_id, capacity.queue), []).append(capacity)
        self.downtimes = list(downtimes)
        self._layout, self._curve = cache(Layout), cache(self._work_out_curve)

    def like(self, *, capacities: Iterable[Capacity], downtimes: Iterable[Downtime]) -> "Availability":
        return type(self)(capacities=capacities, downtimes=downtimes, zone=self._zone, now=self._now)

    def seconds(self, pool: Pool, period: Period, resource: Hardware) -> Fraction:
        curve = self._curve(pool, resource)
        return curve.total(self._limit(period.end_date)) - curve.total(self._limit(period.first_date))

    def has_cores(self, pool: Pool, day: date) -> bool:
        entry = self._capacity(pool, day)
        return entry is not None and entry.cores > 0

    def is_retired(self, pool: Pool, day: date) -> bool:
        entry = self._capacity(pool, day)
        return entry is not None and entry.cores == 0

    def has_cores_during(self, pool: Pool, period: Period) -> bool:
        return self.has_cores(pool, period.first_date) or any(
            entry.cores and period.first_date < entry.first_date < period.end_date
            for entry in self.capacities.get(pool, [])
        )

    def change_dates(self) -> set[date]:
        """Return the days on which `has_cores` changes for some pool."""
        return {
            entry.first_date
            for entries in self.capacities.values()
            for before, entry in zip([0, *(entry.cores for entry in entries)], entries, strict=False)
            if bool(before) != bool(entry.cores)
        }

    def losses(self, downtime: Downtime) -> dict[Pool, tuple[int, int]]:
        """Return, by pool, the cores that this entry alone takes as it starts, and the cores of the pool."""
        day = downtime.started_at.astimezone(self._zone).date()
        current = {
            pool.queue: entry
            for pool in sorted(self.capacities)
            if pool.cluster_id == downtime.cluster_id and (entry := self._capacity(pool, day))
        }
        layout = self._layout(downtime.cluster_id)
        outage = Outage(entries=[downtime], capacities=current, resource="cores", layout=layout, day=day)
        return {
            Pool(downtime.cluster_id, queue): (outage.lost(queue), entry.cores)
            for queue, entry in current.items()
            if entry.cores
        }

    def _capacity(self, pool: Pool, day: date) -> Capacity | None:
        entries = self.capacities.get(pool, [])
        index = bisect_right(entries, day, key=lambda entry: entry.first_date)
        return entries[index - 1] if index else None

    def _second(self, day: date) -> int:
        return int(midnight(day, self._zone).timestamp())

    def _limit(self, day: date) -> int:
        return min(self._second(day), int(self._now.timestamp()))

    def _work_out_curve(self, pool: Pool, resource: Hardware) -> _Curve:
        if pool not in self.capacities:
            return _Curve()
        resized: dict[int, list[Capacity]] = defaultdict(list)
        for entry in chain.from_iterable(self.capacities.values()):
            if entry.cluster_id == pool.cluster_id:
                resized[self._second(entry.first_date)].append(entry)
        started: dict[int, set[Downtime]] = defaultdict(set)
        ended: dict[int, set[Downtime]] = defaultdict(set)
        layout, moves = self._layout(pool.cluster_id), False
        for downtime in self.downtimes:
            if downtime.cluster_id == pool.cluster_id and concerns(downtime, pool.queue):
                moves |= needs_layout(downtime, pool.queue)
                started[int(downtime.started_at.timestamp())].add(downtime)
                if downtime.ended_at:
                    ended[int(max(downtime.started_at, downtime.ended_at).timestamp())].add(downtime)

        moved = map(self._second, layout.nodes.change_dates) if moves else ()
        curve, planned = _Curve(), Fraction(0)
        current: dict[str, Capacity] = {}
        down: set[Downtime] = set()
        for second in sorted({*resized, *started, *ended, *moved}):
            for entry in resized[second]:
                current[entry.queue] = entry
                if entry.queue == pool.queue:
                    planned = getattr(entry, resource) * Fraction(entry.availability)
            down = (down | started[second]) - ended[second]
            lost = 0
            if down:
                day = datetime.fromtimestamp(second, self._zone).date()
                outage = Outage(entries=down, capacities=current, resource=resource, layout=layout, day=day)
                lost = outage.lost(pool.queue)
            curve.set_rate(second, max(planned - lost, Fraction(0)))
        return curve


def stored_availability(span: Period, *, zone: tzinfo, now: datetime) -> Availability:
    """Read the capacities and downtimes that bear on these days."""
    first, end = span.midnights(zone)
    downtimes = Downtime.objects.filter(Q(ended_at=None) | Q(ended_at__gt=first), started_at__lt=end)
    capacities = Capacity.objects.filter(first_date__lt=span.end_date)
    return Availability(capacities=capacities, downtimes=following_their_nodes(downtimes), zone=zone, now=now)


class NominalAvailability(Availability):
    """The classic figure: days × 86,400 × cores × availability, also for days that are yet to come."""

    def _second(self, day: date) -> int:
        return day.toordinal() * 86400

    _limit = _second
