"""Reads the `accounting` file, whose lines are in the colon format or Cluster Scheduler's JSON."""

import re
from collections.abc import Iterator

import polars as pl

from scheduler.gridengine.fields import COLUMNS, EXTRA, FIELDS, HEAD, JOBS, TAIL, TASKS
from scheduler.reading import contradictions, frames, jsontext
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.text import Text
from scheduler.tables import Kind, old

_RECORD = re.compile(r"^(?:[^:\n]*:){5}\d+:[^:\n]*:-?\d+(?::\d+){3}:", re.MULTILINE)
_JSON_RECORD = re.compile(r'^\{.*"job_number"', re.MULTILINE)
_BANNER = re.compile(r"# Version: .*\n#.*\n# DO NOT MODIFY")
# A category may hold colons, so the fields after it are known by their shape: number, task id, number.
_TAIL = r"^(.*?):([-+.\de]+):([^:]*[^:\d][^:]*|):([-+.\de]+)(?::(\d+):(\d+)(?::(.*))?)?$"
_COUNTED = ("job_number", "task_number", "slots", "submission_time", "start_time", "end_time")
_BILLED = ("owner", "group", "project", "account", "qname", "slots")
# A rejected line may still show its job's number and task.
_JOB_AND_TASK = re.compile(r"(?:[^:]*:){5}(\d+):(?:[^:]*:){27}[^:\d][^:]*:[^:]*:(\d+):", re.ASCII)
_JSON_NUMBER = r'"{}"\s*:\s*(\d+)\s*[,}}]'
# Cluster Scheduler's JSON has its own names for these fields.
_RENAMED = {
    "priority": "account_prio",
    "pe_task_id": "pe_taskid",
    "submit_cmd_line": "submit_cmd",
    "deleted_by": "qdel_info",
}
# The JSON leaves out what is unset.
_DEFAULTS = {"project": "NONE", "granted_pe": "NONE", "pe_taskid": "NONE", "arid": 0, "task_number": 0}
# Its fields are short, so a block takes some thirty times its size on the way to the database.
_BLOCK_BYTES = 2**22
_SCHEMA = frames.LINES | dict.fromkeys(FIELDS, pl.String)


def recognises(head: str, options: ReadOptions) -> bool:
    return bool(_RECORD.search(head) or _JSON_RECORD.search(head) or _BANNER.match(head))


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    has_reservations = False
    # A newline in a request or a command can start a line. Failed starts have no time to tell them apart.
    finished = contradictions.FinishedRecords(
        key=TASKS.key,
        facts=[f"ge_{name}" for name in _BILLED],
        is_finished=pl.col("ge_start_time").is_not_null() & pl.col("ge_owner").is_not_null(),
        spans=("ge_end_time", "ge_ru_wallclock", "ge_failed"),
        # A host that was out of reach may report a job that has already been given an end.
        may_differ=pl.col("ge_end_time") != old("ge_end_time"),
    )
    for block, rejects in text.blocks(_BLOCK_BYTES):
        lines = block.with_columns(pl.col("text").str.strip_chars()).filter(
            pl.col("text").str.len_bytes() > (0 if text.unterminated_line else 1),
            ~pl.col("text").str.starts_with("#"),
        )
        is_json = pl.col("text").str.starts_with("{")
        fields = _split(lines.filter(~is_json), rejects)
        if text.unterminated_line:
            # Cut after its 43rd field, a record would pass for one of version 6.1.
            # That field, the peak of memory, has six decimals when it is whole.
            is_whole = pl.col("maxvmem").str.contains(r"\.\d{6}$") & (not has_reservations)
            cut = pl.col("arid").is_null() & ~is_whole
            if "maxrss" in fields:
                cut |= pl.col("maxrss").is_not_null() & pl.col("maxpss").is_null()
            fields = frames.sift(fields, [(cut, "it stops short")], rejects)
        elif len(fields):
            has_reservations = fields["arid"][-1] is not None
        # An upgrade can change the format in the middle of a file.
        if len(documents := lines.filter(is_json)):
            fields = pl.concat([fields, _split_json(documents, rejects)], how="diagonal").sort("line")
        records = finished.sift(_typed(fields, rejects), rejects).drop("text")
        del block, lines, fields
        is_task = ~pl.col("ge_pe_taskid").is_in(["NONE", ""])
        batch = Batch({JOBS.model: records.filter(~is_task), TASKS.model: records.filter(is_task)}, rejects)
        text.hold_back(batch, text.unterminated_line)
        yield batch


def job_id_in(line: str) -> str | None:
    """Return the job id in a rejected line, or None if it doesn't show."""
    if found := _JOB_AND_TASK.match(line):
        number, task = found.groups()
    elif found := re.search(_JSON_NUMBER.format("job_number"), line):
        number, given = found[1], re.search(_JSON_NUMBER.format("task_number"), line)
        task = given[1] if given else "0"
    else:
        return None
    return number if task == "0" else f"{number}.{task}"


