"""How Slurm's mirrors are listed."""

import re

from django.db.models import Q

from scheduler.models import SlurmJob, SlurmStep
from scheduler.slurm.fields import TIMES
from scheduler.web.meanings import BYTES, MINUTES, SECONDS, code, each, exit_code, guesses, signal
from scheduler.web.mirrors import NUMBER, MirrorList


def _states(column: str) -> dict[str, Q]:
    names = "PENDING RUNNING COMPLETED FAILED CANCELLED TIMEOUT OUT_OF_MEMORY NODE_FAIL PREEMPTED REQUEUED"
    # A state can carry more words, as in "CANCELLED by 1000".
    return {name: Q(**{f"{column}__startswith": name}) for name in names.split()}


def _ended(text: str) -> str | None:
    if not (match := re.fullmatch(r"([0-9]{1,9}):([0-9]{1,9})", text)):
        return None
    status, number = map(int, match.groups())
    # Slurm gives a step that ran out of memory a number that no signal has.
    if number:
        return "out of memory" if number == 125 else signal(number)
    return exit_code(status) if status else "exit code 0, no signal"


_EXIT = code("The exit code, a colon, and the signal that ended it.", _ended)
_ID = r"(?=(?P<printed_id>[0-9]+[_+][0-9]+)|)" + NUMBER + r"([_+][0-9]+)?"

MIRRORS = [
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
        full_id=_ID + r"(\.([0-9]+|batch|extern|interactive))?",
        names=["user_name", "group_name", "account", "partition", "qos"],
        title="name",
        ended="end_time",
        planned_nodes="sched_nodes",
        states=_states("job_state"),
        meanings={
            **each(SECONDS, "elapsed suspended total_cpu"),
            **each(_EXIT, "exit_code derived_ec"),
            "time_limit": MINUTES,
            "guessed_times": guesses(TIMES),
        },
    ),
    MirrorList(
        model=SlurmStep,
        route="slurm-steps",
        columns=["name", "state", "num_cpus", "total_cpu", "max_rss", "start_time", "end_time"],
        numbers=["job_number", "job_id"],
        full_id=_ID + r"(\.(?P<step_id>\w+))?",
        names=["step_id"],
        title="name",
        ended="end_time",
        states=_states("state"),
        meanings={
            **each(SECONDS, "elapsed total_cpu user_cpu system_cpu"),
            **each(BYTES, "max_rss max_vmsize"),
            "exit_code": _EXIT,
        },
    ),
]
