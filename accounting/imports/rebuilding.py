"""Redoes the daily rows from the runs, as a change of the site's zone requires."""

from django.conf import settings
from django.db import transaction

from accounting.bulk import Bulk
from accounting.imports.daily import DailyWriter
from accounting.imports.locks import all_clusters_locked
from accounting.usage import rollup
from accounting.usage.grains import GRAINS
from accounting.usage.models import DailyUsage, RollupZone, Run
from scheduler.errors import Refused


def require_rollup_zone() -> None:
    if not DailyUsage.objects.exists():
        _note_zone()
    if stored := RollupZone.objects.exclude(name=settings.TIME_ZONE).first():
        raise Refused(
            f"Daily usage is stored in the days of {stored.name}, but the site's zone is now "
            f"{settings.TIME_ZONE}. Set HPCREPORT_TIME_ZONE back, or run `hpcreport rebuildusage`."
        )


def rebuild_daily_usage() -> int:
    """Gives the number of runs read."""
    count = 0
    with all_clusters_locked(), transaction.atomic():
        _note_zone()
        with Bulk() as io:
            for grain in GRAINS:
                io.delete(grain.model, ["1 = 1"])
            daily = DailyWriter(io)
            for runs in io.pages(Run, "1 = 1", rollup.RUN_COLUMNS):
                daily.exchange(before=runs.clear(), after=runs)
                count += len(runs)
            daily.flush()
    return count


def _note_zone() -> None:
    if not RollupZone.objects.filter(pk=1, name=settings.TIME_ZONE).exists():
        RollupZone.objects.update_or_create(pk=1, defaults={"name": settings.TIME_ZONE})
