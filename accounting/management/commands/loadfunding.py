import io
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounting.billing.funding_files import BadFunding, load_funding
from accounting.billing.funding_files.sheets import MOST_BYTES
from accounting.management import rule_changes
from accounting.usage.tables import printable


class Command(BaseCommand):
    help = "Loads cost centres and their shares of groups from a CSV or XLSX file: all rows, or none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="Columns: group, cost_centre, share, from [, cluster, email].")
        rule_changes.add_dry_run(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        name = options["file"]
        try:
            # It is loaded twice, and a pipe can be read only once.
            with Path(name).open("rb") as file:
                data = file.read(MOST_BYTES + 1)
        except OSError as error:
            raise CommandError(printable(f"{name}: {error.strerror}.")) from error
        try:
            result = rule_changes.apply(
                self, lambda: load_funding(file=io.BytesIO(data), name=name), dry_run=options["dry_run"]
            )
        except BadFunding as error:
            self.stderr.write("\n".join(map(printable, error.errors)))
            raise CommandError("Nothing was loaded.") from error
        for warning in result.warnings:
            self.stderr.write(printable(warning))
        self.stdout.write(result.summary)
