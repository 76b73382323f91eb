"""The capacity that a report's usage is measured against, and hints on why that is sometimes unknown."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import get_args

from accounting.common.periods import Period
from accounting.common.tables import some
from accounting.usage.capacity.availability import Availability, Pool
from accounting.usage.capacity.node_sizes import Hardware

# The first day of each slice in which a cluster's queue used cores, whoever used them.
Use = Mapping[Pool, Collection[date]]
# The seconds by resource, and the names of the clusters and queues that have them.
Available = tuple[dict[str, Fraction | None], str | None]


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


@dataclass(kw_only=True)
class Denominators:
    """The capacity of each period, for any choice of clusters and queues."""

    availability: Availability
    cluster_names: Mapping[int, str]
    periods: Sequence[Period]
    use: Sequence[Use]
    # Since when a cluster has a queue, even while that is idle.
    first_months: Mapping[Pool, date]
    queues_borrow: bool
    _missing: dict[Pool, date] = field(default_factory=dict)
    _borrowing: set[Pool] = field(default_factory=set)

    def available(self, index: int, clusters: Collection[int], queues: Collection[str]) -> Available:
        """Return one period's capacity. Its seconds are unknown if some of its usage had no capacity."""
        asked = {Pool(cluster, queue) for cluster in clusters for queue in queues}
        seconds: dict[str, Fraction | None] = {"cores": None, "gpus": None}
        if not (self.queues_borrow or all(self._has_cores(pool, index) for pool in asked)):
            return seconds, None
        pools = self._standing_for(asked, index) if queues else set(map(Pool, clusters))
        is_known = True
        for used, days in self.use[index].items():
            pool = used if used in pools else Pool(used.cluster_id)
            if pool not in pools:
                continue
            for day in days:
                if not self.availability.has_cores(pool, day):
                    self._missing[pool] = min(day, self._missing.get(pool, day))
                    is_known = False
        if is_known:
            for resource in get_args(Hardware):
                parts = (self.availability.seconds(pool, self.periods[index], resource) for pool in pools)
                seconds[resource] = sum(parts, Fraction(0))
        return seconds, " + ".join(sorted(map(self._name, pools))) or None

    def hints(self) -> list[str]:
        """Return a hint for each pool that made `available` unknown, and one for queues without a size."""
        hints: list[str] = []
        for pool, day in sorted(self._missing.items()):
            name, subject = self.cluster_names[pool.cluster_id], self._name(pool)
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
        cluster = f"cluster {self.cluster_names[pool.cluster_id]}"
        return f"queue {pool.queue} of {cluster}" if pool.queue else cluster

    def _standing_for(self, asked: set[Pool], index: int) -> set[Pool]:
        own = {pool for pool in asked if pool.queue and self._has_cores(pool, index)}
        # Where a cluster has a queue without a capacity of its own, the whole cluster stands in.
        borrowing = {pool for pool in asked - own if self._exists(pool, index)}
        self._borrowing |= {
            pool for pool in borrowing if pool.queue and self._has_cores(Pool(pool.cluster_id), index)
        }
        whole = {pool.cluster_id for pool in borrowing}
        return {pool for pool in own if pool.cluster_id not in whole} | {Pool(cluster) for cluster in whole}

    def _has_cores(self, pool: Pool, index: int) -> bool:
        return self.availability.has_cores_during(pool, self.periods[index])

    def _exists(self, pool: Pool, index: int) -> bool:
        period = self.periods[index]
        return pool in self.use[index] or (
            self.first_months.get(pool, date.max) < period.end_date
            and not self.availability.is_retired(pool, period.first_date)
        )
