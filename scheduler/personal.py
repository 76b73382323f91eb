"""The columns of schedulers' records that can tell of a person, for forgetting one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from scheduler import facts
from scheduler.reading import frames
from scheduler.runs import CLOCK_SLACK
from scheduler.slurm.tables import JOBS, STEPS
from scheduler.tables import Kind, Store, all_of


@dataclass(frozen=True)
class Personal:
    """The columns that can tell of a person. Others stay, as a queue or node may bear a login's name."""

    user: str = ""
    uid: str = ""
    gid: str = ""
    # The first is the one that `gid` numbers.
    groups: tuple[str, ...] = ()
    # Free text, on which no count rests.
    typed: tuple[str, ...] = ()
    # Text that must stay, with a pattern for the place in it of a `user` or a `group`.
    slots: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.user, self.uid, self.gid, *self.groups, *self.typed, *self.slots)))


_GRID_ENGINE = Personal(
    user="ge_owner",
    groups=("ge_group", "ge_account", "ge_project", "ge_department"),
    typed=("ge_job_name", "ge_submit_host", "ge_cwd", "ge_submit_cmd"),
    slots={
        "ge_category": r"(?<=-u )(?P<user>\S+)|(?<=-[UP] )(?P<group>\S+)",
        "ge_qdel_info": r"^(?P<user>[^@\s]+)",
    },
)
# By the name of a batch's frame.
PERSONAL = {
    "SlurmJob": Personal(
        user="user_name",
        uid="user_id",
        gid="group_id",
        groups=("group_name", "account", "wckey"),
        typed=(
            *("name", "comment", "admin_comment", "alloc_node", "work_dir", "command", "submit_line"),
            *("std_in", "std_out", "std_err"),
        ),
        # Slurm names a reservation after its first user, unless it is given a name.
        slots={"resv_name": r"^(?P<user>.+)(?=_\d+$)"},
    ),
    "SlurmStep": Personal(typed=("name",)),
    "GEJob": _GRID_ENGINE,
    "GETask": _GRID_ENGINE,
    "PBSJob": Personal(
        user="user_name",
        groups=("group_name", "account", "project"),
        typed=("job_name", "stated_reason"),
        slots={"stated_by": r"(?P<user>.+)"},
    ),
    "LSFJob": Personal(
        user="user_name",
        groups=("project_name",),
        typed=("job_name", "cwd", "charged_saap"),
        slots={"rsv_id": r"^(?P<user>[^#]+)(?=#)"},
    ),
    "LLJob": Personal(
        user="owner", uid="uid", gid="gid", groups=("groupname",), typed=("job_name", "submit_host")
    ),
    "LLStep": Personal(
        user="owner",
        groups=("groupname", "group_name", "account_no"),
        typed=(
            *("job_name", "step_name", "dependency", "comment", "cmd", "args", "env", "stdin", "stdout"),
            *("stderr", "iwd", "shell", "notify_user", "tracker", "tracker_arg", "ckpt_dir", "ckpt_file"),
        ),
    ),
    facts.QUEUE: Personal(user="user", groups=("unix_group", "account")),
    facts.ACCOUNTS: Personal(groups=("name", "parent")),
    facts.NODES: Personal(typed=("reason",)),
    facts.OUTAGES: Personal(typed=("reason",)),
}
# Slurm's steps name no user, and nor do the jobs of a dump without that column. These columns find the job.
JOB_LINKS = {
    JOBS.model: ("job_id", "printed_id", "submit_time", "end_time"),
    STEPS.model: ("job_id", "printed_id", "start_time"),
}
_JOB = all_of(Kind.NAME, "printed_id cluster user_name")
_JOB |= all_of(Kind.INTEGER, "job_id job_number submit_time start_time end_time")


def as_jobs(rows: pl.DataFrame) -> pl.DataFrame:
    """Give rows of `JOB_LINKS` the columns that `users_by_job` compares."""
    return frames.complete(rows, _JOB).select(*_JOB)


def stored_jobs(rows: pl.DataFrame, store: Store) -> pl.DataFrame:
    """Return the stored jobs that these rows may belong to."""
    return as_jobs(JOBS.related(store, as_jobs(rows), only=("id", "user_name", *JOB_LINKS[JOBS.model])))


def users_by_job(rows: pl.DataFrame, jobs: pl.DataFrame) -> pl.Series:
    """Return the user of each row's job, if it is among `jobs`. Ids are reused, so times must fit too."""
    rows = as_jobs(rows).with_row_index()
    moment = pl.coalesce("submit_time", "start_time")
    fits = (
        (moment >= pl.col("submit_time_job") - CLOCK_SLACK).fill_null(True),
        (moment <= pl.col("end_time_job") + CLOCK_SLACK).fill_null(True),
        (pl.col("cluster") == pl.col("cluster_job")).fill_null(True),
    )
    found = pl.concat(
        rows.join(jobs, on=name, suffix="_job").filter(fits).select("index", "user_name_job")
        for name in ("job_id", "printed_id")
    )
    return rows.join(found.unique("index"), on="index", how="left", maintain_order="left")["user_name_job"]
