from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounting.operating.backups import back_up


class Command(BaseCommand):
    help = "Writes the whole database to one file, which `restore` reads on SQLite or MySQL."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            self.stdout.write(f"Wrote {back_up(path=file):,} rows to {file}.")
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
