"""The cores and GPUs that downtime takes from a cluster and from its queues, which may share nodes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property, lru_cache

from django.utils import timezone

from accounting.common.periods import midnight
from accounting.usage.capacity.node_sizes import Hardware, NodeSizes, Size
from accounting.usage.models import Capacity, Downtime, Node, Owner


class Layout:
    """The known layout of one cluster's queues on its nodes, read when first needed."""

    def __init__(self, cluster_id: int) -> None:
        self._cluster_id = cluster_id
        self._by_queues = lru_cache(1)(self._sort_by_queues)

    @cached_property
    def nodes(self) -> NodeSizes:
        return NodeSizes(self._cluster_id)

    def by_queues(self, day: date) -> dict[frozenset[str], list[Size]]:
        changes = self.nodes.change_dates
        return self._by_queues(changes[index - 1]) if (index := bisect_right(changes, day)) else {}

    @cached_property
    def queues_with_jobs(self) -> set[str]:
        owners = Owner.objects.filter(cluster=self._cluster_id).exclude(queue="")
        return set(owners.values_list("queue", flat=True).distinct())

    def serves(self, node: str, queue: str, day: date) -> bool:
        size = self.nodes.of(node, day)
        return size is not None and queue in size.queues.split(",")

    def _sort_by_queues(self, day: date) -> dict[frozenset[str], list[Size]]:
        found = defaultdict(list)
        for size in self.nodes.on(day).values():
            if size.queues:
                found[frozenset(size.queues.split(","))].append(size)
        return found


def needs_layout(entry: Downtime, queue: str) -> bool:
    """Return whether a downtime's effect on a pool depends on which queues the nodes are in."""
    return entry.cores is None if entry.queue else bool(queue and entry.node)


def following_their_nodes(entries: Iterable[Downtime]) -> list[Downtime]:
    """Cut each downtime where its node changes, since a node that is down takes what it has each day."""

    @cache
    def changing(cluster_id: int) -> NodeSizes:
        replaced = Node.objects.filter(cluster=cluster_id, replaced_at__isnull=False)
        return NodeSizes(cluster_id, among=replaced.values_list("name", flat=True))

    pieces: list[Downtime] = []
    for entry in entries:
        pieces += _pieces(entry, changing(entry.cluster_id)) if entry.node else [entry]
    for number, piece in enumerate(pieces, 1):
        piece.pk = piece.pk or -number  # Only a model with a key can be in a set.
    return pieces


def _pieces(entry: Downtime, nodes: NodeSizes) -> Iterator[Downtime]:
    zone = timezone.get_default_timezone()
    first_date = entry.started_at.astimezone(zone).date()
    later = [
        (midnight(day, zone), size) for day, size in nodes.timelines.get(entry.node, ()) if day > first_date
    ]
    later = [(moment, size) for moment, size in later if not entry.ended_at or moment < entry.ended_at]
    if not later or not (first := nodes.nearest(entry.node, first_date)):
        yield entry
        return
    ends = [*(moment for moment, _ in later), entry.ended_at]
    yield Downtime(**entry.identity() | {"ended_at": ends[0]})
    for (start, size), end in zip(later, ends[1:], strict=True):
        if size is None:
            continue
        piece = entry.identity() | {"started_at": start, "ended_at": end}
        for name in ("cores", "gpus"):
            lost, had, has = piece[name] or 0, getattr(first, name), getattr(size, name)
            if had is not None and has is not None and entry.cores:
                is_whole = lost >= had and entry.cores >= first.cores
                piece[name] = has if is_whole else min(lost, has)
        # An entry without a queue counts for those that the node is in.
        yield Downtime(**piece | ({} if size.queues == first.queues else {"queue": ""}))


def concerns(entry: Downtime, queue: str) -> bool:
    """Return whether a downtime counts for a pool. A node in several queues has an entry for each."""
    return not (queue and entry.node and entry.queue not in ("", queue))


@dataclass(frozen=True, kw_only=True)
class Outage:
    """The downtimes of one cluster at one moment. `capacities` is by queue, with "" for the cluster."""

    entries: Collection[Downtime]
    capacities: Mapping[str, Capacity]
    resource: Hardware
    layout: Layout
    day: date

    def lost(self, queue: str) -> int:
        """Return what a pool loses.

        Where it is unknown which queues share cores, only certain losses count.
        """
        closed = {entry.queue for entry in self.entries if entry.cores is None}
        size = self._size(queue)
        if "" in closed or queue in closed:
            return size
        parts = [entry for entry in self.entries if entry.cores is not None and concerns(entry, queue)]
        return min(size, self._of_queue(queue, parts) if queue else self._of_cluster(closed, parts))

    def _of_queue(self, queue: str, parts: list[Downtime]) -> int:
        own = self._sum(
            entry
            for entry in parts
            if entry.queue == queue
            or (not entry.queue and entry.node and self.layout.serves(entry.node, queue, self.day))
        )
        if not self._size(""):
            return own
        elsewhere = max(self._size("") - self._size(queue), 0)
        return max(own, self._sum(parts) - elsewhere)

    def _of_cluster(self, closed: set[str], parts: list[Downtime]) -> int:
        if not closed:
            return self._sum(parts)
        # What a closed queue takes may include its nodes that are down.
        nodes = {entry.node for entry in parts if entry.queue in closed and entry.node}
        outside = self._sum(entry for entry in parts if entry.queue not in closed and entry.node not in nodes)
        return max(self._sum(parts), outside + self._only_in(closed))

    def _only_in(self, closed: set[str]) -> int:
        """Return the part of the cluster that no other queue can give to jobs."""
        size = sum(map(self._size, closed))
        by_queues = self.layout.by_queues(self.day)
        if closed <= set().union(*by_queues):
            alone = (nodes for queues, nodes in by_queues.items() if queues <= closed)
            return min(size, sum(getattr(node, self.resource) or 0 for nodes in alone for node in nodes))
        has_all = sum(self._size(queue, "cores") for queue in closed) >= self._size("", "cores")
        if has_all and self.layout.queues_with_jobs - self.capacities.keys() - closed:
            # A queue of unknown size is still open, and has nowhere else to run.
            return 0
        others = sum(map(self._size, self.capacities.keys() - closed - {""}))
        return min(size, max(self._size("") - others, 0))

    def _size(self, queue: str, resource: Hardware | None = None) -> int:
        return getattr(self.capacities[queue], resource or self.resource) if queue in self.capacities else 0

    def _sum(self, entries: Iterable[Downtime]) -> int:
        """Add the entries up, counting a node once, and also an entry that was stored twice."""
        parts: dict[object, int] = defaultdict(int)
        for entry in entries:
            part = entry.node or (*entry.identity().values(), entry.reason)
            parts[part] = max(parts[part], getattr(entry, self.resource))
        return sum(parts.values())
