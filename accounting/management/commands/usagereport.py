from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from accounting.management import filter_options
from accounting.usage.filters import UsageFilterSet
from accounting.usage.models import DailyUsage
from accounting.usage.reports.query import TooManyPeriods, usage_report
from accounting.usage.reports.render import FORMATS, render
from accounting.usage.tables import TooManyRows, printable


class Command(BaseCommand):
    help = "Reports usage and utilization: by default of all data, by group and month."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        filter_options.add_options(parser, UsageFilterSet)
        parser.add_argument(
            "--output", metavar="FILE", help="Write to this file. Its suffix can name the format."
        )

    def handle(self, *args: Any, output: str | None, **options: Any) -> None:
        filterset = filter_options.validated(UsageFilterSet, options, DailyUsage.objects.none())
        suffix = Path(output or "").suffix.lower().removeprefix(".")
        format = filterset.form.cleaned_data["format"] or (suffix if suffix in FORMATS else "table")
        if format == "xlsx" and not output:
            raise CommandError("--format xlsx needs --output FILE.")
        try:
            report = usage_report(query=filterset.query(), now=timezone.now())
            content = render(report, format=format)
            if output:
                Path(output).write_bytes(content.encode() if isinstance(content, str) else content)
        except (TooManyPeriods, TooManyRows, OSError) as error:
            raise CommandError(error) from error
        if not output and (report.rows or report.totals or format != "table"):
            self.stdout.write(str(content), ending="")
            self.stdout.flush()
        for hint in report.hints:
            self.stderr.write(printable(hint), self.style.WARNING)
