from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.billing.costing import priced_report
from accounting.common.tables import TooManyRows
from accounting.management.base import Job, SiteCommand, chosen_format, failing_on
from accounting.management.options import add_filters, chosen_filters
from accounting.usage.filters import UsageFilterSet
from accounting.usage.groups.renames import Renames
from accounting.usage.models import DailyUsage
from accounting.usage.reports.query import TooManyPeriods
from accounting.usage.reports.render import FORMATS, render


class Command(SiteCommand):
    job = Job.REPORT
    summary = "Report usage and utilization."
    help = "By default it covers all data, by group and month."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_filters(parser, UsageFilterSet)
        parser.add_argument(
            "--output", metavar="FILE", help="Write to this file. Its suffix can name the format."
        )

    def handle(self, *, output: str | None, **options: Any) -> None:
        filterset = chosen_filters(UsageFilterSet, options, DailyUsage.objects.none())
        format = chosen_format(filterset.form.cleaned_data["format"], output=output, formats=FORMATS)
        with failing_on(TooManyPeriods, TooManyRows):
            report = priced_report(query=filterset.query().following(Renames()), now=timezone.now())
            if output or report.rows or report.totals or format != "table":
                self.write(render(report, format=format), output=output)
        self.warn(report.hints)
