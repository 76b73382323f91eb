"""Reads `llq -l` and `llsummary -l`, which label a step's fields alike."""

import re
from collections.abc import Iterator
from contextlib import suppress

from scheduler.loadleveler import stanzas, values
from scheduler.loadleveler.batches import STEPS_PER_BATCH, Gatherer
from scheduler.loadleveler.fields import EVENTS, JOB, LIMITS, STEP
from scheduler.loadleveler.stanzas import Stanza
from scheduler.loadleveler.values import KB, MB, BadRecord, CutShort, Dates
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.frames import Row
from scheduler.reading.text import Text
from scheduler.tables import Kind

_SAME = """job_name step_name owner status completion_date completion_code dispatch_time start_time
    start_count eligibility_time min_processors max_processors large_page requirements preferences dependency
    comment cmd args env shell notify_user"""
_COLUMNS = {
    **{name.replace("_", " "): name for name in (*_SAME.split(), *LIMITS)},
    **{name: name for name in ("user_sysprio", "group_sysprio", "class_sysprio")},
    **{stream: f"std{stream}" for stream in ("in", "out", "err")},
    "unix group": "groupname",
    "submitting host": "submit_host",
    "submitting userid": "uid",
    "submitting groupid": "gid",
    "number of steps": "step_count",
    "loadleveler group": "group_name",
    "account": "account_no",
    "class": "stepclass",
    "queue date": "q_date",
    "hold job until": "start_date",
    "user priority": "prio",
    "notifications": "notification",
    "virtual image size": "image_size",
    "executable size": "exec_size",
    "step cpus": "cpus_requested",
    "step real memory": "memory_requested",
    "step virtual memory": "virtual_memory_requested",
    "alloc. host count": "host_count",
    "initial working dir": "iwd",
    "good ckpt time/date": "good_ckpt_start_time",
    "ckpt accum time": "accum_ckpt_time",
    "checkpoint file": "ckpt_file",
}
_LABELS = {*_COLUMNS, "job step id", "step type", "node usage", "resources", "allocated host"}
_KINDS = JOB | STEP
_UNITS = {"image_size": KB, "exec_size": KB, "memory_requested": MB, "virtual_memory_requested": MB}
# A bad value in any other column is left out, and costs no bill its step.
_COUNTED = {*EVENTS, "cpus_requested"}
# Cut anywhere, these still look whole. None of them ends a real listing.
_OPEN_ENDED = {
    *("owner", "status", "class", "account", "unix group", "loadleveler group", "node usage"),
    *("num task inst", "step cpus", "alloc. host count"),
}
_COUNTERS = "maxrss ixrss idrss isrss minflt majflt nswap inblock oublock msgsnd msgrcv nsignals nvcsw nivcsw"
_LLQ = re.compile(
    r"^[ \t]*=+ *Job Step \S+ *=+[ \t]*$|\A\s*llq: There is currently no job status", re.I | re.M
)
_LLSUMMARY = re.compile(r"^[ \t]*(?:=+ *Job:? (?!Step ).*=|-+ *(?:Job )?Step:? \S+ *-+)[ \t]*$", re.I | re.M)


def recognises_llq(head: str, options: ReadOptions) -> bool:
    return bool(_LLQ.search(values.plain(head)))


def recognises_llsummary(head: str, options: ReadOptions) -> bool:
    return bool(_LLSUMMARY.search(values.plain(head)))


def read(text: Text, options: ReadOptions, *, is_queue: bool = False) -> Iterator[Batch]:
    """Read a listing. Each dump of the queue is one batch, as its newest event dates its running steps."""
    gatherer, dates, half_written = Gatherer(options), Dates(options.zone), None
    lines = _lines(text, gatherer.rejects)
    for step in stanzas.split(lines, labels=_LABELS, keep_env=options.settings.keep_environment):
        source = "\n".join(step.lines)
        unterminated = step.ends_file and text.unterminated_line is not None
        try:
            if step.is_suspect:
                raise BadRecord("its lines are mixed with another's, and may be text that a user typed")
            _require_whole(step, is_queue=is_queue, unterminated=unterminated)
            row = _row(step, dates)
        except BadRecord as error:
            gatherer.rejects.append(Reject(step.line, str(error), source))
            if unterminated and (isinstance(error, CutShort) or error.label == step.last_label):
                half_written = step.line
        else:
            yield from gatherer.add(row | {"line": step.line, "text": source})
        if not step.ends_file and (step.ends_dump if is_queue else len(gatherer) >= STEPS_PER_BATCH):
            yield gatherer.take()
    batch = gatherer.take()
    batch.warnings += dates.warnings()
    text.hold_back(batch, half_written)
    yield batch


