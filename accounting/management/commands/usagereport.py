from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from accounting.billing.costing import priced_report
from accounting.common.tables import TooManyRows
from accounting.management import filter_options
from accounting.management.output import chosen_format, warn, write
from accounting.usage.filters import UsageFilterSet
from accounting.usage.models import DailyUsage
from accounting.usage.reports.query import TooManyPeriods
from accounting.usage.reports.render import FORMATS, render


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
        format = chosen_format(filterset.form.cleaned_data["format"], output=output, formats=FORMATS)
        try:
            report = priced_report(query=filterset.query(), now=timezone.now())
            if output or report.rows or report.totals or format != "table":
                write(self, render(report, format=format), output=output)
        except (TooManyPeriods, TooManyRows) as error:
            raise CommandError(error) from error
        warn(self, report.hints)
