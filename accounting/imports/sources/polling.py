"""The polling of a program or a service, window by window where it keeps a history."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from accounting.common.periods import midnight
from accounting.imports.sources.asking import Asker
from accounting.imports.sources.models import Source
from accounting.imports.sources.output import Failed
from accounting.usage.models import Run
from scheduler.collecting import Collector, Question

Clock = Callable[[], datetime]

STEP = timedelta(days=1)
MOST_STEPS = 31
SHORTEST_WINDOW = timedelta(minutes=1)
# Records reach a scheduler's database late: by moments as a rule, by days after an outage.
OVERLAP = timedelta(hours=1)
SWEEP_EVERY, SWEEP_BACK = timedelta(days=1), timedelta(days=7)
# A run that has just appeared can seem a little older, as the scheduler's clock is not ours.
_CLOCK_ERROR = timedelta(seconds=30)
# Anything else would have the scheduler refuse the whole question.
_JOB_ID = re.compile(r"\d+(?:[_+]\d+)?", re.ASCII)


def poll(*, source: Source, collector: Collector, clock: Clock) -> bool:
    """Collect what is new, and return whether the source has caught up."""
    now = clock().astimezone(UTC).replace(microsecond=0)
    asker = Asker(source, collector)
    if not collector.windows:
        asker.ask(Question(), now)
        source.record(reported_until=now)
        return True

    first = midnight(source.first_date, timezone.get_default_timezone()).astimezone(UTC)
    for count, (start, end) in enumerate(_steps(source.reported_until or first, now)):
        if count == MOST_STEPS:
            return False
        _ask_for_window(asker, clock, max(first, start - OVERLAP), end)
        _ask_for_open_runs(asker, clock, seen_from=start - OVERLAP, seen_before=end)
        source.record(reported_until=end, swept_at=source.swept_at or now)
    if source.swept_at and now - source.swept_at >= SWEEP_EVERY:
        for start, end in _steps(max(first, now - SWEEP_BACK), now):
            _ask_for_window(asker, clock, start, end)
        _ask_for_open_runs(asker, clock, seen_from=datetime.fromtimestamp(0, UTC), seen_before=now)
        source.record(swept_at=now)
    if asker.doubt and source.is_unconfirmed:
        raise Failed(f"No job of the cluster {source.cluster_name} has ever come. {asker.doubt}")
    return True


def _steps(start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    while start < end:
        yield start, min(start + STEP, end)
        start += STEP


def _ask_for_window(asker: Asker, clock: Clock, start: datetime, end: datetime) -> None:
    try:
        asker.ask(Question(start=start, end=end), clock())
    except Failed as error:
        too_wide = asker.collector.too_wide
        if not (too_wide and re.search(too_wide, str(error)) and end - start > SHORTEST_WINDOW):
            raise
        middle = (start + (end - start) / 2).replace(microsecond=0)
        _ask_for_window(asker, clock, start, middle)
        _ask_for_window(asker, clock, middle, end)


def _ask_for_open_runs(asker: Asker, clock: Clock, *, seen_from: datetime, seen_before: datetime) -> None:
    """Ask by id for open runs that no longer appear: a repair can put an end before later windows."""
    if not (size := asker.collector.ids_at_once):
        return
    runs = Run.objects.filter(
        cluster=asker.source.cluster,
        outcome="running",
        counted_until__gte=seen_from,
        counted_until__lt=seen_before - _CLOCK_ERROR,
    )
    starts = runs.order_by("started_at").values_list("job_id", "started_at")
    wanted = [(job, started) for job, started in starts if started and _JOB_ID.fullmatch(job)]
    for at in range(0, len(wanted), size):
        jobs, started = zip(*wanted[at : at + size], strict=True)
        # Ids come round again, so the window keeps out the jobs that had them before.
        asker.ask(Question(job_ids=jobs, start=started[0] - OVERLAP, end=seen_before), clock())
