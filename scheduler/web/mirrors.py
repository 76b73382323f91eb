"""How each mirror is listed. One entry gives it an admin page and an API list."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from django.db.models import Q

from scheduler.models import Cluster, GEJob, GETask, SlurmJob, SlurmStep
from scheduler.models.mirror import Mirror


@dataclass(frozen=True, kw_only=True)
class MirrorList:
    model: type[Mirror]
    route: str
    columns: Sequence[str]
    numbers: Sequence[str] = ()  # job numbers, each with an index on (cluster, number)
    full_id: str = ""  # matches a printed id; groups other than `number` are named for fields
    names: Sequence[str]  # searched and filtered by exact value
    title: str  # searched by part
    ended: str = ""
    planned_nodes: str = ""  # a folded list of hosts
    states: Mapping[str, Q] = field(default_factory=dict)

    def numbered(self, number: int) -> Q:
        # Naming every cluster lets the database use an index that starts with the cluster.
        clusters = list(Cluster.objects.values_list("pk", flat=True))
        usual, *others = (Q(cluster__in=clusters, **{name: number}) for name in self.numbers)
        # MariaDB answers an OR of two such conditions by reading the whole table, so each is asked alone.
        ids = self.model._default_manager.values_list("pk", flat=True)
        more = [pk for other in others for pk in ids.filter(other).exclude(usual)]
        return Q(pk__in=[*ids.filter(usual), *more]) if more else usual

    def matching(self, term: str) -> Q:
        if self.full_id and (match := re.fullmatch(self.full_id, term)):
            parts = {name: value for name, value in match.groupdict().items() if value}
            return self.numbered(int(parts.pop("number"))) & Q(**parts)
        return Q(**dict.fromkeys(self.names, term), **{f"{self.title}__icontains": term}, _connector=Q.OR)


_NUMBER = "(?P<number>[0-9]{1,18})"


def _grid_engine(model: type[Mirror], route: str, *columns: str) -> MirrorList:
    succeeded = Q(ge_failed=0, ge_exit_status=0)
    return MirrorList(
        model=model,
        route=route,
        columns=["ge_job_name", "ge_owner", "ge_group", *columns, "ge_start_time", "ge_end_time"],
        numbers=["ge_job_number"],
        full_id=_NUMBER + r"(\.(?P<ge_task_number>[0-9]{1,18}))?",
        names=[
            "ge_owner",
            "ge_group",
            "ge_account",
            "ge_project",
            "ge_department",
            "ge_qname",
            "ge_hostname",
        ],
        title="ge_job_name",
        ended="ge_end_time",
        states={"succeeded": succeeded, "failed": ~succeeded},
    )


def _slurm_states(column: str) -> dict[str, Q]:
    names = "PENDING RUNNING COMPLETED FAILED CANCELLED TIMEOUT OUT_OF_MEMORY NODE_FAIL PREEMPTED REQUEUED"
    # A state can carry more words, as in "CANCELLED by 1000".
    return {name: Q(**{f"{column}__startswith": name}) for name in names.split()}


_SLURM_ID = r"(?=(?P<printed_id>[0-9]+[_+][0-9]+)|)" + _NUMBER + r"([_+][0-9]+)?"

MIRROR_LISTS = [
    _grid_engine(GEJob, "ge-jobs", "ge_qname", "ge_slots", "ge_failed", "ge_exit_status"),
    _grid_engine(GETask, "ge-tasks", "ge_hostname", "ge_cpu"),
    MirrorList(
        model=SlurmJob,
        route="slurm-jobs",
        columns=[
            "name",
            "user_name",
            "account",
            "partition",
            "num_cpus",
            "job_state",
            "start_time",
            "end_time",
        ],
        numbers=["job_number", "job_id"],
        full_id=_SLURM_ID,
        names=["user_name", "group_name", "account", "partition", "qos"],
        title="name",
        ended="end_time",
        planned_nodes="sched_nodes",
        states=_slurm_states("job_state"),
    ),
    MirrorList(
        model=SlurmStep,
        route="slurm-steps",
        columns=["name", "state", "num_cpus", "total_cpu", "max_rss", "start_time", "end_time"],
        numbers=["job_number", "job_id"],
        full_id=_SLURM_ID + r"(\.(?P<step_id>\w+))?",
        names=["step_id"],
        title="name",
        ended="end_time",
        states=_slurm_states("state"),
    ),
]