def _split(lines: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
    """Put each field's text into a column of its name."""
    split = frames.split(lines, "text", ":", [*HEAD, "tail"])
    split = frames.split(split, "tail", ":", [*TAIL, "extra"])
    # The pattern is slow, and nearly every line splits rightly without it.
    plain = (
        (pl.col("pe_taskid") == "NONE")
        & pl.col("iow").cast(pl.Float64, strict=False).is_not_null()
        & pl.col("ar_submission_time").is_not_null()
    ).fill_null(False)
    others = split.filter(~plain)
    if len(others):
        by_shape = pl.col("tail").str.extract_groups(_TAIL).struct.rename_fields([*TAIL, "extra"])
        others = others.with_columns(by_shape.struct.unnest())
        count = pl.col("text").str.count_matches(":", literal=True) + 1
        problems: list[frames.Problem] = [
            (count == 1, "it has no colon; an accounting record has 43 fields or more"),
            (count < 43, pl.format("it has {} fields; an accounting record has 43 or more", count)),
            (pl.col("maxvmem").is_null(), "the fields after its category are damaged"),
        ]
        split = pl.concat([split.filter(plain), frames.sift(others, problems, rejects)]).sort("line")
    if split["extra"].null_count() < len(split):
        split = frames.split(split, "extra", ":", [*EXTRA, "ignored"])
        # Univa writes the byte 0xFF for a colon in the command.
        split = split.with_columns(pl.col("submit_cmd").str.replace_all("\xff", ":"))
    return split


def _split_json(lines: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
    """Give JSON records the fields of the colon format."""
    rows = []
    for line, text in lines.iter_rows():
        try:
            record = jsontext.parse_line(text)
        except jsontext.BadJson as error:
            rejects.append(Reject(line, str(error), text))
            continue
        fields = _DEFAULTS | {_RENAMED.get(key, key): value for key, value in record.items()}
        # The last group was called `usage` up to 9.0.5.
        for group in ("usage.rusage", "usage.usage", "usage.eusage"):
            if isinstance(values := jsontext.dig(record, group), dict):
                fields |= values
        fields.setdefault("ru_wallclock", 0)
        row = {name: jsontext.as_text(fields.get(name)) for name in FIELDS}
        rows.append(row | {"line": line, "text": text})
    return frames.from_rows(rows, _SCHEMA)


def _typed(fields: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
    present = {name: kind for name, kind in FIELDS.items() if name in fields}
    numeric = [name for name, kind in present.items() if kind not in (Kind.NAME, Kind.TEXT)]
    parsed = fields.with_columns(
        pl.col(name).cast(pl.Float64 if name in numeric else pl.String, strict=False).alias(f"ge_{name}")
        for name in present
    )
    problems: list[frames.Problem] = [
        (
            pl.col(f"ge_{name}").is_null() & pl.col(name).is_not_null(),
            frames.quoting(name, name, "is not a number"),
        )
        for name in numeric
        if name not in EXTRA
    ]
    for name in (*_COUNTED, "ru_wallclock"):
        value = pl.col(f"ge_{name}")
        problems.append(
            (~value.is_between(0, 2**53).fill_null(False), frames.quoting(name, name, "is out of range"))
        )
        if name in _COUNTED:
            problems.append((value != value.floor(), frames.quoting(name, name, "is not a whole number")))
    records = frames.sift(parsed, problems, rejects).select(
        "line", "text", *(_value(pl.col(f"ge_{name}"), kind) for name, kind in present.items())
    )
    records = frames.complete(records, COLUMNS)
    impossible = frames.impossible_run(
        start=pl.col("ge_start_time"),
        end=pl.col("ge_end_time"),
        elapsed=pl.when(pl.col("ge_start_time").is_not_null()).then("ge_ru_wallclock"),
        cores=pl.col("ge_slots"),
    )
    return frames.sift(records, [*frames.out_of_bounds(COLUMNS), *impossible], rejects)


def _value(parsed: pl.Expr, kind: Kind) -> pl.Expr:
    if kind is Kind.TIME:
        # The unit shows in the size, and can change in mid-file with an upgrade. Zero means unknown.
        ticks = parsed.cast(pl.Int64, strict=False)
        per_second = pl.when(ticks >= 10**14).then(10**6).when(ticks >= 10**11).then(1000).otherwise(1)
        return pl.when(ticks > 0).then(ticks // per_second)
    if kind is Kind.INTEGER:
        return frames.whole(parsed)
    return pl.when(parsed.is_finite()).then(parsed) if kind is Kind.NUMBER else parsed
