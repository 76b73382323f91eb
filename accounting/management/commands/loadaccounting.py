import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.db import DatabaseError
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from accounting.common.tables import printable
from accounting.imports import operations, queueing
from accounting.imports.files import SourceFile
from accounting.imports.models import Import
from accounting.imports.options import ImportOptions, ImportOptionsForm
from accounting.imports.together import folders
from accounting.management.loading import FAILED, LoadingCommand, named_files, open_named, shown_name
from scheduler.limits import Refused
from scheduler.reading.batches import Reject
from scheduler.registry import FORMATS


class Command(LoadingCommand):
    summary = "Load a scheduler's accounting files."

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
        self.begin(form := ImportOptionsForm(given), given)
        options, names = form.options(), list[str]()
        try:
            names.extend(named_files(given["files"]))
        finally:
            # What was named before an empty folder is still loaded.
            if given["queue"] or given["dry_run"]:
                for name in names:
                    self._load(name, options)
            else:
                folders.load_in_turn(names, options, alone=self._load, report=self.report)
        self.end()

    def _load(self, name: str, options: ImportOptions) -> Import:
        entry = operations.new_entry(name=shown_name(name), options=options)
        try:
            with open_named(name) as file:
                if self.given["queue"]:
                    self._queue(file, entry.file_name, options)
                else:
                    self._run(file, entry, label=Path(name).name)
        except (Refused, queueing.NotQueued, DatabaseError, OSError) as error:
            self.refuse(name, error)
        return entry

    def _queue(self, file: SourceFile, name: str, options: ImportOptions) -> None:
        entry = queueing.queue_import(
            file=file.as_upload(name), options=options, user=None, modified_at=file.modified_at
        )
        entries = [entry, *entry.other_imports()]
        for each in entries:
            self.report(each, operations.rejects_of(each))
        if errors := [each.error for each in entries if each.status in FAILED]:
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
                self.report(entry, rejects)

            operations.run_import(
                entry=entry,
                file=file,
                dry_run=self.given["dry_run"],
                progress=lambda done: bar.update(task, completed=done),
                report=report,
            )
