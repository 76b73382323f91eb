"""Guards against daily rows that were cut at another zone's midnights."""

from django.conf import settings

from accounting.usage.models import RollupZone


class ZoneChanged(Exception):
    pass


def check_rollup_zone() -> None:
    if stored := RollupZone.objects.exclude(name=settings.TIME_ZONE).first():
        raise ZoneChanged(
            f"Daily usage is stored in the days of {stored.name}, but the site's zone is now "
            f"{settings.TIME_ZONE}. Set HPCREPORT_TIME_ZONE back, or run `hpcreport rebuildusage`."
        )
