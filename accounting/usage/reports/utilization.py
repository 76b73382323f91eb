"""What a report's usage is measured against, and why that is sometimes unknown."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction

from accounting.usage.availability import Availability, Pool, Resource
from accounting.usage.periods import Period

# The first day of each slice in which a cluster's queue used cores, whoever used them.
Use = Mapping[Pool, Collection[date]]


def percent(used: int, available: Fraction | None) -> Decimal | None:
    """To two places, half up."""
    if not available:
        return None
    top, bottom = used * 10_000 * available.denominator, available.numerator
    return Decimal((2 * top + bottom) // (2 * bottom)).scaleb(-2)


class Denominators:
    def __init__(
        self,
        *,
        availability: Availability,
        cluster_names: Mapping[int, str],
        periods: Sequence[Period],
        use: Sequence[Use],
    ) -> None:
        self._availability, self._names, self._periods, self._use = availability, cluster_names, periods, use
        self._missing: dict[Pool, date] = {}

    def available(
        self, index: int, *, clusters: Collection[int], queues: Collection[str], resource: Resource = "cores"
    ) -> Fraction | None:
        """The resource-seconds of one period; None if some of its usage had no capacity."""
        pools = self._pools(index, clusters, queues)
        known = True
        for used, days in self._use[index].items():
            pool = used if used in pools else Pool(used.cluster_id)
            if pool not in pools:
                continue
            for day in days:
                if not self._availability.has_cores(pool, day):
                    self._missing[pool] = min(day, self._missing.get(pool, day))
                    known = False
        if not known:
            return None
        period = self._periods[index]
        return sum((self._availability.seconds(pool, period, resource) for pool in pools), Fraction(0))

    def hints(self) -> list[str]:
        """One for each pool that made an answer of `available` unknown."""
        hints = []
        for pool, day in sorted(self._missing.items()):
            name = self._names[pool.cluster_id]
            subject = f"queue {pool.queue} of cluster {name}" if pool.queue else f"cluster {name}"
            option = f" --queue {shlex.quote(pool.queue)}" if pool.queue else ""
            hints.append(
                f"Utilization is unknown where {subject} has usage on days without a capacity. Set one with: "
                f"hpcreport setcapacity {shlex.quote(name)}{option} --cores N --from {day}"
            )
        return hints

    def _pools(self, index: int, clusters: Collection[int], queues: Collection[str]) -> set[Pool]:
        asked = {Pool(cluster, queue) for cluster in clusters for queue in queues}
        period = self._periods[index]
        own = {pool for pool in asked if pool.queue and self._availability.has_cores_during(pool, period)}
        if not own:
            return {Pool(cluster) for cluster in clusters}
        # Where a queue was used without a capacity of its own, its whole cluster stands in.
        whole = {pool.cluster_id for pool in asked - own if pool in self._use[index]}
        return {pool for pool in own if pool.cluster_id not in whole} | {Pool(cluster) for cluster in whole}
