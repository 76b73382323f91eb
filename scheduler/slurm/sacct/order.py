"""Finds the records that break a dump's order.

`sacct` prints jobs in order of submission, and Slurm gives out ids in that order. Records in a job's name
stand directly below that job, so they show as a short stretch that is out of order. Honest files are out of
order too, where they were sorted, or joined without a header. A stretch that has such an explanation stays.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

# Slurm allows a name 1,024 bytes, which hold fewer records than this.
LONGEST_STRETCH = 20
# So many jobs above a stretch show how fast the ids grow.
NEIGHBOURS = 50
_LEAST_LEAP = 10


class Job(NamedTuple):
    line: int
    dump: int
    number: int
    submit: int
    end: int | None
    repeats: bool  # the same attempt stands elsewhere in the file, and the two agree
    contradicts: bool
    is_contradicted: bool


def is_mostly_kept(submit: pl.Expr) -> pl.Expr:
    """Tell whether the order breaks, but so seldom that the breaks are worth a look."""
    descents = (submit.diff() < 0).sum().cast(pl.Int64)
    return (descents > 0) & ((descents - 1) * 4 <= pl.len())


def out_of_order(jobs: pl.DataFrame, cells: pl.DataFrame) -> list[int]:
    """Return the lines that break the order. `jobs` has the fields of `Job`, and `cells` all their values."""
    descents = (jobs["submit"].diff() < 0).arg_true().to_list()
    rows = [Job(*row) for row in jobs.select(Job._fields).iter_rows()]
    found = list(_stretches(rows, descents))
    certain = [each for each in found if each.is_certain()]
    doubtful = [each for each in found if not each.is_certain() and not each.begins_a_dump]
    lines = [job.line for each in certain for job in each.jobs]
    if len(lines) * 2 > len(rows):
        return []
    # One stretch with an honest reason shows that this file keeps no order that could be broken.
    more = [job.line for each in doubtful for job in each.jobs]
    is_ordered = len(more) * 4 <= len(rows) and not any(each.may_be_joined() for each in doubtful)
    if more and is_ordered and not _is_sorted(cells.filter(~jobs["line"].is_in(lines))):
        return lines + more
    return lines


class _Stretch(NamedTuple):
    above: Sequence[Job]
    jobs: Sequence[Job]
    below: Job | None
    highest_id: int  # of all the jobs above

    @property
    def begins_a_dump(self) -> bool:
        """Tell whether a header stands where the order breaks."""
        return self.above[-1].dump != (self.below or self.jobs[-1]).dump

    def is_certain(self) -> bool:
        """Tell whether no sorting or joining explains the stretch: it contradicts, or its ids are far off."""
        if any(job.repeats for job in self.jobs) or (self.begins_a_dump and self.below is None):
            return False
        fits_in_a_name = not self.begins_a_dump and len(self.jobs) <= LONGEST_STRETCH
        if fits_in_a_name and any(job.contradicts or job.is_contradicted for job in self.jobs):
            return True
        numbers = [job.number for job in (*self.above, self.below) if job]
        far = max(self.highest_id, *numbers) + max(numbers) - min(numbers) + _LEAST_LEAP
        return all(job.number > far for job in self.jobs)

    def may_be_joined(self) -> bool:
        """Tell whether a later dump may begin here, with old jobs that were still there in its window."""
        previous = self.above[-1]
        return (
            len(self.jobs) > LONGEST_STRETCH
            or any(job.repeats for job in self.jobs)
            or all(
                job.submit < previous.submit <= (job.end or previous.submit) and job.number <= self.highest_id
                for job in self.jobs
            )
        )


def _stretches(jobs: list[Job], descents: list[int]) -> Iterator[_Stretch]:
    """Yield a stretch for each descent: the jobs below it are too early, or those above it too late."""
    kept: list[Job] = []
    done = highest = 0
    for at in descents:
        if at <= done:
            continue
        first, end = at - 1, at
        while end < len(jobs) and jobs[end].submit < jobs[at - 1].submit:
            end += 1
        while first > max(done, at - LONGEST_STRETCH) and jobs[first - 1].submit > jobs[at].submit:
            first -= 1
        before = jobs[first - 1] if first > done else kept[-1] if kept else None
        if before and before.submit <= jobs[at].submit and _is_smoother(jobs, before, first, at, end):
            start, end = first, at
        else:
            start = at
        kept += jobs[done:start]
        highest = max([highest, *(job.number for job in jobs[done:start])])
        yield _Stretch(kept[-NEIGHBOURS:], jobs[start:end], jobs[end] if end < len(jobs) else None, highest)
        done = end


def _is_smoother(jobs: list[Job], before: Job, first: int, at: int, end: int) -> bool:
    """Tell whether ids jump less without the late jobs above a descent than without the early ones below."""

    def jumps(*jobs: Job) -> int:
        return sum(abs(one.number - other.number) for one, other in pairwise(jobs))

    after = jobs[end : end + 1]
    gain = jumps(before, *jobs[first:at], *after) - jumps(before, *jobs[at:end], *after)
    return gain > 0 or (gain == 0 and all(job.is_contradicted for job in jobs[first:at]))


def _is_sorted(cells: pl.DataFrame) -> bool:
    """Tell whether a spreadsheet may have sorted the rows by a column, as numbers or as text."""
    for column in cells.iter_columns():
        readings = [column]
        if column.dtype == pl.String:
            lower = column.str.to_lowercase()
            padded = lower.str.replace_all(r"\d+", "000000000000$0").str.replace_all(r"0*(\d{12})", "$1")
            readings += [
                lower,
                lower.str.replace_all(r"[\W_]", ""),
                padded,
                column.cast(pl.Float64, strict=False),
            ]
        for values in map(pl.Series.drop_nulls, readings):
            is_monotonic = values.is_sorted() or values.is_sorted(descending=True)
            has_most = len(values) * 2 > column.count()
            if is_monotonic and has_most and (values.n_unique() > 1 or column.has_nulls()):
                return True
    return False
