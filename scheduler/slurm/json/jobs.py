"""Gives JSON jobs the text fields of `sacct` and `squeue`, so that the same checks and rules apply."""

import re
from collections.abc import Iterator

from scheduler.reading.frames import Row
from scheduler.reading.jsontext import dig
from scheduler.slurm import ids
from scheduler.slurm.json.values import items, number, plain, text, words
from scheduler.slurm.queue.fields import FIELDS

_JOB = {
    "JobIDRaw": "job_id",
    "Cluster": "cluster",
    "User": "user",
    "Group": "group",
    "Account": "account",
    "Partition": "partition",
    "QOS": "qos",
    "WCKey": "wckey.wckey",
    "Reason": "state.reason",
    "Submit": "time.submission",
    "Eligible": "time.eligible",
    "Start": "time.start",
    "End": "time.end",
    "ElapsedRaw": "time.elapsed",
    "TimelimitRaw": "time.limit",
    "NNodes": "allocation_nodes",
    "ReqCPUS": "required.CPUs",
    "Priority": "priority",
    "Restarts": "restart_cnt",
    "NodeList": "nodes",
    "JobName": "name",
    "Comment": "comment.job",
    "AdminComment": "comment.administrator",
    "Constraints": "constraints",
    "Licenses": "licenses",
    "SubmitLine": "submit_line",
    "WorkDir": "working_directory",
    "StdIn": "stdin",
    "StdOut": "stdout",
    "StdErr": "stderr",
}
_STEP = {
    "Start": "time.start",
    "End": "time.end",
    "ElapsedRaw": "time.elapsed",
    "NNodes": "nodes.count",
    "NTasks": "tasks.count",
    "NodeList": "nodes.range",
    "JobName": "step.name",
}
ACCOUNTING_TITLES = (
    *dict.fromkeys([*_JOB, *_STEP]),
    *("JobID", "State", "ExitCode", "Suspended", "AllocTRES", "ReqTRES", "Reservation", "Flags"),
    *("TotalCPU", "UserCPU", "SystemCPU", "MaxRSS", "NCPUS", "TRESUsageInTot"),
)
# A record that one of these flags closed has PENDING as its base state.
_CLOSING_FLAGS = ("REQUEUED", "RESIZING", "REVOKED")
_STARTED_BY = {
    "STARTED_ON_BACKFILL": "SchedBackfill",
    "STARTED_ON_SCHEDULE": "SchedMain",
    "STARTED_ON_SUBMIT": "SchedSubmit",
}


def accounting_rows(job: object) -> Iterator[Row]:
    """Yield the job's row, and then a row for each of its steps."""
    row: Row = {title: text(job, path) for title, path in _JOB.items()}
    state = words(job, "state.current")
    closed_by = [flag for flag in state if flag in _CLOSING_FLAGS and number(job, "time.end")]
    task = text(job, "array.task_id") or _task_list(text(job, "array.task"))
    row |= {
        "JobID": ids.printed(
            row["JobIDRaw"],
            array=(text(job, "array.job_id"), task),
            component=(text(job, "het.job_id"), text(job, "het.job_offset")),
        ),
        "State": next(iter(closed_by + state), None),
        "ExitCode": _exit_code(job),
        "Suspended": _duration(number(job, "time.suspended")),
        "AllocTRES": _tres(job, "tres.allocated"),
        "ReqTRES": _tres(job, "tres.requested"),
        "Reservation": text(job, "reservation.name") if dig(job, "reservation.name") else None,
        "Flags": ",".join(_STARTED_BY[flag] for flag in words(job, "flags") if flag in _STARTED_BY),
        "TotalCPU": _cpu_time(job, "total"),
    }
    yield row
    for step in items(job, "steps"):
        name = (text(step, "step.id.step_id") or text(step, "step.id") or "").rpartition(".")[2]
        used = {_tres_name(item): number(item, "count") for item in items(step, "tres.requested.total")}
        peak = {_tres_name(item): number(item, "count") for item in items(step, "tres.requested.max")}
        allocated = {_tres_name(item): text(item, "count") for item in items(step, "tres.allocated")}
        yield {title: text(step, path) for title, path in _STEP.items()} | {
            "JobID": f"{row['JobID']}.{name}",
            "JobIDRaw": f"{row['JobIDRaw']}.{name}",
            "Cluster": row["Cluster"],
            "State": next(iter(words(step, "state")), None),
            "ExitCode": _exit_code(step),
            "AllocTRES": _tres(step, "tres.allocated"),
            "NCPUS": allocated.get("cpu"),
            "TotalCPU": _cpu_time(step, "total"),
            "UserCPU": _cpu_time(step, "user"),
            "SystemCPU": _cpu_time(step, "system"),
            "MaxRSS": str(peak["mem"]) if peak.get("mem") else None,
            "TRESUsageInTot": _usage(used),
        }


