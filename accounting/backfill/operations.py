"""Records snapshots of the queue with the cores that their plans hold idle, and forgets old ones."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import polars as pl
from django.conf import settings
from django.utils import timezone

from accounting.backfill.models import HeldCores, Plan, Snapshot
from accounting.backfill.spans import Moment, place_all, remove
from accounting.common import bulk
from accounting.usage.capacity.node_sizes import NodeSizes, Size
from scheduler.models import Cluster
from scheduler.reading import frames, hostlist

# Bounds the work on a queue of many wide jobs. The earliest plans, which hold the nodes, come first.
_MOST_NODE_VISITS = 2_000_000
# A job that is missing from this many snapshots in a row starts a new span, even with the same plan.
_NEIGHBOURS = 5
_ROWS_AT_ONCE = 20_000
Warn = Callable[[str], None]


def record_snapshot(*, io: bulk.Bulk, cluster: Cluster, jobs: pl.DataFrame, warn: Warn) -> None:
    """Add a frame of `scheduler.facts.QUEUE` to the history. The caller holds the cluster's lock."""
    at = datetime.fromtimestamp(jobs["observed_at"][0], UTC)
    io.wait()
    snapshot, created = Snapshot.objects.get_or_create(cluster=cluster, observed_at=at)
    moment, stored = _around(io, snapshot, seen_already=not created)
    missing = [name for name in ("start_at", "reason") if not jobs[f"tells_{name}"].any()]
    seen = jobs.drop_nulls("job_id").with_columns(cluster_id=cluster.pk)
    spans = place_all(seen, stored, moment, missing=missing)
    nodes = NodeSizes(cluster.pk)
    _replace(io, stored, spans)
    _note_held_cores(io, snapshot, spans, nodes, warn)


def forget_snapshot(*, io: bulk.Bulk, snapshot: Snapshot) -> None:
    """Take a snapshot out of the history of plans. The caller holds the cluster's lock."""
    io.wait()
    moment, stored = _around(io, snapshot, seen_already=True)
    seen = stored.filter(pl.col("first_seen_at") <= moment.at, pl.col("last_seen_at") >= moment.at)
    jobs = stored.join(seen, on="job_id", how="semi").partition_by("job_id")
    left = frames.from_rows((span for job in jobs for span in remove(job.to_dicts(), moment)), stored.schema)
    _replace(io, stored, pl.concat([stored.join(seen, on="job_id", how="anti"), left]))
    io.wait()
    snapshot.delete()

    # A time in the future stretched its jobs' spans over the snapshots that came after they had left.
    shortened = left.join(seen.filter(last_seen_at=moment.at), on="id", how="semi")
    if since := shortened.select(pl.min("last_seen_at")).item():
        nodes = NodeSizes(snapshot.cluster_id)
        earlier = Snapshot.objects.filter(cluster=snapshot.cluster_id, observed_at__lt=snapshot.observed_at)
        for other in earlier.filter(observed_at__gt=datetime.fromtimestamp(since, UTC)):
            current = _spans(io, snapshot.cluster_id, other.observed_at, other.observed_at)
            _note_held_cores(io, other, current, nodes, lambda message: None)


def _around(io: bulk.Bulk, snapshot: Snapshot, *, seen_already: bool) -> tuple[Moment, pl.DataFrame]:
    """Return the snapshot's place in time, and the spans that reach its neighbours."""
    times = Snapshot.objects.filter(cluster=snapshot.cluster_id).values_list("observed_at", flat=True)
    before = list(times.filter(observed_at__lt=snapshot.observed_at).order_by("-observed_at")[:_NEIGHBOURS])
    after = list(times.filter(observed_at__gt=snapshot.observed_at).order_by("observed_at")[:_NEIGHBOURS])
    first, last = min([snapshot.observed_at, *before]), max([snapshot.observed_at, *after])
    previous, following = (int(near[0].timestamp()) if near else None for near in (before, after))
    moment = Moment(int(snapshot.observed_at.timestamp()), previous, following, seen_already)
    return moment, _spans(io, snapshot.cluster_id, first, last)


