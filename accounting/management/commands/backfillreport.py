from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from accounting.backfill.filters import BackfillFilterSet
from accounting.backfill.models import Plan
from accounting.backfill.render import render
from accounting.backfill.report import backfill_report
from accounting.management import filter_options


class Command(BaseCommand):
    help = "Compares backfill's first plan for each job with where and when it ran."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        filter_options.add_options(parser, BackfillFilterSet)

    def handle(self, *args: Any, **options: Any) -> None:
        filterset = filter_options.validated(BackfillFilterSet, options, Plan.objects.none())
        report = backfill_report(query=filterset.query())
        self.stdout.write(render(report, format=filterset.form.cleaned_data["format"]), ending="")
        if not report.rows:
            self.stderr.write(
                "No plan matches. Plans come from snapshots of squeue or scontrol.", self.style.WARNING
            )
