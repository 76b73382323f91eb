from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from accounting.management.base import Job, SiteCommand
from accounting.operating.backups import back_up


class Command(SiteCommand):
    job = Job.OPERATE
    summary = "Write the whole database to one file."
    help = "`restore` reads it on SQLite or MySQL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        try:
            self.stdout.write(f"Wrote {back_up(path=file):,} rows to {file}.")
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
