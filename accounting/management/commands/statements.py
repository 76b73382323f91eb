from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing import exports
from accounting.billing.bills import files
from accounting.billing.bills.lines import group_bill
from accounting.billing.bills.tables import BillTables
from accounting.billing.closing.issuing import Draft
from accounting.common.periods import Period
from accounting.common.tables import TooManyRows
from accounting.management.base import Job, SiteCommand, chosen_format, failing_on, failure
from accounting.management.options import add_statement_options, chosen_statements
from accounting.reporting import names
from accounting.usage.groups.known_names import nearest
from accounting.usage.groups.renames import Renames


class Command(SiteCommand):
    job = Job.BILL
    summary = "Print or save the statements of closed months."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_statement_options(parser)
        parser.add_argument(
            "--group",
            help="This group's bill, by user, as its leaders get it. An open month is a draft.",
        )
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
        if options["group"] is not None:
            if cost_centre is not None or format not in files.FORMATS:
                raise failure(
                    f"--group takes no --cost-centre, and only the formats {', '.join(files.FORMATS)}."
                )
            self.write(self._bill(options["group"], period, format).content, output=output)
            return
        with failing_on(ValueError, option="--detail"):
            format = exports.detailed(format) if options["detail"] else format
        drafts = exports.drafts_of(chosen_statements(period=period, cost_centre=cost_centre))
        with failing_on(TooManyRows, OSError):
            if format.startswith("pdf") and output and not output.lower().endswith(".pdf"):
                self._write_each(drafts, format, Path(output))
            else:
                self.write(exports.export(drafts, format=format, name=period).content, output=output)

    def _bill(self, name: str, period: str, format: str) -> exports.Export:
        renames, known, today = Renames(), names.groups(Visibility(None)), timezone.localdate()
        if (group := renames.today(name)) not in known:
            raise failure(f"--group: there is no group {name!r}.{nearest(name, known)}")
        with failing_on(ValueError, option="--period"):
            days = Period.parse(period)
        bill = group_bill(group, days, today=today)
        if not (bill.closed or bill.is_draft):
            raise failure(f"{period} is not closed, so it has no statements. See `hpcreport closeperiod`.")
        return files.export(BillTables(bill, today=today), format=format, period=period)

    def _write_each(self, drafts: list[Draft], format: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for pdf in exports.export_each(drafts, format=format):
            (folder / pdf.file_name).write_bytes(pdf.content)
            self.stdout.write(str(folder / pdf.file_name))
