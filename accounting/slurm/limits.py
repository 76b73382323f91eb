"""Holds back and releases Slurm accounts through `sacctmgr`, and records each command."""

import io
import logging
import shlex
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounting.common.locks import try_lock
from accounting.imports.sources import allowed, programs
from accounting.imports.sources.output import Failed, NotAllowed
from accounting.slurm import planning
from accounting.slurm.models import LimitChange, LimitedGroup
from accounting.usage.groups.known_names import KnownNames
from scheduler.collecting import Program, Question
from scheduler.models import Cluster, SlurmJob
from scheduler.slurm import limits

logger = logging.getLogger(__name__)


class CannotLimit(Exception):
    pass


def slurm_clusters() -> QuerySet[Cluster]:
    has_jobs = Exists(SlurmJob.objects.filter(cluster=OuterRef("pk")))
    return Cluster.objects.filter(
        has_jobs | Q(sources__kind__in=["sacct", "slurmrestd-accounting"])
    ).distinct()


def update_limits(*, cluster: Cluster, now: datetime, apply: bool, run_by: str = "") -> planning.Plan:
    """Plan the commands and, with `apply`, run them. Raises `CannotLimit`."""
    if reasons := list(planning.staleness(cluster, now=now)):
        raise CannotLimit(
            f"The limits of {cluster} stay as they are, since the data is stale. {' '.join(reasons)}"
        )
    with try_lock(f"limits-{cluster.pk}") as is_sole:
        if not is_sole:
            raise CannotLimit(f"Another process is setting the limits of {cluster}.")
        try:
            sacctmgr = _Sacctmgr(cluster)
            actual = sacctmgr.associations() if apply or sacctmgr.path else None
        except (Failed, NotAllowed) as error:
            raise CannotLimit(f"{cluster}: {error}") from error
        plan = planning.plan(cluster, today=timezone.localdate(now), actual=actual)
        if actual is None and plan.changes:
            plan.warnings.append(
                "Slurm was not asked for its own limits: HPCREPORT_SOURCE_PROGRAMS lacks sacctmgr."
            )
        for change in plan.changes:
            change.run_at, change.run_by = now, run_by
            sacctmgr.carry_out(change, apply=apply)
    return plan


def update_all_limits(*, now: datetime) -> None:
    """Update every Slurm cluster, once staff have both opted a group in and allowed `sacctmgr`."""
    if _allowed_path() and (LimitedGroup.objects.exists() or LimitChange.objects.exists()):
        for cluster in slurm_clusters():
            try:
                notes = update_limits(cluster=cluster, now=now, apply=True, run_by="beat").warnings
            except CannotLimit as error:
                notes = [str(error)]
            for note in notes:
                logger.warning(note)


def _allowed_path(chosen: str = "") -> str:
    try:
        return allowed.program("sacctmgr", chosen)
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
        beside = next((f"{each.program.rpartition('/')[0]}/sacctmgr" for each in sources if each.program), "")
        self.path, self._zone = _allowed_path(beside), cluster.zone.key

    def associations(self) -> dict[str, limits.Association]:
        if not (found := limits.associations(self._run(limits.listing(self._name)))):
            raise Failed(f"Slurm has no cluster {self._name}. Enter its name in the cluster's source.")
        return found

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

    def _run(self, arguments: list[str]) -> str:
        if not self.path:
            raise Failed("To let hpcreport run sacctmgr, add its path to HPCREPORT_SOURCE_PROGRAMS.")
        program, output = (
            Program("sacctmgr", lambda question: arguments, inherits=("SLURM_CONF", "SLURM_CONF_SERVER")),
            io.BytesIO(),
        )
        programs.execute(path=self.path, program=program, question=Question(), zone=self._zone, output=output)
        return output.getvalue().decode(errors="replace")


def holding_warnings(row: LimitedGroup, known: KnownNames) -> list[str]:
    """Warn of each cluster on which a group that is opted in will be held back at once."""
    return [
        f"{row.group} has no units left on {cluster}, so its new jobs there will be held back."
        for cluster in slurm_clusters()
        if row.group in planning.stopped_groups(cluster, today=timezone.localdate())
    ]