def _spans(io: bulk.Bulk, cluster_id: int, first: datetime, last: datetime) -> pl.DataFrame:
    overlap = f"last_seen_at >= {bulk.literal(first)} AND first_seen_at <= {bulk.literal(last)}"
    return io.read(Plan, [f"cluster_id = {cluster_id} AND {overlap}"])


def _replace(io: bulk.Bulk, stored: pl.DataFrame, spans: pl.DataFrame) -> None:
    gone = stored.join(spans, on="id", how="anti")
    changed = spans.join(stored, on=stored.columns, how="anti", nulls_equal=True, maintain_order="left")
    io.delete(Plan, bulk.among(Plan, "id", gone["id"].sort()))
    io.write(Plan, changed.filter(pl.col("id").is_not_null()).sort("id"), replace=True)
    io.write(Plan, changed.filter(pl.col("id").is_null()))


def _note_held_cores(
    io: bulk.Bulk, snapshot: Snapshot, spans: pl.DataFrame, nodes: NodeSizes, warn: Warn
) -> None:
    # Worked out while the database writes.
    at = int(snapshot.observed_at.timestamp())
    current = spans.filter(pl.col("first_seen_at") <= at, pl.col("last_seen_at") >= at)
    held = _held_cores(current, nodes.on(timezone.localdate(snapshot.observed_at)), warn)
    io.wait()
    snapshot.held.all().delete()
    HeldCores.objects.bulk_create(
        HeldCores(snapshot=snapshot, partition=partition, account=account, unix_group=group, cores=cores)
        for (partition, account, group), cores in held.items()
    )


def _held_cores(spans: pl.DataFrame, sizes: dict[str, Size], warn: Warn) -> Counter[tuple[str, str, str]]:
    """Count the cores that stand idle on nodes set aside by backfill, by partition, account and Unix group.

    A node is held for the first job planned on it. A snapshot gives only a job's total of cores, so they are
    taken as spread evenly over its nodes.
    """
    columns = spans.select("running", "nodes", "start_at", "cores", "partition", "account", "unix_group")
    expand = cache(partial(hostlist.expand_or_keep, warn=warn))
    placed = [span for span in columns.iter_rows(named=True) if span["nodes"] and span["start_at"]]
    busy: dict[str, float] = defaultdict(float)
    held: dict[tuple[str, str, str], float] = defaultdict(float)
    claimed: set[str] = set()
    visits = 0
    for span in sorted(placed, key=lambda span: (not span["running"], span["start_at"])):
        nodes = expand(span["nodes"])
        visits += len(nodes)
        if visits > _MOST_NODE_VISITS:
            break
        each = (span["cores"] or 0) / len(nodes)
        for node in nodes:
            if span["running"]:
                busy[node] += each or float("inf")
            elif node not in claimed:
                claimed.add(node)
                idle = (sizes[node].cores if node in sizes else each) - busy[node]
                held[span["partition"], span["account"], span["unix_group"]] += max(0, idle)
    # A list of pending jobs alone would make every node look idle.
    if not any(span["running"] for span in placed):
        return Counter()
    return +Counter({owner: round(cores) for owner, cores in held.items()})


def prune_history(*, now: datetime) -> int:
    """Forget what was last seen more than `PLAN_HISTORY_DAYS` ago, and return the number of plans."""
    cutoff, count = now - timedelta(days=settings.PLAN_HISTORY_DAYS), 0
    for cluster in Cluster.objects.all():
        plans = Plan.objects.filter(cluster=cluster, last_seen_at__lt=cutoff)
        for old in (plans, Snapshot.objects.filter(cluster=cluster, observed_at__lt=cutoff)):
            # In small transactions, so that a load never waits long.
            while ids := list(old.values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
                old.model._default_manager.filter(pk__in=ids).delete()
                if old is plans:
                    count += len(ids)
    return count
