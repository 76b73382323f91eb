from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError
from django.db.models import QuerySet
from django.utils import timezone

from accounting.billing.closing.obstacles import unended_runs
from accounting.common.tables import Column, Table, as_text
from accounting.management import rule_changes
from accounting.management.base import Job, SiteCommand, failing_on, failure
from accounting.operating.stated_ends import ENDABLE, EndForm, latest_end
from accounting.usage.models import Run
from accounting.usage.runs.queries import job_condition
from scheduler.limits import Refused


class Command(SiteCommand):
    job = Job.LOAD
    summary = "State when a PBS attempt ended, where its log doesn't say."
    help = "With no job, list the attempts that need it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("job", nargs="?", help="Its job id.")
        parser.add_argument("--run", type=int, help="The run's number in the list, if the job has several.")
        parser.add_argument("--at", help=str(EndForm.base_fields["ended_at"].help_text))
        parser.add_argument("--reason", help=str(EndForm.base_fields["reason"].help_text))
        rule_changes.add_dry_run(parser)

    def handle(self, *, job: str | None, run: int | None, dry_run: bool, **options: Any) -> None:
        if not (job or run or options["at"]):
            self.stdout.write(_listed(unended_runs()))
            return
        form = EndForm({"ended_at": options["at"], "reason": options["reason"]}, run=_chosen(job, run))
        if not form.is_valid():
            problems = (f"--{name.replace('ended_', '')}: {texts[0]}" for name, texts in form.errors.items())
            raise failure(*problems)
        with failing_on(Refused):
            entry = form.save(login=rule_changes.login(), dry_run=dry_run)
        done = f"Ended {form.run}. To take that back, withdraw import {entry.pk}."
        self.say("Dry run: nothing was stored." if dry_run else done)


def _chosen(job: str | None, number: int | None) -> Run:
    """Return the one attempt without an end that the arguments name."""
    if not (job or number):
        raise CommandError("Give a job id.")
    with failing_on(ValueError):
        runs = Run.objects.filter(ENDABLE, job_condition(job)) if job else Run.objects.filter(ENDABLE)
    runs = runs.filter(pk=number) if number else runs
    if not runs:
        raise CommandError("No PBS attempt of that job lacks its end.")
    if len(runs) > 1:
        raise CommandError(f"Several attempts fit. Choose one with --run.\n{_listed(runs)}")
    return runs[0]


def _listed(runs: QuerySet[Run]) -> str:
    headings = {"run": "Run", "job": "Job", "start": "Started", "latest": "Ended at the latest"}
    rows = [
        {"run": str(run.pk), "job": str(run)}
        | {
            name: f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S}"
            for name, moment in (("start", run.started_at), ("latest", latest_end(run)))
        }
        for run in runs.prefetch_related("cluster")
    ]
    return as_text(Table("Attempts with no end", [Column(*each) for each in headings.items()], rows))
