from argparse import ArgumentParser
from typing import Any

from django.db import DatabaseError

from accounting.imports.operations import new_entry
from accounting.imports.options import StorageOptionsForm
from accounting.imports.storage import arrivals, operations
from accounting.management.base import failure
from accounting.management.loading import LoadingCommand, named_files, open_named, shown_name
from accounting.storage.models import Rows
from scheduler.limits import Refused


class Command(LoadingCommand):
    summary = "Load quota reports, or tables of storage."

    def add_arguments(self, parser: ArgumentParser) -> None:
        helps = {name: str(field.help_text) for name, field in StorageOptionsForm.base_fields.items()}
        parser.add_argument(
            "files", nargs="+", metavar="FILE", help="A file, a folder, or - for standard input."
        )
        parser.add_argument("--filesystem", metavar="NAME", help=helps["filesystem"])
        parser.add_argument(
            "--observed-at",
            metavar="TIME",
            help="When it was made, if it doesn't say. By default, when the file last changed.",
        )
        parser.add_argument("--rows", choices=Rows.values, help=helps["rows"])
        parser.add_argument("--partial", action="store_true", help=helps["partial"])
        parser.add_argument("--force", action="store_true", help=helps["force"])
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")
        parser.add_argument("--dry-run", action="store_true", help="Count, and store nothing.")

    def handle(self, **given: Any) -> None:
        self.begin(form := StorageOptionsForm(given), given)
        found = []
        for name in named_files(given["files"]):
            try:
                with open_named(name) as file:
                    entry = new_entry(name=shown_name(name), options=form.options())
                    found.append((name, arrivals.read(entry=entry, file=file)))
            except (Refused, OSError) as error:
                self.refuse(name, error)
        try:
            operations.load([arrival for _, arrival in found], dry_run=given["dry_run"])
        except DatabaseError as error:
            raise failure(f"The database failed: {error}", "Run this again: nothing counts twice.") from error
        for name, arrival in found:
            self.report(arrival.entry, arrival.rejects)
            if arrival.refusal:
                self.refuse(name, arrival.refusal)
        self.end()
