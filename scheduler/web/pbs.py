"""How PBS's mirror is listed."""

from django.db.models import Q

from scheduler.models.pbs import PBSJob
from scheduler.web.meanings import BYTES, SECONDS, code, each, exit_code, signal, unit
from scheduler.web.mirrors import NUMBER, MirrorList

_RECORDS = {
    **{"Q": "queued", "S": "started", "E": "ended", "R": "requeued", "D": "deleted", "A": "aborted"},
    **{"C": "checkpointed", "T": "restarted", "z": "suspended", "r": "resumed", "s": "pruned at its start"},
    **{"u": "a phase ended as nodes were released", "c": "its next phase began", "e": "its last phase ended"},
}
# The numbers are those of job.h of OpenPBS and pbs_job.h of Torque.
_ENDS = {
    **dict.fromkeys([-1, -2], "its launch failed"),
    -3: "its launch failed, and is tried again",
    **dict.fromkeys([-4, -5, -6], "aborted as its node's daemon restarted"),
    -7: "its restart failed",
    -10: "PBS Pro: an invalid user; Torque: over its memory",
    -11: "PBS Pro: rerun; Torque: over its time limit",
    -12: "PBS Pro: checkpointed; Torque: over its CPU time",
    -13: "PBS Pro: a wrong password",
    **dict.fromkeys([-14, -20], "PBS Pro: rerun after a node failed"),
    -15: "PBS Pro: requeued to restart from a checkpoint",
    **dict.fromkeys([-16, -18], "PBS Pro: requeued by a hook"),
    **dict.fromkeys([-17, -19], "PBS Pro: deleted by a hook"),
    -22: "PBS Pro: a hook failed",
    **dict.fromkeys([-24, -25], "over its cores"),
    **{-26: "over its virtual memory", -27: "over its memory", -28: "over its CPU time"},
    -29: "over its time limit",
}


def _ended(status: int) -> str | None:
    return _ENDS.get(status) if status < 0 else signal(status - 256) if status > 256 else exit_code(status)


MIRRORS = [
    MirrorList(
        model=PBSJob,
        route="pbs-jobs",
        columns=[
            "job_name",
            "user_name",
            "group_name",
            "queue",
            "record_type",
            "event",
            "cores",
            "start_time",
            "end_time",
        ],
        numbers=["job_number"],
        full_id=NUMBER + r"(\[(?P<array_index>[0-9]{1,18})\])?(\.\S+)?",
        names=["user_name", "group_name", "account", "project", "queue"],
        title="job_name",
        ended="end_time",
        meanings={
            "record_type": code("The letter of the record that got furthest.", _RECORDS.get),
            "exit_status": code("The exit code; 256 + n after signal n; below 0, a reason of PBS's.", _ended),
            **each(SECONDS, "req_walltime used_walltime used_cput end_offset"),
            "vnodes_length": unit("characters"),
            **each(BYTES, "req_mem req_pmem used_mem memory"),
        },
        states={"succeeded": Q(exit_status=0), "failed": Q(exit_status__isnull=False) & ~Q(exit_status=0)},
    )
]
