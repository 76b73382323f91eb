from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils import timezone

from accounting.billing.changes import applying
from accounting.billing.changes.applying import deleting, saving
from accounting.management import rule_changes
from accounting.management.base import Job, SiteCommand, failure
from accounting.slurm import gate_file, limits
from accounting.slurm.accounts import slurm_clusters
from accounting.slurm.models import BilledGroup, LimitedGroup, SlurmGate, is_in_use, opted_in
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.groups.renames import Renames
from scheduler.models import Cluster

_GROUP_OPTIONS = {
    "--opt-in": "Start limiting this group.",
    "--opt-out": "Stop limiting this group.",
    "--billed-afterwards": "Let only a limit stop this group.",
    "--not-billed-afterwards": "Take that back.",
}


class Command(SiteCommand):
    job = Job.SCHEDULE
    summary = "Stop, in Slurm, the groups that have nothing left."
    help = "Without --apply it only prints the sacctmgr commands, also those that release a group."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--cluster", help="By default, each Slurm cluster.")
        add("--apply", action="store_true", help="Run and record them, and replace the gate's file.")
        for option, text in _GROUP_OPTIONS.items():
            add(option, action="append", default=[], metavar="GROUP", help=text)
        add("--all-groups", action=BooleanOptionalAction, help="Opt in every group, new ones too.")
        add(
            "--check-time",
            action=BooleanOptionalAction,
            dest="checks_time",
            help="Also refuse a job whose requested time would pass what is left.",
        )
        add("--ask-at", metavar="ADDRESS", help="Where a refusal tells users to ask for more.")
        add("--lua", metavar="FILE", help="Write the cluster's job_submit.lua there.")

    def handle(self, *, cluster: str | None, apply: bool, lua: str | None, **options: Any) -> None:
        clusters = [each for each in slurm_clusters() if cluster in (None, each.name)]
        if cluster and not clusters:
            raise failure(f"--cluster: There is no Slurm cluster named {cluster!r}.")
        self._change_rules(options)
        if lua:
            self._write_script(clusters, lua)
        if lua and not apply:
            return
        if not is_in_use():
            self.warn(["No group is opted in. Add one with --opt-in GROUP, or all with --all-groups."])
        failures = []
        for each in clusters:
            plan = limits.update_limits(
                cluster=each, now=timezone.now(), apply=apply, run_by=rule_changes.login()
            )
            for command in filter(None, (change.command for change in plan.changes)):
                self.stdout.write(command)
            for sentence in plan.stops if options["opt_in"] or not apply else ():
                self.say(sentence)
            self.warn(plan.warnings)
            failures += plan.failures
        if failures:
            raise failure(*failures)

    def _change_rules(self, options: dict[str, Any]) -> None:
        # The plan that follows says what is stopped.
        self._mark(LimitedGroup, options["opt_in"], options["opt_out"], option="--opt-in")
        self.warn(text for group in options["opt_in"] for text in KnownNames().check_group(group))
        choices = {name: options[name] for name in ("all_groups", "checks_time", "ask_at")}
        gate = SlurmGate.current()
        if changed := {name: new for name, new in choices.items() if new not in (None, getattr(gate, name))}:
            vars(gate).update(changed)
            with rule_changes.naming_options():
                rule_changes.apply(self, saving(gate))
        billed = options["billed_afterwards"], options["not_billed_afterwards"]
        self.warn(self._mark(BilledGroup, *billed, option="--billed-afterwards"))
        still = sorted(opted_in(options["opt_out"]))
        self.warn(f"{group} is still opted in, as all groups are." for group in still)

    def _mark(self, model: Any, added: list[str], removed: list[str], *, option: str) -> list[str]:
        """Add and delete the rows of some groups, and return the warnings about the new ones."""
        renames, warnings = Renames(), []
        for group in added:
            if not model.objects.filter(group=renames.today(group)).exists():
                with rule_changes.naming_options(group=option):
                    warnings += applying.apply(saving(model(group=group)), follow_up=False).warnings
        for group in removed:
            if not (rows := model.objects.filter(group=renames.today(group))):
                self.warn([f"{group} is not among the {model._meta.verbose_name_plural}."])
            rule_changes.apply(self, deleting(rows))
        return warnings

    def _write_script(self, clusters: list[Cluster], path: str) -> None:
        if not settings.GATE_DIR:
            raise failure("--lua: Set HPCREPORT_GATE_DIR to the folder from which the script is to read.")
        if len(clusters) != 1:
            raise failure("--lua: Each Slurm cluster has its own script. Name one with --cluster.")
        script = gate_file.script(clusters[0])
        if Path(path).is_file() and not Path(path).read_bytes().startswith(script.encode()[:24]):
            raise failure(f"--lua: {path} is another script. Give a new name, and call that from yours.")
        self.write(script, output=path)
