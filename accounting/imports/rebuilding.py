"""Redoes the daily rows from the runs, as a change of the site's zone requires."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import polars as pl
from django.conf import settings
from django.db import transaction

from accounting.bulk import Bulk
from accounting.imports.daily import DailyWriter
from accounting.imports.locks import cluster_lock
from accounting.usage import rollup
from accounting.usage.models import DailyUsage, RollupZone, Run
from scheduler.errors import Refused
from scheduler.models import Cluster

_RUNS_AT_ONCE = 100_000


def require_rollup_zone() -> None:
    if not DailyUsage.objects.exists():
        _note_zone()
    if stored := RollupZone.objects.exclude(name=settings.TIME_ZONE).first():
        raise Refused(
            f"Daily usage is stored in the days of {stored.name}, but the site's zone is now "
            f"{settings.TIME_ZONE}. Set HPCREPORT_TIME_ZONE back, or run `hpcreport rebuildusage`."
        )


@contextmanager
def all_clusters_locked() -> Iterator[None]:
    with ExitStack() as locks:
        for name in sorted(Cluster.objects.values_list("name", flat=True)):
            locks.enter_context(cluster_lock(name))
        yield


def rebuild_daily_usage() -> int:
    """Gives the number of runs read."""
    count = 0
    with all_clusters_locked(), transaction.atomic():
        _note_zone()
        with Bulk() as io:
            io.delete(DailyUsage, ["1 = 1"])
            daily = DailyWriter(io)
            for runs in read_runs(io, rollup.RUN_COLUMNS):
                daily.exchange(before=runs.clear(), after=runs)
                count += len(runs)
            daily.flush()
    return count


def read_runs(io: Bulk, columns: Sequence[str], condition: str = "1 = 1") -> Iterator[pl.DataFrame]:
    last = 0
    while True:
        page = f"{condition} AND id > {last} ORDER BY id LIMIT {_RUNS_AT_ONCE}"
        runs = io.read(Run, [page], list(dict.fromkeys(["id", *columns])))
        if runs.is_empty():
            return
        last = runs["id"][-1]
        yield runs


def _note_zone() -> None:
    if not RollupZone.objects.filter(pk=1, name=settings.TIME_ZONE).exists():
        RollupZone.objects.update_or_create(pk=1, defaults={"name": settings.TIME_ZONE})
