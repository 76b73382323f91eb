"""Single questions to a source's program or service."""

import re
import tempfile
from dataclasses import replace
from datetime import datetime
from typing import IO

from accounting.imports.files import SourceFile
from accounting.imports.operations import import_collected
from accounting.imports.options import ImportOptions
from accounting.imports.sources import programs, services
from accounting.imports.sources.models import Source
from accounting.imports.sources.output import Failed, NotFound, short_text
from scheduler.collecting import Collector, Endpoint, Lookup, Program, Question


def ask(*, source: Source, collector: Collector, question: Question, now: datetime) -> int:
    """Load the answer to a question, and return its number of records."""
    if collector.versions and not source.api_version:
        _choose_version(source, collector.versions)
    try:
        return _load_answer(source, collector, question, now)
    except NotFound:
        # Each release of Slurm drops its oldest version of the API.
        if not (collector.versions and _choose_version(source, collector.versions)):
            raise
    return _load_answer(source, collector, question, now)


def look_up(*, source: Source, lookup: Lookup) -> list[str]:
    with tempfile.TemporaryFile() as output:
        _call(source, lookup.asks, Question(), output, nothing="")
        output.seek(0)
        return lookup.names(output.read())


def _choose_version(source: Source, versions: Lookup) -> bool:
    """Give the source the server's newest version if it has none on offer, and return whether it changed."""
    if not (offered := look_up(source=source, lookup=versions)):
        raise Failed(f"{source.url} offers no version of the API that this kind of source needs.")
    if source.api_version in offered:
        return False
    source.record(api_version=offered[-1])
    return True


def _load_answer(source: Source, collector: Collector, question: Question, now: datetime) -> int:
    asks, name, observed = collector.asks, source.name, int(now.timestamp())
    if question.job_ids:
        name += ", open runs by id"
    elif question.start and question.end:
        name += f", {question.start:%Y-%m-%d %H:%M} to {question.end:%Y-%m-%d %H:%M} UTC"
    options = ImportOptions(cluster=source.cluster.name, observed_at=str(observed))
    if isinstance(asks, Program):
        options = replace(options, timezone=asks.environment.get("TZ", ""))
    with tempfile.TemporaryFile() as output:
        _call(source, asks, question, output, nothing=collector.nothing)
        if (text := short_text(output)) is not None:
            if collector.nothing and re.search(collector.nothing, text):
                return 0
            if not text.strip():
                raise Failed("The answer was empty.")
        entry = import_collected(
            source, name=name, file=SourceFile(output, modified_at=observed), options=options
        )
    if collector.moot_warnings:
        entry.warnings = [text for text in entry.warnings if not re.search(collector.moot_warnings, text)]
        entry.save(update_fields=["warnings"])
    return entry.records


def _call(
    source: Source, asks: Program | Endpoint, question: Question, output: IO[bytes], *, nothing: str
) -> None:
    question = replace(question, cluster=source.cluster_name, api_version=source.api_version)
    if isinstance(asks, Program):
        programs.run(source=source, program=asks, question=question, output=output)
    else:
        services.fetch(source=source, endpoint=asks, question=question, output=output, nothing=nothing)
