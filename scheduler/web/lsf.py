"""How LSF's mirror is listed."""

from django.db.models import Q

from scheduler.models.lsf import LSFJob
from scheduler.web.meanings import KIB, SECONDS, bits, code, each, exit_code, signal
from scheduler.web.mirrors import NUMBER, MirrorList

# The numbers and capitals are those of lsbatch.h.
_STATES = dict(enumerate(["PEND", "PSUSP", "RUN", "SSUSP", "USUSP"])) | {
    5: "EXIT: it failed",
    6: "DONE: it succeeded",
}
_REASONS = {
    0: "no reason given",
    1: "TERM_PREEMPT: preempted",
    2: "TERM_WINDOW: its queue's window closed",
    3: "TERM_LOAD: the load was too high",
    4: "TERM_OTHER: another reason",
    5: "TERM_RUNLIMIT: over its time limit",
    6: "TERM_DEADLINE: past its deadline",
    7: "TERM_PROCESSLIMIT: too many processes",
    8: "TERM_FORCE_OWNER: its owner forced it to end",
    9: "TERM_FORCE_ADMIN: an administrator forced it to end",
    10: "TERM_REQUEUE_OWNER: its owner requeued it",
    11: "TERM_REQUEUE_ADMIN: an administrator requeued it",
    12: "TERM_CPULIMIT: over its CPU time",
    13: "TERM_CHKPNT: ended at a checkpoint",
    14: "TERM_OWNER: its owner killed it",
    15: "TERM_ADMIN: an administrator killed it",
    16: "TERM_MEMLIMIT: over its memory",
    17: "TERM_EXTERNAL_SIGNAL: a signal from outside LSF",
    18: "TERM_RMS: an error in RMS",
    19: "TERM_ZOMBIE: it ended out of LSF's reach",
    20: "TERM_SWAP: over its swap space",
    21: "TERM_THREADLIMIT: too many threads",
    22: "TERM_SLURM: an error in Slurm",
    23: "TERM_BUCKET_KILL: killed with bkill -b",
    24: "TERM_CTRL_PID: its controlling process died",
    25: "TERM_CWD_NOTEXIST: no working directory",
    26: "TERM_REMOVE_HUNG_JOB: removed as hung",
    27: "TERM_ORPHAN_SYSTEM: its dependency could never be met",
    28: "TERM_PRE_EXEC_FAIL: its pre-execution command failed",
    29: "TERM_DATA: staging its data failed",
    30: "TERM_MC_RECALL: recalled to its own cluster",
    31: "TERM_RC_RECLAIM: its host was reclaimed",
}
_OPTIONS = {
    **dict(enumerate(["job name", "queue", "hosts", "input file", "output file", "error file", "exclusive"])),
    **{7: "mail at the end", 8: "mail at the start", 9: "user group", 14: "rerunnable", 17: "dependency"},
    **{18: "resource requirement", 20: "pre-execution command", 21: "login shell", 22: "mail address"},
    **{25: "project", 26: "interactive"},
}


def _waited(status: int) -> str:
    if status & 0x7F:
        return signal(status & 0x7F)
    # A job that LSF itself ended can have 0 too.
    return exit_code(status >> 8) if status else "exit code 0"


MIRRORS = [
    MirrorList(
        model=LSFJob,
        route="lsf-jobs",
        columns=["job_name", "user_name", "project_name", "queue", "slots", "start_time", "event_time"],
        numbers=["job_id"],
        full_id=NUMBER + r"(\[(?P<idx>[0-9]{1,18})\])?",
        names=["user_name", "project_name", "queue"],
        title="job_name",
        ended="event_time",
        meanings={
            "status": bits("jStatus: 64 is DONE, and 32 EXIT.", _STATES),
            "exit_info": code("Why LSF ended it: a TERM_ code of lsbatch.h.", _REASONS.get),
            "exit_status": code("A wait status: 256 × the exit code, or a signal's number.", _waited),
            "options": bits("A bit for each option that bsub was given.", _OPTIONS),
            "max_rmem": KIB,
            **each(SECONDS, "ru_utime ru_stime run_limit run_time"),
        },
        states={"succeeded": Q(status=64), "failed": ~Q(status=64)},
    )
]
