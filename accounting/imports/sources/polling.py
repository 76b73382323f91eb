"""The polling of a program or a service, window by window where it keeps a history."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

from django.utils import timezone

from accounting.imports.sources import asking
from accounting.imports.sources.models import Source
from accounting.imports.sources.output import Failed, NotAllowed
from accounting.usage.models import Run
from scheduler.collecting import Collector, Program, Question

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
    scheduler = _Scheduler(source, collector, clock)
    if not collector.windows:
        scheduler.ask_for_the_present(now)
        source.record(reported_until=now)
        return True

    first = datetime.combine(source.first_date, time(), timezone.get_default_timezone()).astimezone(UTC)
    for count, (start, end) in enumerate(_steps(source.reported_until or first, now)):
        if count == MOST_STEPS:
            return False
        scheduler.ask_for_window(max(first, start - OVERLAP), end)
        scheduler.ask_for_open_runs(seen_from=start - OVERLAP, seen_before=end)
        source.record(reported_until=end, swept_at=source.swept_at or now)
    if source.swept_at and now - source.swept_at >= SWEEP_EVERY:
        for start, end in _steps(max(first, now - SWEEP_BACK), now):
            scheduler.ask_for_window(start, end)
        scheduler.ask_for_open_runs(seen_from=datetime.fromtimestamp(0, UTC), seen_before=now)
        source.record(swept_at=now)
    if scheduler.doubt and source.is_unconfirmed:
        raise Failed(f"No job of the cluster {source.cluster_name} has ever come. {scheduler.doubt}")
    return True


def _steps(start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    while start < end:
        yield start, min(start + STEP, end)
        start += STEP


class _Scheduler:
    """A source's scheduler, for the length of one run."""

    def __init__(self, source: Source, collector: Collector, clock: Clock) -> None:
        self._source, self._collector, self._clock = source, collector, clock
        self._question = Question(keep_environment=source.cluster.settings.keep_environment)
        self._is_checked = False
        self.doubt = ""  # why the cluster's name could not be checked

    def ask_for_the_present(self, now: datetime) -> None:
        self._ask(self._question, now)

    def ask_for_window(self, start: datetime, end: datetime) -> None:
        try:
            self._ask(replace(self._question, start=start, end=end), self._clock())
        except Failed as error:
            too_wide = self._collector.too_wide
            if not (too_wide and re.search(too_wide, str(error)) and end - start > SHORTEST_WINDOW):
                raise
            middle = (start + (end - start) / 2).replace(microsecond=0)
            self.ask_for_window(start, middle)
            self.ask_for_window(middle, end)

    def ask_for_open_runs(self, *, seen_from: datetime, seen_before: datetime) -> None:
        """Ask by id for open runs that no longer appear: a repair can put an end before later windows."""
        if not (size := self._collector.ids_at_once):
            return
        runs = Run.objects.filter(
            cluster=self._source.cluster,
            outcome="running",
            counted_until__gte=seen_from,
            counted_until__lt=seen_before - _CLOCK_ERROR,
        )
        starts = runs.order_by("started_at").values_list("job_id", "started_at")
        wanted = [(job, started) for job, started in starts if started and _JOB_ID.fullmatch(job)]
        for at in range(0, len(wanted), size):
            jobs, started = zip(*wanted[at : at + size], strict=True)
            # Ids come round again, so the window keeps out the jobs that had them before.
            question = replace(self._question, job_ids=jobs, start=started[0] - OVERLAP, end=seen_before)
            self._ask(question, self._clock())

    def _ask(self, question: Question, now: datetime) -> None:
        records = asking.ask(source=self._source, collector=self._collector, question=question, now=now)
        if not (records or self._is_checked):
            self._check_cluster()
        self._is_checked = True

    def _check_cluster(self) -> None:
        name, lookup = self._source.cluster_name, self._collector.clusters
        if not (name and lookup):
            return
        try:
            known = asking.look_up(source=self._source, lookup=lookup)
        except NotAllowed:
            assert isinstance(lookup.asks, Program)
            self.doubt = f"Check the name, or allow the {lookup.asks.name} in the same folder to check it."
            return
        # Programs fold the name's case, and newer services don't.
        if not (name in known or (isinstance(lookup.asks, Program) and name.lower() in known)):
            raise Failed(f"The scheduler has no cluster {name}. It has: {', '.join(known) or 'none'}.")
