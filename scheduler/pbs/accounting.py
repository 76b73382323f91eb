"""Reads the accounting log of PBS Pro, OpenPBS and Torque."""

import re
from collections.abc import Iterator

import polars as pl

from scheduler import limits
from scheduler.pbs import events, line_breaks, messages, resources
from scheduler.pbs.events import Event
from scheduler.pbs.fields import COLUMNS, DURATIONS, GIVEN, JOBS, KEYS, SIZES
from scheduler.reading import frames, localtime
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.text import Text
from scheduler.schedulers import is_log_of
from scheduler.tables import Kind

_RECORD = re.compile(rf"\s*{events.STAMP};[A-Za-z];[^;\n]*;")
ID = r"^([0-9]{1,18})(?:\[([0-9]{0,18})\]|-([0-9]{1,18}))?(?:[.@]\S*)?$"
JOB_LINE = re.compile(r"[^;]*;(?P<type>[A-Za-z]);(?P<id>\d+(?:\[\d+\]|-\d+)?[.@][^;]*);", re.ASCII)
# A start that has neither an end nor a limit counts for at most so long.
UNLIMITED_SECONDS = 7 * 86400
# A resumption or restart doesn't tell its job's limit. Without an end, it counts for at most so long.
_RESUMED_SECONDS = 30 * 86400
# Only these show that a line with no newline has all that is counted.
_WHOLE_ENDING = (
    r" resources_used\.walltime=(?:\d+:\d\d:\d\d|.* (?:run_count=\d+|resources_used\.vmem=\d+kb))$"
)


def recognises(head: str, options: ReadOptions) -> bool:
    return is_log_of(_RECORD, head)


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    for block, rejects in text.blocks():
        block = line_breaks.joined(block.with_columns(pl.col("text").str.strip_chars()), rejects)
        batch, kind = Batch(rejects=rejects), pl.col("record_type")
        # An array's parent repeats its tasks.
        lines = (
            _split(block, rejects)
            .with_columns(event=events.event_name())
            .filter(kind.is_in([*"SER"]) | pl.col("event").is_not_null())
            .filter(~pl.col("job_id").str.contains("[]", literal=True))
            # Reservations are deleted too.
            .filter(~(kind.is_in([*"DA"]) & ~pl.col("job_id").str.contains(ID)))
        )
        is_unterminated = pl.col("line") == (text.unterminated_line or 0)
        is_cut = is_unterminated & ~pl.col("text").str.contains(_WHOLE_ENDING)
        lines = frames.sift(lines, [(is_cut, "it stops short")], rejects)
        others = _records(lines.filter(kind != "S"), options, rejects)
        # Most starts are in the same block as their ends, which say it all again.
        whole = others.drop_nulls(["queue", "hosts", "end_time"]).select("job_id", "start_time")
        starts = lines.filter(kind == "S").with_columns(
            start_time=pl.when(pl.col("message").str.count_matches(" start=", literal=True) == 1).then(
                pl.col("message").str.extract(" start=([0-9]+)").cast(pl.Int64, strict=False)
            )
        )
        starts = starts.join(whole, on=whole.columns, how="anti").drop("start_time")
        batch.records[JOBS.model] = pl.concat([_records(starts, options, rejects), others]).sort("line")
        text.hold_back(batch, text.unterminated_line)
        yield batch


def job_id_in(line: str) -> str | None:
    """Return the job id in a rejected line, or None if it doesn't show."""
    return found["id"] if (found := JOB_LINE.match(line)) else None


