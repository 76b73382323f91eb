"""Asks a program or a service, window by window where it keeps a history."""

import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

from django.utils import timezone

from accounting.imports.files import SourceFile
from accounting.imports.options import ImportOptions
from accounting.imports.sources import programs, services
from accounting.imports.sources.errors import Failed
from accounting.imports.sources.models import Source
from accounting.imports.sources.output import short_text
from accounting.imports.sources.progress import load, remember
from scheduler.collecting import Collector, Program, Question

Clock = Callable[[], datetime]

STEP = timedelta(days=1)
MOST_STEPS = 31
# Records reach a scheduler's database late: by moments as a rule, by days after an outage.
OVERLAP = timedelta(hours=1)
SWEEP_EVERY, SWEEP_BACK = timedelta(days=1), timedelta(days=7)


def poll(*, source: Source, collector: Collector, clock: Clock) -> bool:
    """Whether the source has caught up."""
    now = clock().astimezone(UTC).replace(microsecond=0)
    question = Question(
        cluster=source.cluster_name,
        api_version=source.api_version,
        keep_environment=source.cluster.settings.keep_environment,
    )
    if not collector.windows:
        _ask(source, collector, question, now)
        remember(source, reported_until=now)
        return True

    first = datetime.combine(source.first_date, time(), timezone.get_default_timezone()).astimezone(UTC)
    for count, (start, end) in enumerate(_steps(source.reported_until or first, now)):
        if count == MOST_STEPS:
            return False
        _ask(source, collector, replace(question, start=max(first, start - OVERLAP), end=end), clock())
        remember(source, reported_until=end, swept_at=source.swept_at or now)
    if source.swept_at and now - source.swept_at >= SWEEP_EVERY:
        for start, end in _steps(max(first, now - SWEEP_BACK), now):
            _ask(source, collector, replace(question, start=start, end=end), clock())
        remember(source, swept_at=now)
    return True


def _steps(start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    while start < end:
        yield start, min(start + STEP, end)
        start += STEP


def _ask(source: Source, collector: Collector, question: Question, now: datetime) -> None:
    asks, name, observed = collector.asks, source.name, int(now.timestamp())
    if question.start and question.end:
        name += f", {question.start:%Y-%m-%d %H:%M} to {question.end:%Y-%m-%d %H:%M} UTC"
    options = ImportOptions(cluster=source.cluster.name, observed_at=str(observed))
    with tempfile.TemporaryFile() as output:
        if isinstance(asks, Program):
            programs.run(source=source, program=asks, question=question, output=output)
            options = replace(options, timezone=asks.environment.get("TZ", ""))
        else:
            services.fetch(
                source=source, endpoint=asks, question=question, output=output, nothing=collector.nothing
            )
        if (text := short_text(output)) is not None:
            if collector.nothing and re.search(collector.nothing, text):
                return
            if not text.strip():
                raise Failed("The answer was empty.")
        entry = load(source, name=name, file=SourceFile(output, modified_at=observed), options=options)
    if collector.moot_warnings:
        entry.warnings = [text for text in entry.warnings if not re.search(collector.moot_warnings, text)]
        entry.save(update_fields=["warnings"])
