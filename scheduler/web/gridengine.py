"""How Grid Engine's mirrors are listed."""

from django.db.models import Q

from scheduler.models import GEJob, GETask
from scheduler.models.mirror import Mirror
from scheduler.web.meanings import BYTES, KIB, SECONDS, code, each, exit_code, unit
from scheduler.web.mirrors import NUMBER, MirrorList

# The numbers are those of execution_states.h.
_FAILED = {
    0: "no fault of Grid Engine's",
    **dict.fromkeys([*range(1, 12), 29, *range(31, 37), 38], "setting it up failed"),
    8: "the prolog failed",
    10: "starting the parallel environment failed",
    **dict.fromkeys(range(12, 17), "it ran, and cleaning up failed"),
    13: "stopping the parallel environment failed",
    15: "the epilog failed",
    17: "killed by a signal",
    **dict.fromkeys(range(18, 21), "the shepherd ended abnormally"),
    21: "its host did not know the job",
    22: "its host lost the job",
    23: "its processes could not be found",
    24: "migrated",
    25: "rescheduled",
    26: "an input or output file could not be opened",
    27: "its shell was not found",
    28: "its working directory could not be entered",
    30: "the job reported an error with exit code 100",
    37: "the qmaster killed it at a limit",
    100: "killed after it had started, by qdel, a limit or a crash",
}
_MEANINGS = {
    "ge_failed": code("Where Grid Engine saw a fault; 0 for none.", _FAILED.get),
    "ge_exit_status": code("The script's exit code; 128 + n after signal n.", exit_code),
    **each(SECONDS, "ge_ru_wallclock ge_ru_utime ge_ru_stime ge_cpu ge_iow ge_wallclock"),
    **each(BYTES, "ge_maxvmem ge_maxrss ge_maxpss"),
    "ge_ru_maxrss": KIB,
    **each(unit("KiB × clock ticks"), "ge_ru_ixrss ge_ru_ismrss ge_ru_idrss ge_ru_isrss"),
    **each(unit("page faults"), "ge_ru_minflt ge_ru_majflt"),
    **each(unit("blocks"), "ge_ru_inblock ge_ru_oublock"),
    **each(unit("messages"), "ge_ru_msgsnd ge_ru_msgrcv"),
    **each(unit("context switches"), "ge_ru_nvcsw ge_ru_nivcsw"),
    "ge_ru_nswap": unit("swaps"),
    "ge_ru_nsignals": unit("signals"),
    "ge_ioops": unit("operations"),
    "ge_mem": unit("GB-seconds"),
    "ge_io": unit("GB"),
}


def _listed(model: type[Mirror], route: str, *columns: str) -> MirrorList:
    succeeded = Q(ge_failed=0, ge_exit_status=0)
    return MirrorList(
        model=model,
        route=route,
        columns=["ge_job_name", "ge_owner", "ge_group", *columns, "ge_start_time", "ge_end_time"],
        numbers=["ge_job_number"],
        full_id=NUMBER + r"(\.(?P<ge_task_number>[0-9]{1,18}))?",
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
        meanings=_MEANINGS,
        states={"succeeded": succeeded, "failed": ~succeeded},
    )


MIRRORS = [
    _listed(GEJob, "ge-jobs", "ge_qname", "ge_slots", "ge_failed", "ge_exit_status"),
    _listed(GETask, "ge-tasks", "ge_hostname", "ge_cpu"),
]