def _usage(used: dict[str, int | None]) -> str | None:
    """Spell a step's usage as sacct's text does. JSON gives the CPU time in milliseconds."""
    parts = [f"cpu={_duration(cpu / 1000)}"] if (cpu := used.get("cpu")) else []
    parts += [
        f"{name}={used[name]}" for name in ("gres/gpumem", "gres/gpuutil") if used.get(name) is not None
    ]
    return ",".join(parts) or None


def queue_row(job: object) -> Row:
    row: Row = {name: text(job, field.json) for name, field in FIELDS.items() if field.json}
    limit = number(job, "time_limit")
    return row | {
        "printed_id": ids.printed(
            row["job_id"],
            array=(text(job, "array_job_id"), text(job, "array_task_id") or text(job, "array_task_string")),
            component=(text(job, "het_job_id"), text(job, "het_job_offset")),
        ),
        "job_state": next(iter(words(job, "job_state")), None),
        "time_limit": _duration(limit * 60) if limit else None,
    }


def _task_list(tasks: str | None) -> str | None:
    """Spell the tasks that have not started as ranges. Some versions give them as a hexadecimal mask."""
    if not (tasks and tasks.startswith("0x")):
        return tasks
    try:
        mask = int(tasks[2:], 16)
    except ValueError:
        return tasks
    runs = re.finditer("1+", f"{mask:b}"[::-1])
    return ",".join(f"{run.start()}-{run.end() - 1}" if len(run[0]) > 1 else str(run.start()) for run in runs)


def _exit_code(record: object) -> str | None:
    """Return `code:signal`, or None for the versions that say 0 whatever happened."""
    code, signal = number(record, "exit_code.return_code"), number(record, "exit_code.signal.id")
    is_reliable = isinstance(dig(record, "exit_code.return_code"), dict)
    return f"{code or 0}:{signal or 0}" if is_reliable and (code is not None or signal) else None


def _cpu_time(record: object, kind: str) -> str | None:
    if (seconds := number(record, f"time.{kind}.seconds")) is None:
        return None
    return _duration(seconds + (number(record, f"time.{kind}.microseconds") or 0) / 1e6)


def _duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    minutes, milliseconds = divmod(int(seconds * 1000), 60_000)
    return f"{minutes}:{milliseconds / 1000:06.3f}"


def _tres_name(item: object) -> str:
    return "/".join(filter(None, [text(item, "type"), text(item, "name")]))


def _tres(record: object, path: str) -> str:
    """Spell a list of resources as sacct's text does. A negative count is unknown."""
    counts = {_tres_name(item): _count(item) for item in items(record, path)}
    return ",".join(
        f"{name}={count}{'M' if name == 'mem' else ''}"
        for name, count in sorted(counts.items())
        if count is not None
    )


def _count(item: object) -> str | None:
    count = plain(item, "count")
    if type(count) not in (int, float) or not 0 <= count < 2**62:
        return None
    return str(int(count)) if count % 1 == 0 else f"{count:.9f}".rstrip("0").rstrip(".")
