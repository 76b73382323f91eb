"""Round times of the site's clock, for an axis."""

from datetime import datetime, timedelta

from django.utils import timezone

MINUTE, HOUR, DAY = 60, 3600, 86400
_STEPS = (
    *(1, 5, 15, 30),
    *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
)


def time_ticks(first: float, last: float, *, most: int) -> list[tuple[int, str]]:
    """Seconds since the epoch, each with its label. The first tick of a day names the day."""
    least = (last - first) / most
    step = next((step for step in _STEPS if step >= least), DAY * (int(least) // DAY + 1))
    zone = timezone.get_default_timezone()
    start = datetime.fromtimestamp(first, zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    origin = int(start.timestamp())
    if step <= HOUR:
        # Real time, so that a repeated hour has its ticks twice.
        moments = list(range(origin, int(last) + 1, step))
    else:
        count = int(last - origin) // step + 2
        moments = sorted({int((start + timedelta(seconds=n * step)).timestamp()) for n in range(count)})
    clock = "%H:%M:%S" if step < MINUTE else "%H:%M"
    ticks, day = [], None
    for moment in (moment for moment in moments if first <= moment <= last):
        local = datetime.fromtimestamp(moment, zone)
        form = "%Y-%m-%d" if step >= DAY else clock if local.date() == day else f"%b %d {clock}"
        ticks.append((moment, local.strftime(form)))
        day = local.date()
    return ticks
