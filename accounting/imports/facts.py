"""The capacity, downtime and account tree that node lists, events and associations give."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

import polars as pl
from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounting.common.periods import DAY, midnight
from accounting.usage.capacity.node_sizes import NodeSizes, Size, next_list, store_list
from accounting.usage.models import Account, Capacity, Downtime, GpuCapacity
from accounting.usage.resources import gpus_by_type
from scheduler import facts
from scheduler.models import Cluster

Counts = Counter[str]
Warn = Callable[[str], None]
_INSTANT = timedelta(microseconds=1)


def store_nodes(cluster: Cluster, rows: pl.DataFrame, warn: Warn) -> Counts:
    listed = {row["name"]: row for row in rows.to_dicts()}
    observed, tells_gpus = _moment(rows["observed_at"][0]), bool(rows["gpus"].count())
    sizes = {
        name: Size(
            row["cores"] or 0,
            (row["gpus"] or 0) if tells_gpus else None,
            row["gpu_type"] or "",
            row["queues"] or "",
        )
        for name, row in listed.items()
    }
    day, following = timezone.localdate(observed), next_list(cluster, observed)
    before = NodeSizes(cluster.pk)
    counts = store_list(cluster, sizes, observed)
    counts["unchanged"] += len(rows) - len(listed)
    # A day has the capacity of its last list.
    if following is None or timezone.localdate(following) > day:
        former = before.on(day).values()
        _count_queues(cluster, sizes.values(), former, day, warn)
        _count_gpu_types(cluster, sizes.values(), former, day)
    _resize_downtime(cluster, before, NodeSizes(cluster.pk) if counts["new"] or counts["updated"] else before)
    _follow_node_states(cluster, listed, observed, following)
    return counts


def store_outages(cluster: Cluster, rows: pl.DataFrame, warn: Warn) -> Counts:
    nodes, counts = NodeSizes(cluster.pk), Counts()
    for row in rows.sort("started_at").to_dicts():
        started = _moment(row["started_at"])
        day = timezone.localdate(started)
        if not row["node"]:
            changed = row["cores"] and _resize(cluster, "", day, row["cores"], row["gpus"] or 0, warn)
            counts["new" if changed else "unchanged"] += 1
            continue
        node = nodes.nearest(row["node"], day)
        values = {"reason": row["reason"] or ""}
        if row["ended_at"]:
            values["ended_at"] = _moment(row["ended_at"])
        if row["cores"] is not None:
            values |= {"cores": row["cores"], "gpus": row["gpus"] or 0}
        elif node:
            values |= {"cores": node.cores, "gpus": node.gpus or 0}
        else:
            warn("Some nodes are of unknown size, so their downtime counts once a node list is loaded.")
        counts[_record_downtime(cluster, row["node"], node.queues if node else "", started, values)] += 1
    return counts


def store_accounts(cluster: Cluster, rows: pl.DataFrame, warn: Warn) -> Counts:
    stored = {account.name: account for account in cluster.accounts.all()}
    counts = Counts()
    for name, parent in rows.select("name", "parent").iter_rows():
        account = stored.setdefault(name, Account(cluster=cluster, name=name))
        counts[_save(account, {} if parent is None else {"parent": parent})] += 1
    return counts


STORES = {facts.NODES: store_nodes, facts.OUTAGES: store_outages, facts.ACCOUNTS: store_accounts}


def _count_queues(
    cluster: Cluster, nodes: Collection[Size], former: Iterable[Size], day: date, warn: Warn
) -> None:
    """Resize each queue, and retire one that has lost its last node, unless the list names no queues."""
    sizes: dict[str, Counts] = defaultdict(Counts)
    for node in nodes:
        for queue in {"", *node.queues.split(",")}:
            sizes[queue].update(cores=node.cores, gpus=node.gpus or 0)
    tells_gpus = any(node.gpus is not None for node in nodes)
    for queue, size in sizes.items():
        _resize(cluster, queue[:255], day, size["cores"], size["gpus"] if tells_gpus else None, warn)
    if len(sizes) > 1:
        for queue in {queue for node in former for queue in node.queues.split(",")} - sizes.keys():
            if cluster.capacities.filter(queue=queue[:255], first_date__lte=day).exists():
                _resize(cluster, queue[:255], day, 0, 0, warn)


def _resize(cluster: Cluster, queue: str, day: date, cores: int, gpus: int | None, warn: Warn) -> bool:
    """Start a capacity on the day if the size differs. The availability, and unknown GPUs, carry on."""
    entries = cluster.capacities.filter(queue=queue)
    current = entries.filter(first_date__lte=day).order_by("first_date").last()
    if gpus is None:
        gpus = current.gpus if current else 0
    if current and (current.cores, current.gpus) == (cores, gpus):
        return False
    if current and not queue:
        warn(
            f"From {day}, the capacity of {cluster} is {cores:,} cores and {gpus:,} GPUs. "
            f"It was {current.cores:,} and {current.gpus:,}."
        )
    same: dict[str, object] = {"cluster": cluster, "queue": queue}
    if current:
        same["availability"] = current.availability
    if (resumed := _day_to_resume(cluster, entries, day)) and (current or queue):
        size = {"cores": current.cores, "gpus": current.gpus} if current else {"cores": 0}
        Capacity.objects.create(first_date=resumed, **same, **size)
    entry = current if current and current.first_date == day else Capacity(first_date=day, **same)
    _save(entry, {"cores": cores, "gpus": gpus})
    return True


def _count_gpu_types(cluster: Cluster, nodes: Collection[Size], former: Iterable[Size], day: date) -> None:
    """Resize each GPU type. A list that names no type changes none, unless the GPUs have all gone."""
    counts = sum((Counts(gpus_by_type(node.gpu_type, node.gpus or 0)) for node in nodes), Counts())
    del counts[""]
    entries = cluster.gpu_capacities.filter(first_date__lte=day).order_by("first_date")
    tells_types = counts or (all(node.gpus == 0 for node in nodes) and any(node.gpu_type for node in former))
    current = {entry.gpu_type: entry for entry in entries} if tells_types else {}
    for name in counts.keys() | current.keys():
        entry, same = current.get(name), {"cluster": cluster, "gpu_type": name}
        if entry and entry.gpus == counts[name]:
            continue
        if resumed := _day_to_resume(cluster, GpuCapacity.objects.filter(**same), day):
            GpuCapacity.objects.create(first_date=resumed, gpus=entry.gpus if entry else 0, **same)
        if entry is None or entry.first_date < day:
            entry = GpuCapacity(first_date=day, **same)
        _save(entry, {"gpus": counts[name]})


def _day_to_resume(
    cluster: Cluster, entries: QuerySet[Capacity] | QuerySet[GpuCapacity], day: date
) -> date | None:
    """Return the next list's day, if that made no entry because it found the size that now changes."""
    following = next_list(cluster, midnight(day + DAY, timezone.get_default_timezone()) - _INSTANT)
    if following is None:
        return None
    resumed = timezone.localdate(following)
    return None if entries.filter(first_date__gt=day, first_date__lte=resumed).exists() else resumed


