from argparse import ArgumentParser
from typing import Any

from accounting.backfill.filters import BackfillFilterSet
from accounting.backfill.models import Plan
from accounting.backfill.render import render
from accounting.backfill.report import backfill_report
from accounting.management.base import Job, SiteCommand
from accounting.management.options import add_filters, chosen_filters
from accounting.usage.groups.renames import Renames


class Command(SiteCommand):
    job = Job.REPORT
    summary = "Compare backfill's first plan for each job with how it ran."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_filters(parser, BackfillFilterSet)

    def handle(self, **options: Any) -> None:
        filterset = chosen_filters(BackfillFilterSet, options, Plan.objects.none())
        report = backfill_report(query=filterset.query())
        self.write(render(report, format=filterset.form.cleaned_data["format"]))
        self.warn(Renames().notes(*options["group"] or ()))
        if not report.rows:
            self.warn(["No plan matches. Plans come from snapshots of squeue or scontrol."])
