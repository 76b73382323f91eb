"""The detection of rejected lines that have been mended and loaded again.

In doubt, a line goes on waiting.
"""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, tzinfo

import polars as pl
from django.db.models import Exists, OuterRef, Q, QuerySet

from accounting.imports.files import SourceFile
from accounting.imports.models import Import, RejectedLine
from accounting.usage.models import Run
from scheduler import bad_lines, limits
from scheduler.reading.batches import Reject
from scheduler.runs import Outcome

_MOST_LINES, _CHUNK = 1_000, 500
_NUMBER = re.compile(r"(?<!\d)\d{1,18}(?!\d)", re.ASCII)
# Seconds, or Grid Engine's thousandths or millionths of them.
_UNIX_TIME = re.compile(r"(?<![\d.])(\d{10})(?:\d{3}){0,2}(?![\d.])", re.ASCII)
_LOCAL_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", re.ASCII)


def note_mended(*, entry: Import, zone: tzinfo) -> None:
    """Mark the lines whose own runs this import has brought."""
    new = Q(pk__range=(entry.next_id - entry.new, entry.next_id)) if entry.new and entry.next_id else None
    mended = mended_lines(waiting_lines(entry), Run.objects.filter(imported_by=entry), new=new, zone=zone)
    RejectedLine.objects.filter(pk__in=mended).update(mended_by=entry)


def waiting_lines(entry: Import) -> list[RejectedLine]:
    return list(_waiting(entry).only("line", "text")[:_MOST_LINES])


def mended_lines(lines: list[RejectedLine], runs: QuerySet[Run], *, new: Q | None, zone: tzinfo) -> list[int]:
    """Return the ids of the lines that stood for one of the runs. A `new` run may be told by its line."""
    numbers = {line.pk: set(_NUMBER.findall(line.text)) for line in lines}
    wanted = sorted({int(each) for own in numbers.values() for each in own})
    conditions = [Q(job_number__in=wanted[at : at + _CHUNK]) for at in range(0, len(wanted), _CHUNK)]
    if lines and new is not None:
        conditions.append(new & Q(line__in={line.line for line in lines}))
    by_number, by_line = defaultdict(list), defaultdict(list)
    for condition in conditions:
        for run in runs.filter(condition):
            by_number[str(run.job_number)].append(run)
            by_line[run.line].append(run)
    mended = []
    for line in lines:
        times = _times(line.text, zone)
        near = (by_line[line.line], *(by_number[each] for each in numbers[line.pk]))
        if any(_is_its_run(line, times, run) for found in near for run in found):
            mended.append(line.pk)
    return mended


def read_otherwise(entry: Import) -> QuerySet[RejectedLine]:
    """Return the waiting lines of this format that were read with other options, or by another release."""
    return (
        _waiting(entry).filter(found_by__format=entry.format).exclude(found_by__fingerprint=entry.fingerprint)
    )


def note_read(*, entry: Import, file: SourceFile, rejects: list[Reject]) -> None:
    """Mark the lines that this import could read as they stand, as a newer release can."""
    earlier = read_otherwise(entry).filter(line__gte=file.first_line)
    bad = {reject.line for reject in rejects}
    rows = [row for row in earlier.values_list("pk", "line", "text") if row[1] not in bad]
    if not rows:
        return
    waiting = pl.DataFrame(rows, ["pk", "line", "text"], orient="row")
    text, last = file.text(first_line=file.first_line), max(row[1] for row in rows)
    key = [pl.col("line"), pl.col("text").str.strip_chars()]
    for block, _ in text.blocks():
        # A last line with no newline may only have been put off.
        if text.unterminated_line:
            break
        for part in waiting.join(block, on=key, how="semi").iter_slices(_CHUNK):
            RejectedLine.objects.filter(pk__in=part["pk"].to_list()).update(mended_by=entry)
        if text.next_line > last:
            break


def reviewed_before(*, entry: Import, is_log: bool) -> set[tuple[int, str]]:
    """Return the number and text of this file's lines that staff have dealt with, so none is asked twice.

    A log may have grown since, but its lines are unique. Those of a dump, such as an error, need not be.
    """
    lines = RejectedLine.objects.filter(
        reviewed=True, found_by__cluster=entry.cluster, found_by__format=entry.format
    )
    lines = lines if is_log else lines.filter(found_by__checksum=entry.checksum)
    return set(lines.values_list("line", "text"))


def _waiting(entry: Import) -> QuerySet[RejectedLine]:
    # The bad lines of a file of several clusters are kept with the first one's import.
    firsts = Import.objects.filter(cluster=entry.cluster, part_of=OuterRef("found_by"))
    lines = RejectedLine.unreviewed().filter(Q(found_by__cluster=entry.cluster) | Exists(firsts))
    return lines.exclude(found_by__in=[entry.pk, entry.part_of_id or 0])


def _times(text: str, zone: tzinfo) -> set[int]:
    times = set(map(int, _UNIX_TIME.findall(text)))
    for each in _LOCAL_TIME.findall(text):
        with suppress(ValueError, OverflowError):
            local = datetime.fromisoformat(each).replace(tzinfo=zone)
            times |= {int(local.replace(fold=fold).timestamp()) for fold in (0, 1)}
    return times


def _is_its_run(line: RejectedLine, times: set[int], run: Run) -> bool:
    """Return whether a run is the one that a bad line stood for.

    An array's tasks can share their times, and a job's attempts its id. Any field may be damaged.
    """
    is_job = bad_lines.names_job(line.text, job_id=run.job_id, job_number=run.job_number, mirror=run.mirror)
    is_open = bad_lines.is_open(line.text, state=run.state)
    if is_job is False or not (run.ended_at or is_open):
        return False
    submit, eligible, start, end = (
        int(each.timestamp()) if each else None
        for each in (run.submitted_at, run.eligible_at, run.started_at, run.ended_at)
    )
    same_place = line.line == run.line
    if not is_job:
        return same_place and bool(start or end) and {start, end} - {None} <= times

    def has_time_after(moment: int) -> bool:
        return any(0 < each - moment <= limits.RUN_SECONDS for each in times)

    if end in times:
        # One attempt can end in the second in which the next begins.
        return start in times or same_place or not has_time_after(end or 0)
    # An end that is only inferred, as from the next attempt, is not the one that the line held.
    if run.outcome == Outcome.UNKNOWN and not is_open:
        return False
    if start and start in times:
        return same_place or not has_time_after(start)
    return same_place and times <= {submit, eligible}
