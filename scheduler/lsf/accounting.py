"""Reads `lsb.acct`. Its fields are positional, and each list shifts those after it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import polars as pl

from scheduler import limits
from scheduler.lsf.fields import COLUMNS, JOBS
from scheduler.reading import frames
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.text import Text
from scheduler.schedulers import is_log_of
from scheduler.tables import Kind

_TYPE = re.compile(r'\s*"(?:JOB_FINISH|JOB_RESIZE|EVENT_ADRSV_FINISH)" +"')
_OTHER_RECORD = re.compile(r'"[A-Z][A-Z0-9_]+" +"\d')
_GIVEN = list(COLUMNS)[:-4]
_SCHEMA = frames.schema({"line": Kind.INTEGER, **COLUMNS}) | dict.fromkeys(_GIVEN, pl.String)
_COUNTED = ("event_time", "job_id", "submit_time", "start_time", "idx", "status")
# The place of the first list. The hosts that ran the job follow it.
_ASKED_HOSTS = 22
# From each version on, the number of the last field that is read.
_LAST_COUNTED = ((9.13, 102), (9, 96), (6, 66), (0, 59))
_RESIZED = (
    "its job was resized, and counts with its final slots for all its time. Waive the job or enter a manual "
    "charge, or accept that, and mark this line as reviewed"
)
_FORWARDED = (
    "Some jobs were forwarded between clusters. If both clusters' logs are loaded, they may count twice."
)
# A command can be a whole script.
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


def recognises(head: str, options: ReadOptions) -> bool:
    return is_log_of(_TYPE, head)


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    for block, rejects in text.blocks():
        rows, damaged, batch = [], [], Batch(rejects=rejects)
        block = _joined(block.with_columns(pl.col("text").str.strip_chars()))
        for number, line in block.iter_rows():
            if line.startswith('"JOB_FINISH"'):
                try:
                    row, reached = _row(_fields(line))
                except (IndexError, ValueError, csv.Error):
                    rejects.append(Reject(number, "it stops short, or a list of hosts is damaged", line))
                    continue
                if number == text.unterminated_line and _may_be_cut(line, str(row[0]), reached):
                    rejects.append(Reject(number, "it stops short", line))
                    continue
                rows.append((number, *row))
                if not reached:
                    damaged.append(number)
            elif line.startswith('"JOB_RESIZE"'):
                rejects.append(Reject(number, _RESIZED, line))
            elif line and not line.startswith("#") and not _OTHER_RECORD.match(line):
                rejects.append(
                    Reject(number, 'it does not start with a record\'s type, such as "JOB_FINISH"', line)
                )
        given = pl.DataFrame(rows, _SCHEMA, orient="row").join(block, on="line", maintain_order="left")
        jobs = batch.records[JOBS.model] = _typed(given, rejects)
        if damaged:
            batch.warnings.append(
                f"The last fields of some records ({len(damaged):,}, such as line {damaged[0]}) are damaged. "
                "They count by their earlier fields, with any time that they were suspended."
            )
        if jobs["src_cluster"].count() or jobs["dst_cluster"].count():
            batch.warnings.append(_FORWARDED)
        text.hold_back(batch, text.unterminated_line)
        yield batch


def job_id_in(line: str) -> str | None:
    """Return the job id in a rejected line, or None if it doesn't show.

    A resize gives an empty id, since no record of a job's end makes up for it.
    """
    if line.startswith('"JOB_RESIZE"'):
        return ""
    try:
        fields = _fields(line)
        shift = _after_list(fields, _after_list(fields, _ASKED_HOSTS)) - 25
        number, index = int(fields[3]), int(fields[shift + 54])
    except (IndexError, ValueError, csv.Error):
        return None
    return f"{number}[{index}]" if index > 0 else str(number)


def _fields(line: str) -> list[str]:
    return next(csv.reader([line], delimiter=" ", skipinitialspace=True))


def _joined(block: pl.DataFrame) -> pl.DataFrame:
    """Mend records with a line break in a string. Its quotes are doubled, so no record starts in one."""
    is_odd = pl.col("text").str.count_matches('"', literal=True) % 2 == 1
    if not block.select(is_odd.any()).item():
        return block
    starts = pl.col("text").str.contains(f"^{_OTHER_RECORD.pattern}")
    opened = (is_odd.cum_sum() - is_odd).over(starts.cum_sum()) % 2 == 1
    records = block.group_by((~opened).cum_sum().alias("record"), maintain_order=True)
    return records.agg(pl.first("line"), pl.col("text").str.join(" ")).drop("record")


def _may_be_cut(line: str, version: str, reached: int) -> bool:
    """Tell whether a line with no newline lacks a field that counts. A cut line looks like an old one."""
    known = re.match(r"[0-9]{1,3}(?:\.[0-9]{1,3})?", version)
    needed = next(field for since, field in _LAST_COUNTED if not known or float(known[0]) >= since)
    return reached < needed or line.count('"') % 2 == 1


def _row(fields: list[str]) -> tuple[tuple[str | int | None, ...], int]:
    """Return the values of `COLUMNS` and the last field's number, or 0 if those after 59 made no sense."""
    hosts_at = _after_list(fields, _ASKED_HOSTS)
    at = _after_list(fields, hosts_at)
    tasks = executing = fields[hosts_at + 1 : at]
    # From here on, field n of the manual's order is at n + shift.
    shift = at - 25
    early = (
        *(*fields[1:4], *fields[5:8], *fields[10:14], fields[17]),
        *(fields[at], fields[at + 2], fields[at + 4], fields[at + 5]),
        *(fields[shift + 49], fields[shift + 50], fields[shift + 54], fields[shift + 55], fields[shift + 59]),
    )
    later: list[str | None] = [None] * 7
    reached = 59
    try:
        if len(fields) > shift + 60:
            later[:2], reached = (fields[shift + 63], fields[shift + 66]), 66
        if len(fields) > shift + 78 and len(fields) > (usage_at := _after_list(fields, shift + 78, 2)):
            shift = _after_list(fields, usage_at, 6) - 80
            tail = [fields[shift + number] for number in (80, 83, 84, 86, 93)]
            slots_at = _after_list(fields, shift + 95, 2) + 6
            int(tail[0]), int(tail[4])
            later[2:], reached = tail, 96
            if len(fields) > slots_at:
                executing = fields[slots_at + 1 : _after_list(fields, slots_at)] or executing
                reached = 102
    except (IndexError, ValueError):
        reached = 0
    has_gpus = "ngpus_" in (later[3] or fields[13])
    return (*early, *later, *_slots(tuple(executing)), _in_order(tasks) if has_gpus else None), reached