def _resize_downtime(cluster: Cluster, before: NodeSizes, after: NodeSizes) -> None:
    """Give the node's size as now known to events that had none, or had the size known before."""
    changed = {name for name, steps in after.timelines.items() if steps != before.timelines.get(name)}
    entries = cluster.downtimes.exclude(node="")
    for entry in (entries if changed else entries.filter(cores=0)).order_by("started_at"):
        day = timezone.localdate(entry.started_at)
        old, new = before.nearest(entry.node, day), after.nearest(entry.node, day)
        had_old_size = old and old != new and (entry.cores, entry.gpus) == (old.cores, old.gpus or 0)
        if new and (had_old_size or entry.cores == entry.gpus == 0):
            values = {"cores": new.cores, "gpus": new.gpus or 0, "ended_at": entry.ended_at}
            if old and entry.queue in set(old.queues.split(",")) - {"", *new.queues.split(",")}:
                entry.delete()
            _record_downtime(
                cluster, entry.node, new.queues, entry.started_at, values | {"reason": entry.reason}
            )


def _follow_node_states(
    cluster: Cluster, listed: dict[str, dict[str, Any]], observed: datetime, following: datetime | None
) -> None:
    """Open and close downtime by what the list shows. From the next list on, that one holds."""
    later_lists = cluster.node_lists.filter(observed_at__gt=observed).values("observed_at")
    ongoing = cluster.downtimes.filter(
        Q(ended_at=None) | Q(ended_at__in=later_lists), started_at__lte=observed
    )
    already_down, resized = set(), set()
    for downtime in ongoing.exclude(node=""):
        if (row := listed.get(downtime.node)) is None:
            continue
        if row["down_since"] and _lost(row) == {"cores": downtime.cores, "gpus": downtime.gpus}:
            already_down.add(downtime.node)
            continue
        resized.add(downtime.node)
        if following and downtime.ended_at != following:
            rest = {name: getattr(downtime, name) for name in ("cores", "gpus", "ended_at", "reason")}
            _record_downtime(cluster, downtime.node, downtime.queue, following, rest)
        _save(downtime, {"ended_at": observed})
    for name, row in listed.items():
        if row["down_since"] and name not in already_down:
            started = observed if name in resized else _moment(row["down_since"])
            values = {**_lost(row), "reason": row["reason"] or ""}
            if name in resized or not cluster.downtimes.filter(node=name, started_at=started).exists():
                values["ended_at"] = following
            _record_downtime(cluster, name, row["queues"] or "", started, values)


def _lost(node: dict[str, Any]) -> dict[str, int]:
    """Return the cores and GPUs that a node has lost. One that is down only in part says how many."""
    return {
        name: (node[name] if node.get(f"down_{name}") is None else node[f"down_{name}"]) or 0
        for name in ("cores", "gpus")
    }


def _record_downtime(
    cluster: Cluster, node: str, queues: str, started: datetime, values: Mapping[str, object]
) -> str:
    """Store an entry for each of the node's queues. Utilization counts a node's overlapping entries once."""
    identity = {"cluster": cluster, "node": node, "started_at": started}
    stored = {entry.queue: entry for entry in Downtime.objects.filter(**identity)}
    for queue in queues.split(","):
        if queue not in stored:
            stored[queue] = stored.pop("") if "" in stored else Downtime(**identity, cores=0)
    results = {_save(entry, {**values, "queue": queue[:255]}) for queue, entry in stored.items()}
    return next(result for result in ("new", "updated", "unchanged") if result in results)


def _save(row: models.Model, values: Mapping[str, object]) -> str:
    if row.pk and all(getattr(row, name) == value for name, value in values.items()):
        return "unchanged"
    result = "updated" if row.pk else "new"
    vars(row).update(values)
    row.save()
    return result


def _moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
