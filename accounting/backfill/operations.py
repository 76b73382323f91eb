"""Records snapshots of the queue, and forgets old ones."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import polars as pl
from django.conf import settings

from accounting import bulk
from accounting.backfill import idle
from accounting.backfill.models import HeldCores, Plan, Snapshot
from accounting.backfill.spans import Moment, place_all
from scheduler.models import Cluster

# A job that is missing from this many snapshots in a row starts a new span, even with the same plan.
_NEIGHBOURS = 5
_ROWS_AT_ONCE = 20_000


def record_snapshot(
    *, io: bulk.Bulk, cluster: Cluster, jobs: pl.DataFrame, warn: Callable[[str], None]
) -> None:
    """`jobs` is the frame `scheduler.facts.QUEUE`. The caller holds the cluster's lock."""
    at = jobs["observed_at"][0]
    io.wait()
    snapshot, created = Snapshot.objects.get_or_create(
        cluster=cluster, observed_at=datetime.fromtimestamp(at, UTC)
    )
    times = Snapshot.objects.filter(cluster=cluster).values_list("observed_at", flat=True)
    before = list(times.filter(observed_at__lt=snapshot.observed_at).order_by("-observed_at")[:_NEIGHBOURS])
    after = list(times.filter(observed_at__gt=snapshot.observed_at).order_by("observed_at")[:_NEIGHBOURS])
    moment = Moment(at, _first(before), _first(after), seen_already=not created)
    nearby = (
        f"cluster_id = {cluster.pk} AND last_seen_at >= {bulk.literal([snapshot.observed_at, *before][-1])}"
        f" AND first_seen_at <= {bulk.literal([snapshot.observed_at, *after][-1])}"
    )
    stored = io.read(Plan, [nearby])
    missing = [name for name in ("start_at", "reason") if not jobs[f"tells_{name}"].any()]
    seen = jobs.drop_nulls("job_id").with_columns(cluster_id=cluster.pk)
    spans = place_all(seen, stored, moment, missing=missing)

    gone = stored.join(spans, on="id", how="anti")
    changed = spans.join(stored, on=stored.columns, how="anti", nulls_equal=True, maintain_order="left")
    node_cores = dict(cluster.nodes.values_list("name", "cores"))
    io.delete(Plan, bulk.among(Plan, "id", gone["id"].sort()))
    io.write(Plan, changed.filter(pl.col("id").is_not_null()).sort("id"), replace=True)
    io.write(Plan, changed.filter(pl.col("id").is_null()))

    # Worked out while the database writes.
    current = spans.filter(pl.col("first_seen_at") <= at, pl.col("last_seen_at") >= at)
    held = idle.held_cores(current.select(idle.COLUMNS).iter_rows(named=True), node_cores, warn)
    io.wait()
    snapshot.held.all().delete()
    HeldCores.objects.bulk_create(
        HeldCores(snapshot=snapshot, partition=partition, account=account, unix_group=group, cores=cores)
        for (partition, account, group), cores in held.items()
    )


def prune_history(*, now: datetime) -> int:
    """Forgets what was last seen more than `PLAN_HISTORY_DAYS` ago, and gives the number of plans."""
    cutoff, count = now - timedelta(days=settings.PLAN_HISTORY_DAYS), 0
    for cluster in Cluster.objects.all():
        plans = Plan.objects.filter(cluster=cluster, last_seen_at__lt=cutoff)
        for old in (plans, Snapshot.objects.filter(cluster=cluster, observed_at__lt=cutoff)):
            # In small transactions, so that a load never waits long.
            while ids := list(old.values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
                old.model._default_manager.filter(pk__in=ids).delete()
                count += len(ids) if old is plans else 0
    return count


def _first(times: list[datetime]) -> int | None:
    return int(times[0].timestamp()) if times else None