def _after_list(fields: list[str], at: int, width: int = 1) -> int:
    end = at + 1 + width * int(fields[at])
    if not at < end <= len(fields):
        raise ValueError(fields[at])
    return end


@lru_cache(maxsize=4096)
def _slots(entries: tuple[str, ...]) -> tuple[int, int | None, str]:
    slots = Counter[str]()
    for name, count in map(_entry, entries):
        slots[name] += count
    used = +slots
    is_even = len(set(used.values())) <= 1
    listed = ",".join(name if is_even else f"{name}*{count}" for name, count in used.items())
    return slots.total(), len(slots) or None, listed


def _in_order(entries: list[str]) -> str:
    stretches = groupby(map(_entry, entries), key=itemgetter(0))
    return ",".join(f"{name}*{sum(count for _, count in own)}" for name, own in stretches)


def _entry(text: str) -> tuple[str, int]:
    """Return an entry's host and slots: a name is one slot, and `16*name` sixteen."""
    count, star, name = text.rpartition("*")
    return name, min(abs(int(count)), 2**31) if star else 1


def _typed(given: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
    def value(name: str) -> pl.Expr:
        parsed = pl.col(name).cast(frames.DTYPES[COLUMNS[name]], strict=False)
        if COLUMNS[name] in (Kind.NAME, Kind.TEXT):
            return pl.when(parsed != "").then(parsed)
        # Usage and limits that are unknown are -1.
        return pl.when(parsed.is_between(0, 2**62)).then(parsed) if name not in _COUNTED else parsed

    problems: list[frames.Problem] = [
        (value(name).is_null(), frames.quoting(name, name, "is not a whole number")) for name in _COUNTED
    ]
    start = pl.col("start_time")
    jobs = frames.sift(given, problems, rejects).with_columns(map(value, _GIVEN))
    jobs = jobs.with_columns(pl.when(start != 0).then(start))
    impossible = frames.impossible_run(start=start, end=pl.col("event_time"), cores=pl.col("slots"))
    return frames.sift(jobs, [*frames.out_of_bounds(COLUMNS), *impossible], rejects).drop("text")
