"""The size of a cluster's nodes on each day, as its lists of nodes give it."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from django.db.models import Q
from django.utils import timezone

from accounting.common.periods import Period
from accounting.usage.models import Node, NodeList
from scheduler.models import Cluster

Hardware = Literal["cores", "gpus"]
_ALWAYS = date(1970, 1, 2)
_AT_ONCE = 500


class Size(NamedTuple):
    cores: int
    gpus: int | None
    gpu_type: str
    queues: str


# Each size holds from its day until the next. None is a node that the lists lack.
Timeline = tuple[tuple[date, Size | None], ...]
_Steps = dict[datetime, Size | None]


class NodeSizes:
    """A cluster's nodes over time.

    Like a capacity, a size holds from the start of its list's day. The first list also holds before it.
    """

    def __init__(self, cluster_id: int, *, among: Iterable[str] | None = None) -> None:
        lists = NodeList.objects.filter(cluster=cluster_id).order_by("observed_at")
        first, zone = lists.values_list("observed_at", flat=True).first(), timezone.get_default_timezone()
        self.first_date = first.astimezone(zone).date() if first else _ALWAYS
        rows = Node.objects.filter(cluster=cluster_id).order_by("observed_at")
        rows = rows if among is None else rows.filter(name__in=among)
        found: dict[str, dict[date, Size | None]] = defaultdict(dict)
        for name, since, until, *size in rows.values_list(
            "name", "observed_at", "replaced_at", *Size._fields
        ):
            day = since.astimezone(zone).date()
            found[name][day if first and day > self.first_date else _ALWAYS] = Size(*size)
            if until:
                day = until.astimezone(zone).date()
                found[name][day if day > self.first_date else _ALWAYS] = None
        self.timelines: dict[str, Timeline] = {name: tuple(days.items()) for name, days in found.items()}

    @cached_property
    def change_dates(self) -> list[date]:
        return sorted({day for timeline in self.timelines.values() for day, _ in timeline})

    def listed_name(self, name: str) -> str | None:
        """Return a node's name in the lists, which may differ from accounting in giving the domain."""
        return name if name in self.timelines else self._by_host.get(name.partition(".")[0])

    def of(self, name: str, day: date) -> Size | None:
        timeline = self.timelines.get(name, ())
        index = bisect_right(timeline, day, key=lambda step: step[0])
        return timeline[index - 1][1] if index else None

    def nearest(self, name: str, day: date) -> Size | None:
        """Return a node's size at an event, which shows that it existed even if that day's list lacks it."""
        known = [(since, size) for since, size in self.timelines.get(name, ()) if size]
        earlier = [size for since, size in known if since <= day]
        return earlier[-1] if earlier else known[0][1] if known else None

    def on(self, day: date) -> dict[str, Size]:
        return {name: size for name in self.timelines if (size := self.of(name, day))}

    def during(self, name: str, period: Period) -> list[Size | None]:
        timeline = self.timelines.get(name, ())
        later = (size for day, size in timeline if period.first_date < day < period.end_date)
        return [self.of(name, period.first_date), *later]

    @cached_property
    def _by_host(self) -> dict[str, str]:
        return {name.partition(".")[0]: name for name in self.timelines}


def next_list(cluster: Cluster, moment: datetime) -> datetime | None:
    later = cluster.node_lists.filter(observed_at__gt=moment).order_by("observed_at")
    return later.values_list("observed_at", flat=True).first()


def store_list(cluster: Cluster, sizes: Mapping[str, Size], observed: datetime) -> Counter[str]:
    """Store a list of nodes among the others, and count the new, updated and unchanged nodes.

    The sizes hold until the next list, and replace those of a list of the same moment. So the order in which
    lists are loaded makes no difference.
    """
    following = next_list(cluster, observed)
    NodeList.objects.get_or_create(cluster=cluster, observed_at=observed)
    near = cluster.nodes.filter(Q(replaced_at=None) | Q(replaced_at__gte=observed)).order_by("observed_at")
    stored: dict[str, list[Node]] = defaultdict(list)
    for node in near.filter(observed_at__lte=following) if following else near:
        stored[node.name].append(node)
    counts, outdated, fresh = Counter[str](), list[int](), list[Node]()
    for name in sorted(stored.keys() | sizes.keys()):
        steps = _steps(stored[name])
        before, size = _at(steps, observed), sizes.get(name)
        if size:
            counts["unchanged" if size == before else "updated" if before else "new"] += 1
        if size != before:
            if following:
                steps[following] = _at(steps, following)
            outdated += [node.pk for node in stored[name]]
            fresh += _rows(cluster, name, steps | {observed: size})
    for start in range(0, len(outdated), _AT_ONCE):
        Node.objects.filter(pk__in=outdated[start : start + _AT_ONCE]).delete()
    Node.objects.bulk_create(fresh, _AT_ONCE)
    return counts


def _steps(rows: list[Node]) -> _Steps:
    steps: _Steps = {}
    for node in rows:
        steps[node.observed_at] = Size(node.cores, node.gpus, node.gpu_type, node.queues)
        if node.replaced_at:
            steps[node.replaced_at] = None
    return steps


def _at(steps: _Steps, moment: datetime) -> Size | None:
    earlier = [each for each in steps if each <= moment]
    return steps[max(earlier)] if earlier else None


def _rows(cluster: Cluster, name: str, steps: _Steps) -> Iterator[Node]:
    moments = sorted(steps)
    changes = [moments[0], *(later for earlier, later in pairwise(moments) if steps[later] != steps[earlier])]
    for since, until in zip(changes, [*changes[1:], None], strict=True):
        if size := steps[since]:
            yield Node(cluster=cluster, name=name, observed_at=since, replaced_at=until, **size._asdict())
