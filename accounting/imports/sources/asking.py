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
from accounting.imports.sources.output import Failed, NotAllowed, NotFound, short_text
from scheduler.collecting import Collector, Endpoint, Lookup, Program, Question


class Asker:
    """The questions of one run of a source."""

    def __init__(self, source: Source, collector: Collector) -> None:
        self.source, self.collector = source, collector
        self._is_checked = False
        self.doubt = ""  # why the cluster's name could not be checked

    def ask(self, question: Question, now: datetime) -> None:
        """Load the answer to a question. If the run's first answer is empty, check the cluster's name."""
        versions = self.collector.versions
        if versions and not self.source.api_version:
            self._choose_version(versions)
        try:
            records = self._load_answer(question, now)
        except NotFound:
            # Each release of Slurm drops its oldest version of the API.
            if not (versions and self._choose_version(versions)):
                raise
            records = self._load_answer(question, now)
        if not (records or self._is_checked):
            self._check_cluster()
        self._is_checked = True

    def _choose_version(self, versions: Lookup) -> bool:
        """Take the server's newest version if the source has none on offer, and return whether it changed."""
        if not (offered := self._look_up(versions)):
            raise Failed(f"{self.source.url} offers no version of the API that this kind of source needs.")
        if self.source.api_version in offered:
            return False
        self.source.record(api_version=offered[-1])
        return True

    def _check_cluster(self) -> None:
        name, lookup = self.source.cluster_name, self.collector.clusters
        if not (name and lookup):
            return
        try:
            known = self._look_up(lookup)
        except NotAllowed:
            assert isinstance(lookup.asks, Program)
            self.doubt = f"Check the name, or allow the {lookup.asks.name} in the same folder to check it."
            return
        # Programs fold the name's case, and newer services don't.
        if not (name in known or (isinstance(lookup.asks, Program) and name.lower() in known)):
            raise Failed(f"The scheduler has no cluster {name}. It has: {', '.join(known) or 'none'}.")

    def _look_up(self, lookup: Lookup) -> list[str]:
        with tempfile.TemporaryFile() as output:
            self._call(lookup.asks, Question(), output, nothing="")
            output.seek(0)
            return lookup.names(output.read())

    def _load_answer(self, question: Question, now: datetime) -> int:
        source, collector = self.source, self.collector
        asks, name, observed = collector.asks, source.name, int(now.timestamp())
        if question.job_ids:
            name += ", open runs by id"
        elif question.start and question.end:
            name += f", {question.start:%Y-%m-%d %H:%M} to {question.end:%Y-%m-%d %H:%M} UTC"
        zone = asks.environment.get("TZ", "") if isinstance(asks, Program) else ""
        options = ImportOptions(cluster=source.own_cluster.name, timezone=zone, observed_at=str(observed))
        question = replace(question, keep_environment=source.own_cluster.settings.keep_environment)
        with tempfile.TemporaryFile() as output:
            self._call(asks, question, output, nothing=collector.nothing)
            if (text := short_text(output)) is not None:
                if collector.nothing and re.search(collector.nothing, text):
                    return 0
                if not text.strip():
                    raise Failed("The answer was empty.")
            file = SourceFile(output, modified_at=observed)
            entry = import_collected(source, name=name, file=file, options=options)
        if collector.moot_warnings:
            entry.warnings = [text for text in entry.warnings if not re.search(collector.moot_warnings, text)]
            entry.save(update_fields=["warnings"])
        return entry.records

    def _call(self, asks: Program | Endpoint, question: Question, output: IO[bytes], *, nothing: str) -> None:
        source = self.source
        question = replace(question, cluster=source.cluster_name, api_version=source.api_version)
        if isinstance(asks, Program):
            programs.run(source=source, program=asks, question=question, output=output)
        else:
            services.fetch(source=source, endpoint=asks, question=question, output=output, nothing=nothing)
