"""Enters a list of nodes among the others, so that the order in which they are loaded makes no difference."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import pairwise

from django.db.models import Q

from accounting.usage.models.inventory import Node, NodeList
from accounting.usage.node_sizes import Size
from scheduler.models import Cluster

_AT_ONCE = 500
_Steps = dict[datetime, Size | None]


def next_list(cluster: Cluster, moment: datetime) -> datetime | None:
    later = cluster.node_lists.filter(observed_at__gt=moment).order_by("observed_at")
    return later.values_list("observed_at", flat=True).first()


def enter(cluster: Cluster, sizes: Mapping[str, Size], observed: datetime) -> Counter[str]:
    """The sizes hold until the next list, and replace those of a list of the same moment."""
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
