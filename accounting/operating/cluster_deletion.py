"""Deletes a cluster that has no runs left, with all that its imports stored."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db import models, transaction
from django.db.models import QuerySet

from accounting.backfill.models import Plan, Snapshot
from accounting.billing.models import Closing, GroupRequest, StatementLine
from accounting.common.locks import cluster_lock
from accounting.imports.models import Import, RecordVersion
from accounting.imports.records import TABLES, mirror
from accounting.usage.models import Account, Capacity, Downtime, GpuCapacity, Node, Owner, Run, RunVersion
from scheduler.models import Cluster
from scheduler.models.mirror import IDS_PER_CLUSTER

_GO_WITH_IT: list[type[models.Model]] = [
    RunVersion,
    *map(mirror, TABLES),
    Plan,
    Snapshot,
    Owner,
    Node,
    Account,
    Capacity,
    GpuCapacity,
    Downtime,
    GroupRequest,
    Import,
]


class CannotDelete(Exception):
    pass


def obstacles(cluster: Cluster) -> Iterator[str]:
    if line := _rows(StatementLine, cluster).first():
        yield f"{cluster} was billed on statement {line.statement}, which must still trace to its runs."
    # Ids lie in the cluster's own range, which spares reading the other clusters' runs.
    first = cluster.pk * IDS_PER_CLUSTER
    if run := Run.objects.filter(pk__range=(first, first + IDS_PER_CLUSTER - 1)).first():
        yield f"{cluster} still has runs. Withdraw its imports first, such as import {run.imported_by_id}."
    for relation in Cluster._meta.get_fields(include_hidden=True):
        if isinstance(relation, models.ManyToOneRel) and relation.on_delete is models.PROTECT:
            model: Any = relation.related_model
            if model not in (*_GO_WITH_IT, StatementLine) and (row := _rows(model, cluster).first()):
                yield f"{cluster} still has {model._meta.verbose_name_plural}, such as “{row}”. Delete them."


def dependent_rows(clusters: Collection[Cluster]) -> dict[str, int]:
    """Count the rows that would be deleted with these clusters, by kind."""
    counts = {}
    for model in _GO_WITH_IT:
        if count := sum(_rows(model, cluster).count() for cluster in clusters):
            counts["backfill plans" if model is Plan else str(model._meta.verbose_name_plural)] = count
    return counts


def delete_cluster(*, cluster: Cluster) -> None:
    """Delete the cluster with its imports, records and capacities. Raises `CannotDelete`."""
    # The admin calls this inside a transaction, for which a running import may be waiting.
    with cluster_lock(cluster.name, wait=False) as is_free, transaction.atomic():
        if reasons := list(obstacles(cluster)) if is_free else [f"An import may be loading into {cluster}."]:
            raise CannotDelete(" ".join(reasons))
        RecordVersion.objects.filter(superseded_by__cluster=cluster).delete()
        cluster.imports.update(continues=None)
        # A closing never changes, so the entry that it names stays in the log.
        named = list(Closing.objects.values_list("last_import", flat=True))
        cluster.imports.filter(pk__in=named).update(cluster=None)
        for model in _GO_WITH_IT:
            _rows(model, cluster).delete()
        cluster.delete()


def _rows(model: type[models.Model], cluster: Cluster) -> QuerySet[Any]:
    return model._base_manager.filter(cluster=cluster)
