from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from accounting.common.tables import printable
from accounting.management.output import warn
from accounting.management.rule_changes import login
from accounting.slurm import limits
from accounting.slurm.models import LimitedGroup
from accounting.usage.known_names import KnownNames


class Command(BaseCommand):
    help = "Prints the sacctmgr commands that hold back groups without units, and release the others."
    requires_system_checks = []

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

    def handle(self, *args: Any, cluster: str | None, apply: bool, **options: Any) -> None:
        clusters = [each for each in limits.slurm_clusters() if cluster in (None, each.name)]
        if cluster and not clusters:
            raise CommandError(printable(f"--cluster: There is no Slurm cluster named {cluster!r}."))
        for group in options["opt_in"]:
            LimitedGroup.objects.get_or_create(group=group)
            warn(self, KnownNames().check_group(group))
        LimitedGroup.objects.filter(group__in=options["opt_out"]).delete()
        if not LimitedGroup.objects.exists():
            warn(self, ["No group is opted in. Add one with --opt-in GROUP."])
        failures = []
        for each in clusters:
            try:
                plan = limits.update_limits(cluster=each, now=timezone.now(), apply=apply, run_by=login())
            except limits.CannotLimit as error:
                failures.append(str(error))
                continue
            for command in filter(None, (change.command for change in plan.changes)):
                self.stdout.write(command)
            warn(self, plan.warnings)
            failures += [change.error for change in plan.changes if change.error]
        if failures:
            raise CommandError("\n".join(map(printable, failures)))
