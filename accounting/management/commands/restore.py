from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from accounting.imports.sources.models import sources_with_lost_tokens
from accounting.management.base import Job, Needs, SiteCommand
from accounting.operating.backups import BadBackup, restore


class Command(SiteCommand):
    job = Job.OPERATE
    summary = "Fill an empty database from a backup."
    needs = Needs.NOTHING

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        try:
            self.stdout.write(f"Restored {restore(path=file):,} rows.")
        except (BadBackup, OSError) as error:
            raise CommandError(error) from error
        if names := [source.name for source in sources_with_lost_tokens()]:
            self.tell(
                f"The tokens of these sources were encrypted with another secret key: {', '.join(names)}. "
                "Enter them again in the admin, or set HPCREPORT_SECRET_KEY to the old key."
            )
