"""Tells Slurm who is stopped: through the gate's file, and through `sacctmgr` commands, which it records."""

import io
import logging
import shlex
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from accounting.common.locks import passing_lock
from accounting.common.periods import DAY
from accounting.imports.sources import allowed, programs
from accounting.imports.sources.output import Failed, NotAllowed
from accounting.slurm import gate_file, planning, wording
from accounting.slurm.accounts import Accounts, slurm_clusters
from accounting.slurm.models import LimitChange, LimitedGroup, is_in_use
from accounting.slurm.stopping import Gate
from scheduler.collecting import Program, Question
from scheduler.models import Cluster
from scheduler.slurm import limits

logger = logging.getLogger(__name__)


def update_limits(*, cluster: Cluster, now: datetime, apply: bool, run_by: str = "") -> planning.Plan:
    """Plan the commands and, with `apply`, replace the gate's file and run them."""
    # One that is under way may have read the rules before the change for which this one was started.
    with passing_lock(f"limits-{cluster.pk}"):
        failures, slurm, today = [], None, timezone.localdate(now)
        if stale := " ".join(planning.staleness(cluster, now=now)):
            failures.append(f"The limits of {cluster} stay as they are, since the data is stale. {stale}")
        try:
            sacctmgr = _Sacctmgr(cluster)
            slurm = sacctmgr.ask() if sacctmgr.path or (apply and not settings.GATE_DIR) else None
        except (Failed, NotAllowed) as error:
            failures.append(f"{cluster}: {error}")
        listed = slurm.associations if slurm else {}
        named = set(LimitedGroup.objects.values_list("group", flat=True))
        accounts = Accounts(cluster, listed)
        gate = Gate(named | accounts.groups(today, today + DAY), today=today)
        plan = planning.Plan(failures=failures) if failures else planning.plan(cluster, gate, accounts, slurm)
        for group in sorted(gate.groups) if settings.GATE_DIR else ():
            plan.stops += wording.stops(gate.standings(cluster.pk, group), cluster.name)
        if apply and settings.GATE_DIR:
            # A top-up opens the gate even while the data is stale, but the file then goes on ageing.
            body = gate_file.body(cluster, gate, accounts, listed)
            try:
                gate_file.write(cluster, body, fresh_at=None if stale else now)
            except OSError as error:
                plan.failures.append(f"{gate_file.path_of(cluster)} can't be written: {error.strerror}.")
        if not slurm and plan.changes:
            done = "No GrpJobs was set" if apply else "Slurm was not asked for its own limits"
            plan.warnings.append(f"{done}: HPCREPORT_SOURCE_PROGRAMS lacks sacctmgr.")
            plan.changes = [] if apply else plan.changes
        for change in plan.changes:
            change.run_at, change.run_by = now, run_by
            sacctmgr.carry_out(change, apply=apply)
            plan.failures += filter(None, [change.error])
    return plan


def update_all_limits(*, now: datetime) -> None:
    """Update every Slurm cluster, once staff have named a folder, or opted in and allowed `sacctmgr`."""
    if settings.GATE_DIR or (_allowed_path("sacctmgr") and (is_in_use() or LimitChange.objects.exists())):
        for cluster in slurm_clusters():
            plan = update_limits(cluster=cluster, now=now, apply=True, run_by="beat")
            for note in (*plan.failures, *plan.warnings):
                logger.warning(note)


def _allowed_path(name: str, folder: str = "") -> str:
    try:
        return allowed.program(name, folder and folder + name)
    except NotAllowed:
        return ""


class _Sacctmgr:
    def __init__(self, cluster: Cluster) -> None:
        sources = [each for each in cluster.sources.all() if each.kind.startswith(("sacct", "slurm"))]
        name = next((each.cluster_name for each in sources if each.cluster_name), cluster.name)
        self._name = allowed.word(
            name, field="cluster_name", shape=r"(?!(?i:all)$)\w[\w.-]*", example="orion"
        )
        # Take the sacctmgr beside a source's program, since one elsewhere may ask a different Slurm.
        folder = next((f"{each.program.rpartition('/')[0]}/" for each in sources if each.program), "")
        self.path, self._zone = _allowed_path("sacctmgr", folder), cluster.zone.key

    def ask(self) -> planning.Slurm:
        if not (found := limits.associations(self._run(limits.listing(self._name)))):
            raise Failed(f"Slurm has no cluster {self._name}. Enter its name in the cluster's source.")
        defeating, partitions = limits.defeating_qos(self._run(limits.QOS_LISTING)), None
        if defeating and (scontrol := _allowed_path("scontrol", self.path.removesuffix("sacctmgr"))):
            partitions = limits.partition_qos(self._run(limits.partition_listing(self._name), scontrol))
        return planning.Slurm(found, defeating, partitions)

    def carry_out(self, change: LimitChange, *, apply: bool) -> None:
        arguments = limits.change(cluster=self._name, account=change.account, hold=change.action == "hold")
        if change.action != LimitChange.Action.DISOWN:
            change.command = shlex.join(["sacctmgr", *arguments])
        if not apply:
            return
        # The change is recorded first, so that a limit is never set without our knowing.
        change.save()
        try:
            if change.command:
                self._run(arguments)
        except Failed as error:
            change.error = str(error)
        change.succeeded = not change.error
        change.save()

    def _run(self, arguments: list[str], other: str = "") -> str:
        if not self.path:
            raise Failed("To let hpcreport run sacctmgr, add its path to HPCREPORT_SOURCE_PROGRAMS.")
        program, output = (
            Program("sacctmgr", lambda question: arguments, inherits=("SLURM_CONF", "SLURM_CONF_SERVER")),
            io.BytesIO(),
        )
        path = other or self.path
        programs.execute(path=path, program=program, question=Question(), zone=self._zone, output=output)
        return output.getvalue().decode(errors="replace")