def _split(block: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
    lines = block.filter(pl.col("text").str.strip_chars(";") != "", ~pl.col("text").str.starts_with("#"))
    lines = frames.split(lines, "text", ";", ["stamp", "record_type", "job_id", "message"])
    problems: list[frames.Problem] = [
        (pl.col("message").is_null(), "it is not of the form TIME;TYPE;ID;MESSAGE"),
        (
            ~pl.col("stamp").str.contains(f"^{events.STAMP}$"),
            frames.quoting("the time", "stamp", "is not MM/DD/YYYY HH:MM:SS"),
        ),
        (
            pl.col("record_type").str.len_chars() != 1,
            frames.quoting("the type", "record_type", "is not one letter"),
        ),
    ]
    return frames.sift(lines, problems, rejects)


def _records(lines: pl.DataFrame, options: ReadOptions, rejects: list[Reject]) -> pl.DataFrame:
    if lines.is_empty():
        return pl.DataFrame(schema=frames.schema({"line": Kind.INTEGER, **COLUMNS}))
    kind, start, end, event = map(pl.col, ("record_type", "start_time", "end_time", "event"))
    is_start, is_requeue = kind == "S", (kind == "R") & (pl.col("message") == "")
    is_end = kind.is_in([*"ER"]) & ~is_requeue
    has_keys = is_start | is_end | kind.is_in(list(events.WITH_KEYS))
    given = messages.values(lines.select(pl.when(has_keys).then("message").fill_null("")).to_series(), KEYS)
    numeric = [name for name, each in GIVEN.items() if each in (Kind.INTEGER, Kind.TIME)]
    number, index, old_index = (pl.col("ids").struct[n].cast(pl.Int64, strict=False) for n in range(3))
    jobs = (
        lines.hstack(given)
        # Only a user can have put these into another record.
        .with_columns(
            pl.when(is_end).then(pl.col("end_time", "exit_status")),
            pl.when(~is_start).then(pl.col("used_walltime", "used_cput", "used_mem")),
        )
        .with_columns(
            *map(_parsed, numeric),
            *(pl.col(name).alias(f"{name}_text") for name in numeric),
            ids=pl.col("job_id").str.extract_groups(ID),
            local=events.stamp_seconds(pl.col("stamp")),
        )
        .with_columns(job_number=number, array_index=pl.coalesce(index, old_index))
    )
    problems: list[frames.Problem] = [
        (pl.col("job_number").is_null(), frames.quoting("the id", "job_id", "is not a job's")),
        (
            ~is_start & ~is_end & pl.col("local").is_null(),
            frames.quoting("the time", "stamp", "is not in the calendar"),
        ),
        (
            pl.col("doubt").is_not_null(),
            frames.quoting("the key", "doubt", "is there twice; remove the one that a user typed"),
        ),
        *(
            (
                pl.col(name).is_null() & pl.col(f"{name}_text").is_not_null(),
                frames.quoting(KEYS[name], f"{name}_text", "can't be read"),
            )
            for name in numeric
        ),
        *((has_keys & pl.col(name).is_null(), f"it has no {KEYS[name]}") for name in ("user_name", "ctime")),
        (has_keys & (~is_end | pl.col("used_walltime").is_not_null()) & start.is_null(), "it has no start"),
        (is_end & end.is_null(), "it has no end"),
    ]
    local, limit = pl.col("local"), pl.col("req_walltime")
    jobs = frames.sift(jobs, problems, rejects).with_columns(
        *(pl.when(pl.col(name) != 0).then(name) for name in ("etime", "start_time")),
        pl.col("project").replace("_pbs_project_default", None),
        start_stamp=pl.when(is_start).then(local),
        requeue_stamp=pl.when(is_requeue).then(local),
        event_stamp=pl.when(event.is_not_null()).then(local),
        stamp_in_zone=pl.when(~is_end).then(localtime.in_zone(local, options.zone)),
        end_offset=_unfitting_offset(options),
        vnodes_length=pl.when(event.is_not_null()).then(pl.col("exec_vnode").str.len_chars()),
    )
    open_until = (
        pl.when(is_start)
        .then(start + pl.when(limit > 0).then(limit).otherwise(UNLIMITED_SECONDS).clip(0, limits.RUN_SECONDS))
        .when(event.is_in([Event.RESUMED.value, Event.RESTARTED.value]))
        .then(local + _RESUMED_SECONDS)
    )
    jobs = resources.with_held(jobs).with_columns(
        # An end with neither hosts nor a walltime held nothing, whatever its start had planned.
        cores=pl.coalesce("cores", pl.when(is_end, pl.col("used_walltime").is_null()).then(0)),
        known_until=pl.max_horizontal(start, end, pl.when(is_start).then(options.observed_at)),
        open_until=open_until.clip(0, limits.LAST_TIME),
    )
    jobs = frames.complete(jobs, COLUMNS)
    problems = [
        (pl.min_horizontal("cores", "gpus") < 0, "its exec_host or exec_vnode can't be read"),
        (pl.max_horizontal("gpus", "req_gpus") > limits.CORES, "it has too many GPUs"),
        *frames.out_of_bounds(COLUMNS),
        *frames.impossible_run(
            start=start,
            end=end,
            elapsed=pl.col("used_walltime").clip(None, 0),
            cores=pl.coalesce("cores", "req_cores"),
        ),
    ]
    return frames.sift(jobs, problems, rejects).select("line", *COLUMNS)


def _unfitting_offset(options: ReadOptions) -> pl.Expr:
    end = pl.col("end_time").clip(limits.FIRST_TIME, limits.LAST_TIME)
    shown = pl.from_epoch(end).dt.replace_time_zone("UTC").dt.convert_time_zone(options.zone.key)
    offset = events.zone_offset(pl.col("local") - end)
    return pl.when(offset != shown.dt.replace_time_zone(None).dt.epoch("s") - end).then(offset)


def _parsed(name: str) -> pl.Expr:
    text = pl.col(name)
    number = text.cast(pl.Int64, strict=False)
    if name in DURATIONS:
        return pl.coalesce(number, frames.whole(frames.duration(text)))
    return resources.size(text) if name in SIZES else number
