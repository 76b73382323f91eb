"""The operation that brings the stored units in line with the weights.

Saving a weight only makes a cluster's sums outdated. They follow here, in one transaction for each cluster,
so a killed process loses nothing: the next import, closing or tick of beat finds the same work to do.
"""

from collections.abc import Callable
from contextlib import closing

import msgspec
from django.db import transaction

from accounting.common.background import after_commit
from accounting.common.bulk import Bulk
from accounting.common.locks import Busy, cluster_lock
from accounting.common.threads import read_ahead
from accounting.imports.daily import DailyWriter
from accounting.usage.models import AppliedWeights, RollupZone
from accounting.usage.sums import formulas
from accounting.usage.sums.grains import DAILY
from accounting.usage.sums.unit_changes import unit_changes
from scheduler.models import Cluster

TASK = "accounting.tasks.follow_weights"
Progress = Callable[[Cluster, int], None]


def reweigh(*, progress: Progress = lambda cluster, runs: None) -> None:
    """Reweigh each outdated cluster, telling `progress` after each page how many runs have been read."""
    busy = None
    for cluster in formulas.outdated_clusters():
        try:
            with cluster_lock(cluster.name), transaction.atomic():
                reweigh_cluster(cluster=cluster, progress=progress)
        except Busy as error:
            busy = error
    # A cluster that is busy does not hold up the others.
    if busy:
        raise busy


def reweigh_soon() -> None:
    """Start `reweigh` as a task, once the transaction has ended. If the broker is down, beat catches up."""
    after_commit(TASK)


def reweigh_cluster(*, cluster: Cluster, progress: Progress = lambda cluster, runs: None) -> None:
    """Reweigh one cluster if it is outdated. The caller holds the cluster's lock and a transaction."""
    old = {pk: own for pk, own in formulas.applied_weights().items() if pk == cluster.pk}
    new = formulas.by_cluster(formulas.current_weights(), [cluster.pk])
    if not formulas.outdated(new, old):
        return
    zone, done = RollupZone.current(), 0
    with Bulk() as io:
        writer = DailyWriter(io, cluster_id=cluster.pk)
        pages = unit_changes(io, cluster_id=cluster.pk, old=old, new=new, zone=zone)
        with closing(read_ahead(pages)) as ahead:
            for count, changes in ahead:
                writer.add(changes)
                # Pages share few days, and the database is kept busy while the next is weighed.
                writer.write(DAILY)
                progress(cluster, done := done + count)
        writer.flush()
    note_applied(cluster.pk, new.get(cluster.pk, []))


def note_applied(cluster_id: int, weights: formulas.Weights) -> None:
    AppliedWeights.objects.filter(cluster=cluster_id).delete()
    if weights:
        AppliedWeights.objects.create(cluster_id=cluster_id, weights=msgspec.to_builtins(weights))
