from argparse import ArgumentParser
from typing import Any

from accounting.billing.changes.waiving import Waiving
from accounting.management import rule_changes
from accounting.management.base import Job, SiteCommand, failing_on, failure
from accounting.management.options import add_filters, chosen_filters
from accounting.usage.filters import RunFilterSet
from accounting.usage.groups.renames import Renames
from accounting.usage.models import Run
from accounting.usage.runs.queries import run_named


class Command(SiteCommand):
    job = Job.BILL
    summary = "Make one run free, or all that the filters select."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "job", nargs="?", help="One run's job id. --job-id takes all its tasks and attempts."
        )
        parser.add_argument("--reason", required=True, help="Printed with the adjustments that follow.")
        add_filters(parser, RunFilterSet)
        rule_changes.add_dry_run(parser)

    def handle(self, *, job: str | None, reason: str, dry_run: bool, **options: Any) -> None:
        filters = chosen_filters(RunFilterSet, options, Run.objects.all())
        if not reason.strip():
            raise failure("--reason: Give one.")
        if not (job or filters.data):
            raise failure("Give a job id, or at least one filter.")
        with failing_on(ValueError):
            runs = Run.objects.filter(pk=run_named(job, among=filters.qs).pk) if job else filters.qs
            waiving = Waiving.of(runs)
        self.warn(Renames().notes(*options["group"] or ()))
        self.stdout.write(str(waiving))
        rule_changes.apply(self, waiving.change(reason=reason.strip()), dry_run=dry_run)
