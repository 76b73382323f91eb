"""A report's rows for the nodes, GPU types, queues and clusters that were there, but ran nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from accounting.common.periods import Period
from accounting.common.tables import some
from accounting.usage.capacity.availability import Pool
from accounting.usage.capacity.parts import PartAvailability
from accounting.usage.reports.cells import check_size
from accounting.usage.reports.figures import Figures, Values
from accounting.usage.reports.targets import Names


@dataclass(frozen=True)
class IdleParts:
    figures: Sequence[Figures]
    nothing: Values
    most_rows: int | None
    periods: Sequence[Period]
    parts: PartAvailability
    hints: set[str]

    def add_rows(
        self, dimension: str, by: Names, filters: Mapping[str, Collection[str]], clusters: Mapping[int, str]
    ) -> None:
        """Add the empty rows for `node`, `gpu_type` or `queue`. An empty dimension means whole clusters."""
        rows = [each.rows for each in self.figures]
        count, nodes = sum(map(len, rows)), list[str]()
        if dimension == "node":
            nodes += filters.get("node") or {key[by.index("node")] for found in rows for key in found}
        for pk, cluster in clusters.items():
            # A node keeps the name by which its runs know it.
            spelt = {self.parts.nodes(pk).listed_name(name): name for name in nodes}
            for index in range(len(self.periods)):
                for listed in self._names(dimension, pk, cluster, index):
                    names = {"cluster": cluster, dimension: spelt.get(listed, listed)}
                    key = tuple(map(names.__getitem__, by))
                    if key not in rows[index] and all(names[name] in filters[name] for name in filters):
                        rows[index][key], count = self.nothing, count + 1
                check_size(count, self.most_rows)

    def _names(self, dimension: str, cluster_id: int, cluster: str, index: int) -> list[str]:
        if dimension == "node":
            return self._nodes(cluster_id, cluster, index)
        if dimension == "gpu_type":
            return self._types(cluster_id, cluster, index)
        return [
            pool.queue
            for pool in self.parts.whole.capacities
            if (pool.cluster_id, bool(pool.queue)) == (cluster_id, bool(dimension))
            and self.parts.whole.has_cores_during(pool, self.periods[index])
        ]

    def _nodes(self, cluster_id: int, cluster: str, index: int) -> list[str]:
        nodes, period = self.parts.nodes(cluster_id), self.periods[index]
        named, unnamed = ((cluster_id, each) in self.figures[index].node_use for each in (True, False))
        if unnamed and nodes.timelines:
            self.hints.add(
                f"Some runs on {cluster} name no node, so its nodes may have been used more than their rows "
                "show, or have no row."
            )
        # Before its first list, only a cluster's usage shows that it was there.
        if named or (not unnamed and nodes.first_date < period.end_date):
            return [name for name in nodes.timelines if any(nodes.during(name, period))]
        return []

    def _types(self, cluster_id: int, cluster: str, index: int) -> list[str]:
        """Return the GPU types that had a capacity, if they can be known to be idle.

        They can't if runs without a type used more than the GPUs without one could give.
        """
        period, use = self.periods[index], self.figures[index].gpu_use
        sizes = {
            name: seconds
            for name in sorted(self.parts.types_of(cluster_id))
            if (seconds := self.parts.of_types([cluster_id], [name], period))
        }
        untyped = sum(seconds for (pk, name, _), seconds in use.items() if (pk, name) == (cluster_id, ""))
        spare = self.parts.whole.seconds(Pool(cluster_id), period, "gpus") - sum(sizes.values(), Fraction(0))
        if sizes and untyped and untyped > spare:
            self.hints.add(
                f"Some runs on {cluster} name no GPU type, so these types may have been used more than their "
                f"rows show, or have no row: {some(list(sizes))}."
            )
            return []
        return list(sizes)
