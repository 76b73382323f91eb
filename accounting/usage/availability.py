"""How many core- and GPU-seconds a cluster or queue had to give."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date, datetime, tzinfo
from fractions import Fraction
from typing import Literal, NamedTuple

from accounting.usage.models import Capacity, Downtime
from accounting.usage.periods import Period, midnight

Resource = Literal["cores", "gpus"]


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
        self._capacities: dict[Pool, list[Capacity]] = defaultdict(list)
        for capacity in sorted(capacities, key=lambda capacity: capacity.first_date):
            self._capacities[Pool(capacity.cluster_id, capacity.queue)].append(capacity)
        self._downtimes = list(downtimes)
        self._curves: dict[tuple[Pool, Resource], _Curve] = {}

    def seconds(self, pool: Pool, period: Period, resource: Resource = "cores") -> Fraction:
        if (pool, resource) not in self._curves:
            self._curves[pool, resource] = self._curve(pool, resource)
        curve = self._curves[pool, resource]
        return curve.total(self._limit(period.end_date)) - curve.total(self._limit(period.first_date))

    def has_cores(self, pool: Pool, day: date) -> bool:
        entries = self._capacities.get(pool, [])
        index = bisect_right(entries, day, key=lambda entry: entry.first_date)
        return index > 0 and entries[index - 1].cores > 0

    def has_cores_during(self, pool: Pool, period: Period) -> bool:
        return self.has_cores(pool, period.first_date) or any(
            entry.cores and period.first_date < entry.first_date < period.end_date
            for entry in self._capacities.get(pool, [])
        )

    def change_dates(self) -> set[date]:
        """The days on which `has_cores` changes for some pool."""
        return {
            entry.first_date
            for entries in self._capacities.values()
            for before, entry in zip([0, *(entry.cores for entry in entries)], entries, strict=False)
            if bool(before) != bool(entry.cores)
        }

    def _second(self, day: date) -> int:
        return int(midnight(day, self._zone).timestamp())

    def _limit(self, day: date) -> int:
        return min(self._second(day), int(self._now.timestamp()))

    def _curve(self, pool: Pool, resource: Resource) -> _Curve:
        resized: dict[int, list[Capacity]] = defaultdict(list)
        for other, entries in self._capacities.items():
            if other.cluster_id == pool.cluster_id:
                for entry in entries:
                    resized[self._second(entry.first_date)].append(entry)
        started: dict[int, set[Downtime]] = defaultdict(set)
        ended: dict[int, set[Downtime]] = defaultdict(set)
        for downtime in self._downtimes:
            if _affects(downtime, pool):
                started[int(downtime.started_at.timestamp())].add(downtime)
                if downtime.ended_at:
                    ended[int(max(downtime.started_at, downtime.ended_at).timestamp())].add(downtime)

        curve, share = _Curve(), Fraction(0)
        sizes: dict[str, int] = defaultdict(int)
        down: set[Downtime] = set()
        for second in sorted({*resized, *started, *ended}):
            for entry in resized[second]:
                sizes[entry.queue] = getattr(entry, resource)
                if entry.queue == pool.queue:
                    share = Fraction(entry.availability)
            down = (down | started[second]) - ended[second]
            rate = sizes[pool.queue] * share - _lost(down, sizes, resource)
            stopped = any(entry.cores is None and not entry.queue for entry in down)
            curve.set_rate(second, Fraction(0) if stopped else max(rate, Fraction(0)))
        return curve


class NominalAvailability(Availability):
    """The classic figure: days × 86,400 × cores × availability, also for days that are yet to come."""

    def _second(self, day: date) -> int:
        return day.toordinal() * 86400

    _limit = _second


def _affects(downtime: Downtime, pool: Pool) -> bool:
    everything = downtime.cores is None and not downtime.queue
    return downtime.cluster_id == pool.cluster_id and (everything or pool.queue in ("", downtime.queue))


def _lost(down: Collection[Downtime], sizes: dict[str, int], resource: Resource) -> int:
    queues = {entry.queue for entry in down if entry.cores is None}
    # A queue that is down as a whole already includes its nodes.
    included = {entry.node for entry in down if entry.queue in queues and entry.node}
    parts: dict[str | int, int] = defaultdict(int)
    for entry in down:
        if entry.queue not in queues and entry.node not in included:
            part = entry.node or entry.pk
            parts[part] = max(parts[part], getattr(entry, resource))
    return sum(parts.values()) + sum(sizes[queue] for queue in queues)
