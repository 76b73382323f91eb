"""The capacity that a report's usage is measured against, and hints on why that is sometimes unknown."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction

from accounting.common.periods import Period
from accounting.common.tables import some
from accounting.usage.capacity.availability import Availability, Pool
from accounting.usage.capacity.node_sizes import Hardware

# The first day of each slice in which a cluster's queue used cores, whoever used them.
Use = Mapping[Pool, Collection[date]]


class Hint(str):
    """A report's hint that ends with the command that mends it.

    Pages show `text` instead, with a link to the `form` of that model where there is one.
    """

    text: str
    command: str
    form: str
    initial: Mapping[str, object]

    def __new__(
        cls, text: str, *, command: str, form: str = "", initial: Mapping[str, object] | None = None
    ) -> "Hint":
        lead_in = f"{text} Set one with" if form else text
        hint = super().__new__(cls, f"{lead_in}: hpcreport {command}")
        hint.text, hint.command, hint.form, hint.initial = text, command, form, initial or {}
        return hint


def percent(used: int, available: Fraction | None) -> Decimal | None:
    """Return the share in percent, rounded half up to two places."""
    if not available:
        return None
    top, bottom = used * 10_000 * available.denominator, available.numerator
    return Decimal((2 * top + bottom) // (2 * bottom)).scaleb(-2)


class Denominators:
    """The capacity of each period, for any choice of clusters and queues."""

    def __init__(
        self,
        *,
        availability: Availability,
        cluster_names: Mapping[int, str],
        periods: Sequence[Period],
        use: Sequence[Use],
        first_months: Mapping[Pool, date],
    ) -> None:
        """Take from `first_months` since when a cluster has a queue, even while that is idle."""
        self._first_months = first_months
        self._availability, self._names, self._periods, self._use = availability, cluster_names, periods, use
        self._missing: dict[Pool, date] = {}
        self._borrowing: set[Pool] = set()

    def available(
        self, index: int, clusters: Collection[int], queues: Collection[str], resource: Hardware
    ) -> Fraction | None:
        """Return the resource-seconds of one period, or None if some of its usage had no capacity."""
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

    def named(self, index: int, clusters: Collection[int], queues: Collection[str]) -> str | None:
        """Name the clusters and queues whose capacity `available` adds up."""
        return " + ".join(sorted(map(self._name, self._pools(index, clusters, queues)))) or None

    def hints(self) -> list[str]:
        """Return a hint for each pool that made `available` unknown, and one for queues without a size."""
        hints: list[str] = []
        for pool, day in sorted(self._missing.items()):
            name, subject = self._names[pool.cluster_id], self._name(pool)
            option = f" --queue {shlex.quote(pool.queue)}" if pool.queue else ""
            hints.append(
                Hint(
                    f"Utilization is unknown where {subject} has usage on days without a capacity.",
                    command=f"setcapacity {shlex.quote(name)}{option} --cores N --from {day}",
                    form="capacity",
                    initial={"cluster": pool.cluster_id, "queue": pool.queue, "first_date": day},
                )
            )
        if names := sorted(map(self._name, self._borrowing)):
            first = min(self._borrowing, key=self._name)
            hints.append(
                Hint(
                    "A queue without a capacity of its own shows its share of the whole cluster, however "
                    f"full it was: {some(names)}.",
                    command="setcapacity CLUSTER --queue QUEUE --cores N --gpus N --from DATE",
                    form="capacity",
                    initial={"cluster": first.cluster_id, "queue": first.queue},
                )
            )
        return hints

    def _name(self, pool: Pool) -> str:
        cluster = f"cluster {self._names[pool.cluster_id]}"
        return f"queue {pool.queue} of {cluster}" if pool.queue else cluster

    def _pools(self, index: int, clusters: Collection[int], queues: Collection[str]) -> set[Pool]:
        if not queues:
            return {Pool(cluster) for cluster in clusters}
        asked = {Pool(cluster, queue) for cluster in clusters for queue in queues}
        period = self._periods[index]
        own = {pool for pool in asked if pool.queue and self._availability.has_cores_during(pool, period)}
        # Where a cluster has a queue without a capacity of its own, the whole cluster stands in.
        borrowing = {pool for pool in asked - own if self._exists(pool, index)}
        self._borrowing |= {
            pool
            for pool in borrowing
            if pool.queue and self._availability.has_cores_during(Pool(pool.cluster_id), period)
        }
        whole = {pool.cluster_id for pool in borrowing}
        return {pool for pool in own if pool.cluster_id not in whole} | {Pool(cluster) for cluster in whole}

    def _exists(self, pool: Pool, index: int) -> bool:
        period = self._periods[index]
        return pool in self._use[index] or (
            self._first_months.get(pool, date.max) < period.end_date
            and not self._availability.is_retired(pool, period.first_date)
        )
