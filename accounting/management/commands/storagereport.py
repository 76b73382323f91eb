from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.common.tables import TooManyRows
from accounting.management.base import Job, SiteCommand, chosen_format, failing_on
from accounting.management.options import add_filters, chosen_filters
from accounting.reporting.storage.filters import StorageFilterSet
from accounting.reporting.storage.loaded import LoadedStorage
from accounting.reporting.storage.query import UnknownFilesystem, check_filesystems, storage_report
from accounting.reporting.storage.render import render
from accounting.usage.groups.renames import Renames
from accounting.usage.models import DailyUsage
from accounting.usage.reports.query import TooManyPeriods
from accounting.usage.reports.render import FORMATS


class Command(SiteCommand):
    job = Job.REPORT
    summary = "Report the mean and the peak of storage."
    help = "By default it covers all pictures, by group and month."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_filters(parser, StorageFilterSet)
        parser.add_argument(
            "--output", metavar="FILE", help="Write to this file. Its suffix can name the format."
        )

    def handle(self, *, output: str | None, **options: Any) -> None:
        filterset = chosen_filters(StorageFilterSet, options, DailyUsage.objects.none())
        format = chosen_format(filterset.form.cleaned_data["format"], output=output, formats=FORMATS)
        storage, query = LoadedStorage(), filterset.query().following(Renames())
        with failing_on(UnknownFilesystem, option="--filesystem"):
            check_filesystems(storage, query, Visibility(None))
        with failing_on(TooManyPeriods, TooManyRows):
            report = storage_report(storage=storage, query=query, today=timezone.localdate())
            if output or report.rows or format != "table":
                self.write(render(report, format=format), output=output)
        self.warn(report.hints)
