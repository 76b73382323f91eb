"""The core- and GPU-seconds that a node, or a cluster's GPUs of one type, had to give."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date
from fractions import Fraction
from functools import cache, cached_property

from django.utils import timezone

from accounting.common.periods import DAY, Period
from accounting.usage.capacity.availability import Availability, Pool
from accounting.usage.capacity.node_sizes import Hardware, NodeSizes, Timeline
from accounting.usage.models import Capacity, Downtime, GpuCapacity
from accounting.usage.resources import gpus_by_type


class PartAvailability:
    """Nodes and GPU types, each worked out as a small cluster with the availability of the real one."""

    def __init__(self, whole: Availability) -> None:
        self.whole, self.nodes = whole, cache(NodeSizes)
        self._node_seconds, self._of_node = cache(self._seconds_of_node), cache(self._node_as_cluster)
        self._of_type = cache(self._type_as_cluster)
        self._down: dict[tuple[int, str], list[Downtime]] = defaultdict(list)
        for entry in whole.downtimes:
            if entry.node or (entry.cores is None and not entry.queue):
                self._down[entry.cluster_id, entry.node].append(entry)

    def of_nodes(
        self, clusters: Collection[int], names: Iterable[str], period: Period, resource: Hardware
    ) -> Fraction | None:
        """Return the seconds that these nodes had, or None unless a node list gives the size of each."""
        seconds = []
        for name in names:
            if not (places := self._places(clusters, name)):
                return None
            for pk, listed in places:
                # Most nodes are alike, and were never down.
                own = listed if (pk, listed) in self._down else ""
                timeline = self.nodes(pk).timelines[listed]
                seconds.append(self._node_seconds(pk, own, timeline, period, resource))
        return sum(seconds[1:], seconds[0])

    def are_listed(self, clusters: Collection[int], names: Iterable[str], period: Period) -> bool:
        """Return whether node lists give these nodes' sizes for every day of the period."""
        return all(
            self.nodes(pk).first_date <= period.first_date and all(self.nodes(pk).during(listed, period))
            for name in names
            for pk, listed in self._places(clusters, name)
        )

    def of_types(self, clusters: Collection[int], names: Iterable[str], period: Period) -> Fraction | None:
        """Return the seconds that GPUs of these types had, or None unless each type has a capacity."""
        seconds = [
            sum((self._of_type(pk, name).seconds(Pool(pk), period, "gpus") for pk in clusters), Fraction(0))
            for name in names
        ]
        return sum(seconds, Fraction(0)) if all(seconds) else None

    def types_of(self, cluster_id: int) -> set[str]:
        """Return the cluster's GPU types that have had a capacity."""
        return {each.gpu_type for each in self._types if each.cluster_id == cluster_id}

    def has_type(self, cluster_id: int, name: str, day: date) -> bool:
        entries = [each for each in self._entries(cluster_id, name) if each.first_date <= day]
        return bool(entries and entries[-1].gpus)

    def type_change_dates(self) -> set[date]:
        """Return the days on which `has_type` changes for some type."""
        return {
            each.first_date
            for each in self._types
            if bool(each.gpus) != self.has_type(each.cluster_id, each.gpu_type, each.first_date - DAY)
        }

    def _entries(self, cluster_id: int, name: str) -> list[GpuCapacity]:
        return [each for each in self._types if (each.cluster_id, each.gpu_type) == (cluster_id, name)]

    def _places(self, clusters: Collection[int], name: str) -> list[tuple[int, str]]:
        return [(pk, listed) for pk in clusters if (listed := self.nodes(pk).listed_name(name))]

    @cached_property
    def _types(self) -> list[GpuCapacity]:
        return list(GpuCapacity.objects.order_by("first_date"))

    def _seconds_of_node(
        self, cluster_id: int, name: str, timeline: Timeline, period: Period, resource: Hardware
    ) -> Fraction:
        return self._of_node(cluster_id, name, timeline).seconds(Pool(cluster_id), period, resource)

    def _node_as_cluster(self, cluster_id: int, name: str, timeline: Timeline) -> Availability:
        down = [entry for node in {"", name} for entry in self._down.get((cluster_id, node), ())]
        sizes = {day: (size.cores, size.gpus or 0) if size else (0, 0) for day, size in timeline}
        return self._as_cluster(cluster_id, sizes, down)

    def _type_as_cluster(self, cluster_id: int, name: str) -> Availability:
        entries = self._entries(cluster_id, name)
        down = list(self._down.get((cluster_id, ""), ()))
        for (pk, node), outages in self._down.items():
            if pk == cluster_id and node and (listed := self.nodes(pk).listed_name(node)):
                for each in outages:
                    size = self.nodes(pk).nearest(listed, timezone.localdate(each.started_at))
                    gpus = gpus_by_type(size.gpu_type, each.gpus).get(name, 0) if size else 0
                    down.append(Downtime(**each.identity() | {"cores": 0, "gpus": gpus}, pk=each.pk))
        return self._as_cluster(cluster_id, {each.first_date: (0, each.gpus) for each in entries}, down)

    def _as_cluster(
        self, cluster_id: int, sizes: dict[date, tuple[int, int]], down: list[Downtime]
    ) -> Availability:
        whole = self.whole.capacities.get(Pool(cluster_id), [])
        shares = {each.first_date: each.availability for each in whole}
        capacities, cores, gpus, share = [], 0, 0, next(iter(shares.values()), 1)
        for day in sorted({*sizes, *shares}):
            (cores, gpus), share = sizes.get(day, (cores, gpus)), shares.get(day, share)
            capacities.append(
                Capacity(cluster_id=cluster_id, first_date=day, cores=cores, gpus=gpus, availability=share)
            )
        return self.whole.like(capacities=capacities, downtimes=down)
