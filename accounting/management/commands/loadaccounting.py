import json
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.db import DatabaseError
from django.template.defaultfilters import pluralize
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from accounting.common.tables import printable
from accounting.imports import explaining, files, operations, queueing
from accounting.imports.files import SourceFile
from accounting.imports.models import Import
from accounting.imports.options import ImportOptions, ImportOptionsForm
from accounting.management.base import Job, Needs, SiteCommand, as_option
from scheduler.limits import Refused
from scheduler.reading.batches import Reject
from scheduler.registry import FORMATS

COUNTS = ("records", "new", "updated", "unchanged", "rejected")
REFUSED, SOME_REJECTED = 1, 3
_FAILED = (Import.Status.REFUSED, Import.Status.INTERRUPTED)


class Command(SiteCommand):
    job = Job.LOAD
    summary = "Load a scheduler's accounting files."
    help = "It exits with 3 if some lines were rejected, and with 1 if a file was refused."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "files", nargs="+", metavar="FILE", help="A file, a folder, or - for standard input."
        )
        parser.add_argument("--cluster", metavar="NAME", help="Overrides the name in the file.")
        parser.add_argument("--format", default="auto", help=f"One of auto, {', '.join(FORMATS)}.")
        parser.add_argument(
            "--timezone",
            metavar="ZONE",
            help="The zone of times without an offset. By default, the cluster's.",
        )
        parser.add_argument("--observed-at", metavar="TIME", help="When the file was made.")
        parser.add_argument("--columns", metavar="JobID,User,…", help="The columns of a dump with no header.")
        parser.add_argument("--strict", action="store_true", help="Refuse a file for one bad line.")
        parser.add_argument(
            "--force",
            action="store_true",
            help="Load runs that another cluster has, or several clusters into one.",
        )
        parser.add_argument("--json", action="store_true", help="Print the counts as JSON.")
        how = parser.add_mutually_exclusive_group()
        how.add_argument("--dry-run", action="store_true", help="Count, and store nothing.")
        how.add_argument("--queue", action="store_true", help="Hand the files to a Celery worker.")

    def handle(self, **given: Any) -> None:
        form = ImportOptionsForm(given)
        if not form.is_valid():
            name, errors = next(iter(form.errors.items()))
            raise CommandError(f"{as_option(name)}: {errors[0]}")
        self._given, self._entries, refused = given, list[Import](), []
        for name in _files(given["files"]):
            try:
                self._load(name, form.options())
            except (Refused, queueing.NotQueued, DatabaseError, OSError) as error:
                cause = f"The database failed: {error}" if isinstance(error, DatabaseError) else error
                self._tell_lines(f"{name}: {cause}")
                refused.append(name)
        totals = {count: sum(getattr(entry, count) for entry in self._entries) for count in COUNTS}
        if given["json"]:
            imports = [self._summary(entry) for entry in self._entries]
            self.stdout.write(json.dumps({**totals, "refused": refused, "imports": imports}))
        if refused or totals["rejected"]:
            sys.exit(REFUSED if refused else SOME_REJECTED)

    def _load(self, name: str, options: ImportOptions) -> None:
        with _open(name) as file:
            entry = operations.new_entry(name="standard input" if name == "-" else name, options=options)
            if self._given["queue"]:
                self._queue(file, entry.file_name, options)
            else:
                self._run(file, entry, label=Path(name).name)

    def _queue(self, file: SourceFile, name: str, options: ImportOptions) -> None:
        entry = queueing.queue_import(
            file=file.as_upload(name), options=options, user=None, modified_at=file.modified_at
        )
        entries = [entry, *entry.other_imports()]
        for each in entries:
            self._report(each, operations.rejects_of(each))
        if errors := [each.error for each in entries if each.status in _FAILED]:
            raise Refused("\n".join(errors))

    def _run(self, file: SourceFile, entry: Import, *, label: str) -> None:
        """Load a file in this process, with a progress bar if there is a terminal."""
        text = TextColumn(printable(label).replace("{", "{{").replace("}", "}}"), markup=False)
        columns = (text, BarColumn(), DownloadColumn(), TimeRemainingColumn())
        with Progress(
            *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ) as bar:
            task = bar.add_task("", total=file.size)

            def report(entry: Import, rejects: list[Reject]) -> None:
                bar.stop()
                self._report(entry, rejects)

            operations.run_import(
                entry=entry,
                file=file,
                dry_run=self._given["dry_run"],
                progress=lambda done: bar.update(task, completed=done),
                report=report,
            )

    def _report(self, entry: Import, rejects: list[Reject]) -> None:
        for reject in rejects:
            self.tell(f"{entry.file_name}:{reject.line}: {reject.reason}")
        for warning in entry.warnings:
            self._tell_lines(f"{entry.file_name}: warning: {warning}")
        if entry.status in _FAILED:
            return
        self._entries.append(entry)
        if self._given["json"]:
            return
        if entry.status == Import.Status.FINISHED:
            counts = ", ".join(f"{getattr(entry, count):,} {count}" for count in COUNTS[1:])
            place = f" for {entry.cluster}" if entry.cluster else ""
            result = f"{entry.records:,} record{pluralize(entry.records)}{place} ({entry.format}): {counts}"
        else:
            result = f"queued as import {entry.pk}"
        note = " (dry run: nothing stored)" if self._given["dry_run"] else ""
        self.say(f"{entry.file_name}: {result}{note}")
        for remark in filter(None, (explaining.creation(entry), explaining.note(entry))):
            self.say(f"{entry.file_name}: {remark}")

    def _summary(self, entry: Import) -> dict[str, object]:
        return {
            "id": None if self._given["dry_run"] else entry.pk,
            "file": entry.file_name,
            "cluster": entry.cluster.name if entry.cluster else None,
            "created_cluster": entry.created_cluster,
            "format": entry.format,
            "status": entry.status,
            "warnings": entry.warnings,
            "note": explaining.note(entry),
        }

    def _tell_lines(self, message: str) -> None:
        self.stderr.write("\n".join(map(printable, message.split("\n"))), style_func=str)


def _files(names: list[str]) -> Iterator[str]:
    """Yield the files to load. A folder's come oldest first, since the later of two loads wins."""
    for name in names:
        folder = Path(name)
        if name == "-" or not folder.is_dir():
            yield name
            continue
        found = [
            path
            for path in folder.rglob("*")
            if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        ]
        if not found:
            raise CommandError(f"{name}: the folder has no files.")
        yield from map(str, sorted(found, key=lambda path: (int(path.stat().st_mtime), path)))


def _open(name: str) -> AbstractContextManager[SourceFile]:
    if name == "-":
        return files.rereadable(sys.stdin.buffer, modified_at=int(time.time()))
    return files.opened(Path(name))