def _lines(text: Text, rejects: list[Reject]) -> Iterator[tuple[int, str]]:
    for block, too_long in text.blocks():
        # Only the label is kept, as the line may be the environment.
        rejects += (reject._replace(text=re.split("[:=]", reject.text)[0]) for reject in too_long)
        yield from block.iter_rows()


def _require_whole(step: Stanza, *, is_queue: bool, unterminated: bool) -> None:
    last = ("Status", "Unix Group") if is_queue else ("Completion Date",)
    for label in ("Owner", "Queue Date", "Class", *last):
        if label.lower() not in step.values and label.lower() not in step.job:
            raise CutShort(f"the step has no {label} line")
    if not step.ends_file:
        return
    task = step.tasks[-1] if step.tasks else None
    if (
        (unterminated and step.last_label in _OPEN_ENDED)
        or (is_queue and step.ruled and not step.closed)
        or (unterminated and task and task.listed and str(task.listed) != task.count)
    ):
        raise CutShort("the step stops short")


def _row(step: Stanza, dates: Dates) -> Row:
    given = {label: value for part in (step.job, step.values) for label, value in part.items() if value}
    row: Row = {**values.split_step_id(given.get("job step id") or step.named), "local_times": True}
    for label, value in given.items():
        if name := _COLUMNS.get(label):
            try:
                row |= _cells(name, value, dates)
            except ValueError as error:
                if name in _COUNTED:
                    raise BadRecord(f"{label.title()} {value[:60]!r} {error}", label=label) from error
    for label in ("owner", "queue date"):
        if not row.get(_COLUMNS[label]):
            raise BadRecord(f"its {label.title()} is empty", label=label)
    if kind := given.get("step type"):
        row["parallel"] = kind.lower() != "serial"
    if usage := given.get("node usage"):
        row["whole_nodes"] = int(usage.lower().replace(" ", "_") == "not_shared")
    if step.hosts:
        row["processor_list"] = values.as_json(list(step.hosts))
    row |= {f"{whose}_rusage": _rusage(whose, given) for whose in ("starter", "step")}
    return row | _tasks(step, stanzas.consumable_cpus(given.get("resources", "")), row.get("parallel"))


def _cells(name: str, value: str, dates: Dates) -> Row:
    if _KINDS[name] is Kind.TIME:
        return dict(zip((name, f"{name}_last"), dates.readings(value) or (None, None), strict=True))
    if _KINDS[name] is Kind.INTEGER:
        return {name: values.amount(value, unit=_UNITS.get(name, 1))}
    return {name: value}


def _tasks(step: Stanza, cpus_each: int | None, parallel: bool | None) -> Row:
    """Count the allocated tasks, and their CPUs where `Resources` gives them."""
    for task in step.tasks:
        if not re.fullmatch("[0-9]{1,9}", task.count):
            raise BadRecord(f"Num Task Inst {task.count[:60]!r} is not a number", label="num task inst")
    sizes = [(int(task.count), stanzas.consumable_cpus(task.resources) or cpus_each) for task in step.tasks]
    if parallel is False:
        sizes = [(1, sizes[0][1] if sizes else cpus_each)]
    total = min(sum(count * (cpus or 1) for count, cpus in sizes), 2**62)
    return {
        "tasks": sum(count for count, _ in sizes) or None,
        "task_cpus": total if total and any(cpus for _, cpus in sizes) else None,
    }


def _rusage(whose: str, given: dict[str, str]) -> str | None:
    if f"{whose} user time" not in given:
        return None
    rusage: dict[str, float | None] = {}
    labels = {"user time": "utime", "system time": "stime", **{name: name for name in _COUNTERS.split()}}
    for label, name in labels.items():
        if value := given.get(f"{whose} {label}"):
            with suppress(ValueError):
                amount = values.seconds(value) if "time" in name else values.amount(value, unit=KB)
                rusage[f"ru_{name}"] = amount
    return values.as_json(rusage)
