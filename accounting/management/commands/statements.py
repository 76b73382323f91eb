from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from accounting.billing import exports
from accounting.billing.closing.issuing import Draft
from accounting.common.tables import TooManyRows
from accounting.management.base import Job, SiteCommand, chosen_format, failing_on
from accounting.management.options import add_statement_options, chosen_statements


class Command(SiteCommand):
    job = Job.BILL
    summary = "Print or save the statements of closed months."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_statement_options(parser)
        parser.add_argument(
            "--format",
            choices=exports.FORMATS,
            help="By default, the suffix of PATH, or else table. To post, use postjournal.",
        )
        parser.add_argument(
            "--detail",
            "--by-user",
            action="store_true",
            help="For journal, post each usage month apart. For pdf, add each group's usage by user.",
        )
        parser.add_argument(
            "--output",
            metavar="PATH",
            help="Write to this file. For pdf, a path not ending in .pdf is a folder of one file each.",
        )

    def handle(self, *, period: str, cost_centre: str | None, output: str | None, **options: Any) -> None:
        format = chosen_format(options["format"], output=output, formats=exports.FORMATS)
        with failing_on(ValueError, option="--detail"):
            format = exports.detailed(format) if options["detail"] else format
        drafts = exports.drafts_of(chosen_statements(period=period, cost_centre=cost_centre))
        with failing_on(TooManyRows, OSError):
            if format.startswith("pdf") and output and not output.lower().endswith(".pdf"):
                self._write_each(drafts, format, Path(output))
            else:
                self.write(exports.export(drafts, format=format, name=period).content, output=output)

    def _write_each(self, drafts: list[Draft], format: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for pdf in exports.export_each(drafts, format=format):
            (folder / pdf.file_name).write_bytes(pdf.content)
            self.stdout.write(str(folder / pdf.file_name))
