from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.management.base import Job, SiteCommand, failure
from accounting.management.rule_changes import login
from accounting.slurm import limits
from accounting.slurm.models import LimitedGroup
from accounting.usage.groups.known_names import KnownNames


class Command(SiteCommand):
    job = Job.SCHEDULE
    summary = "Hold back, in Slurm, the groups whose units have run out."
    help = "Without --apply it only prints the sacctmgr commands, also those that release a group."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--cluster", help="By default, each Slurm cluster.")
        parser.add_argument("--apply", action="store_true", help="Run and record them.")
        for name, verb in (("in", "Start"), ("out", "Stop")):
            parser.add_argument(
                f"--opt-{name}",
                action="append",
                default=[],
                metavar="GROUP",
                help=f"{verb} limiting this group.",
            )

    def handle(self, *, cluster: str | None, apply: bool, **options: Any) -> None:
        clusters = [each for each in limits.slurm_clusters() if cluster in (None, each.name)]
        if cluster and not clusters:
            raise failure(f"--cluster: There is no Slurm cluster named {cluster!r}.")
        for group in options["opt_in"]:
            LimitedGroup.objects.get_or_create(group=group)
            self.warn(KnownNames().check_group(group))
        LimitedGroup.objects.filter(group__in=options["opt_out"]).delete()
        if not LimitedGroup.objects.exists():
            self.warn(["No group is opted in. Add one with --opt-in GROUP."])
        failures = []
        for each in clusters:
            try:
                plan = limits.update_limits(cluster=each, now=timezone.now(), apply=apply, run_by=login())
            except limits.CannotLimit as error:
                failures.append(str(error))
                continue
            for command in filter(None, (change.command for change in plan.changes)):
                self.stdout.write(command)
            self.warn(plan.warnings)
            failures += [change.error for change in plan.changes if change.error]
        if failures:
            raise failure(*failures)
