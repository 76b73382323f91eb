from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounting.billing import exports
from accounting.billing.closing import Draft
from accounting.management import statement_options
from accounting.usage.tables import TooManyRows


class Command(BaseCommand):
    help = "Prints or saves the statements of closed months."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        statement_options.add_options(parser)
        parser.add_argument("--format", choices=exports.FORMATS, help="default: the suffix of PATH, or table")
        parser.add_argument(
            "--output",
            metavar="PATH",
            help="Write to this file. For pdf, a path not ending in .pdf is a folder of one file each.",
        )

    def handle(
        self, *args: Any, period: str, cost_centre: str | None, output: str | None, **options: Any
    ) -> None:
        suffix = Path(output or "").suffix.lower().removeprefix(".")
        format = options["format"] or (suffix if suffix in exports.FORMATS else "table")
        if format in ("xlsx", "pdf") and not output:
            raise CommandError(f"--format {format} needs --output PATH.")
        drafts = exports.drafts_of(statement_options.chosen(period=period, cost_centre=cost_centre))
        try:
            if not output:
                self.stdout.write(exports.export(drafts, format=format, name=period).content.decode())
            elif format == "pdf" and suffix != "pdf":
                self._write_each(drafts, Path(output))
            else:
                Path(output).write_bytes(exports.export(drafts, format=format, name=period).content)
        except (TooManyRows, OSError) as error:
            raise CommandError(error) from error

    def _write_each(self, drafts: list[Draft], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for draft in drafts:
            pdf = exports.export_one(draft, format="pdf")
            (folder / pdf.file_name).write_bytes(pdf.content)
            self.stdout.write(str(folder / pdf.file_name))
