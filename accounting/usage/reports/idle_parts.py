"""A report's rows for the nodes, GPU types, queues and clusters that were there, but ran nothing."""

from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction

from accounting.common.periods import Period
from accounting.common.tables import some
from accounting.usage.capacity.availability import Availability, Pool
from accounting.usage.capacity.parts import PartAvailability
from accounting.usage.reports.cells import Cells
from accounting.usage.reports.columns import Cell
from accounting.usage.reports.targets import Names


class IdleParts:
    def __init__(
        self, cells: Cells, periods: Sequence[Period], whole: Availability, parts: PartAvailability
    ) -> None:
        self._cells, self._periods, self._whole, self._parts = cells, periods, whole, parts
        self.hints: set[str] = set()

    def add_rows(
        self,
        dimension: str,
        *,
        by: Names,
        filters: Mapping[str, Collection[str]],
        clusters: Mapping[int, str],
    ) -> None:
        """Add the empty rows for `node`, `gpu_type` or `queue`. An empty dimension means whole clusters."""
        rows = self._cells.rows
        count, nodes = sum(map(len, rows)), list[str]()
        if dimension == "node":
            nodes += filters.get("node") or {key[by.index("node")] for found in rows for key in found}
        for pk, cluster in clusters.items():
            # A node keeps the name by which its runs know it.
            spelt = {self._parts.nodes(pk).listed_name(name): name for name in nodes}
            for index in range(len(self._periods)):
                for listed in self._names(dimension, pk, cluster, index):
                    names = {"cluster": cluster, dimension: spelt.get(listed, listed)}
                    key = tuple(map(names.__getitem__, by))
                    if key not in rows[index] and all(names[name] in filters[name] for name in filters):
                        rows[index][key], count = Cell(), count + 1
                self._cells.check_size(count)

    def _names(self, dimension: str, cluster_id: int, cluster: str, index: int) -> list[str]:
        if dimension == "node":
            return self._nodes(cluster_id, cluster, index)
        if dimension == "gpu_type":
            return self._types(cluster_id, cluster, index)
        return [
            pool.queue
            for pool in self._whole.pools()
            if (pool.cluster_id, bool(pool.queue)) == (cluster_id, bool(dimension))
            and self._whole.has_cores_during(pool, self._periods[index])
        ]

    def _nodes(self, cluster_id: int, cluster: str, index: int) -> list[str]:
        nodes, period = self._parts.nodes(cluster_id), self._periods[index]
        named, unnamed = ((cluster_id, each) in self._cells.node_use[index] for each in (True, False))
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
        period, use = self._periods[index], self._cells.gpu_use[index]
        sizes = {
            name: seconds
            for name in sorted(self._parts.types_of(cluster_id))
            if (seconds := self._parts.of_types([cluster_id], [name], period))
        }
        untyped = sum(seconds for (pk, name, _), seconds in use.items() if (pk, name) == (cluster_id, ""))
        spare = self._whole.seconds(Pool(cluster_id), period, "gpus") - sum(sizes.values(), Fraction(0))
        if sizes and untyped and untyped > spare:
            self.hints.add(
                f"Some runs on {cluster} name no GPU type, so these types may have been used more than their "
                f"rows show, or have no row: {some(list(sizes))}."
            )
            return []
        return list(sizes)
