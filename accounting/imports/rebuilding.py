"""The rebuild of the sums from the runs, which an upgrade or a change of the site's zone requires."""

from collections.abc import Callable, Mapping

import polars as pl
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from accounting.common import locks
from accounting.common.bulk import Bulk
from accounting.common.schema import lacks_migrations
from accounting.imports import sharing
from accounting.imports.daily import DailyWriter
from accounting.imports.models import SumsFormat
from accounting.imports.records import RECORDS_AT_ONCE, RecordStore
from accounting.imports.reweighing import note_applied
from accounting.usage.models import DailyUsage, RollupZone, Run, RunBlock
from accounting.usage.sums import formulas, rollup, stamps
from accounting.usage.sums.grains import GRAINS
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.registry import SCHEDULERS

# Raise it when the same runs give other sums, or a sum is added. Each site then rebuilds as it upgrades.
SUMS_FORMAT = 2


def require_rollup_zone() -> None:
    if not DailyUsage.objects.exists():
        _note_zone()
    if stored := RollupZone.objects.exclude(name=settings.TIME_ZONE).first():
        raise Refused(
            f"Daily usage is stored in the days of {stored.name}, but the site's zone is now "
            f"{settings.TIME_ZONE}. Set HPCREPORT_TIME_ZONE back, or run `hpcreport rebuildusage`."
        )


def rebuild_daily_usage(*, keep_zone: bool = False) -> int:
    """Rewrite all tables of sums from the runs, and return the number of runs read."""
    count = 0
    with locks.all_clusters_locked() as cluster_ids, transaction.atomic():
        if not keep_zone:
            _note_zone()
        weights, zone = formulas.current_weights(), RollupZone.current()
        for pk in cluster_ids:
            note_applied(pk, formulas.on_cluster(weights, pk))
        clusters = Cluster.objects.in_bulk()
        stamps.forget_all()
        with Bulk() as io:
            for model in (*(grain.model for grain in GRAINS), RunBlock):
                io.delete(model, ["1 = 1"])
            daily = DailyWriter(io, zone)
            for runs in io.pages(Run, "hosts IS NULL"):
                _complete(io, runs, clusters)
            for runs in io.pages(Run, "1 = 1", rollup.RUN_COLUMNS):
                daily.exchange(before=runs.clear(), after=runs)
                count += len(runs)
            daily.flush()
            sharing.note_all(io, cluster_ids)
        _note_format()
    return count


def sums_are_current() -> bool:
    """Return whether the tables of sums may be read. An interrupted upgrade leaves them unfilled."""
    return _stored_format() == SUMS_FORMAT


def finish_upgrade(*, tell: Callable[[str], object] = lambda text: None) -> None:
    """Bring the sums to today's format, in a database that has all its migrations."""
    if sums_are_current():
        return
    with locks.at_most(None), locks.all_clusters_locked():
        # Another process may have done it meanwhile.
        if (stored := _stored_format()) == SUMS_FORMAT:
            return
        if stored > SUMS_FORMAT:
            raise ImproperlyConfigured("The usage was summed by a newer release. Upgrade this one too.")
        if Run.objects.exists():
            tell("Finishing the upgrade: the usage is being summed anew. That can take minutes.")
            rebuild_daily_usage(keep_zone=True)
        else:
            _note_format()


def rebuild_after_upgrade(**_: object) -> None:
    """Finish an upgrade after `migrate`. The rebuild needs today's code, so it can't be a migration."""
    if not lacks_migrations():
        finish_upgrade()


def _stored_format() -> int:
    return SumsFormat.objects.values_list("number", flat=True).first() or 0


def _note_format() -> None:
    SumsFormat.objects.update_or_create(pk=1, defaults={"number": SUMS_FORMAT})


def _complete(io: Bulk, runs: pl.DataFrame, clusters: Mapping[int, Cluster]) -> None:
    """Give runs of an earlier release what their records say of nodes and GPUs. No bill rests on that."""
    added = ("hosts", "gpu_busy_seconds", "peak_gpu_memory")
    for scheduler in SCHEDULERS:
        own = runs.filter(pl.col("mirror").is_in([table.model for table in scheduler.tables]))
        for (pk,), part in own.group_by("cluster_id"):
            store = RecordStore(io, clusters[pk], import_id=0)
            for lot in part.iter_slices(RECORDS_AT_ONCE):
                facts = store.runs_of(lot["id"], scheduler).select("id", *added)
                io.write(Run, lot.drop(added).join(facts, on="id"), replace=True)


def _note_zone() -> None:
    if not RollupZone.objects.filter(pk=1, name=settings.TIME_ZONE).exists():
        RollupZone.objects.update_or_create(pk=1, defaults={"name": settings.TIME_ZONE})
