"""Signs that a dump was made in a way that loses usage. Each `FILE` is judged by itself."""

from collections import defaultdict
from typing import Any

import polars as pl

from scheduler.reading.batches import FILE, Batch
from scheduler.slurm import states
from scheduler.slurm.versions import EDGE


def note_unknown_states(jobs: pl.DataFrame, batch: Batch) -> None:
    names = jobs.filter(pl.col("outcome") == "unknown").select(FILE, name=states.base(pl.col("job_state")))
    for file, name in _first(names.drop_nulls().unique().sort("name"), 5):
        batch.of(file).warnings.append(
            f"The state {name} is not known. Its runs count, with the outcome 'unknown'."
        )


def note_truncation(jobs: pl.DataFrame, batch: Batch) -> None:
    """Warn if several runs were cut at the same quarter of an hour, with nothing beyond it."""
    ran = jobs.select(FILE, "line", "elapsed", "submit_time", "start_time", "end_time")
    submit, start, end = pl.col("submit_time"), pl.col("start_time"), pl.col("end_time")
    edges = (
        (start == start.min()) & (start % EDGE == 0) & (submit < start),
        (end == end.max()) & (end % EDGE == 0) & (start % 60 != 0),
    )
    is_cut = pl.any_horizontal((at_edge & (submit % 60 != 0)).sum() > 2 for at_edge in edges)
    files = ran.filter(pl.col("elapsed") > 0).group_by("file").agg(pl.first("line"), is_cut=is_cut)
    batch.warn_of(
        files.filter("is_cut"),
        "This looks like the output of sacct --truncate (-T). Runs that cross the edge of its window "
        "are whole only once the next window, or a dump without -T, is loaded.",
    )


class MissingDuplicates:
    """A watch for dumps made without -D, in which a requeued or resized job has only its last record.

    Ids are given out in order of submission, and a requeue resets the submit time. So a job that was
    submitted after a higher id has an earlier record, which a dump made with -D would show.
    """

    def __init__(self) -> None:
        self._suspects = defaultdict[int, list[int]](list)
        self._with_earlier_record: set[tuple[int, int]] = set()

    def see(self, jobs: pl.DataFrame) -> None:
        submit, key = pl.col("submit_time"), ("file", "job_id")
        compared = ("job_id", "printed_id", "job_state", "submit_time", "other_submit_time", "restart_cnt")
        jobs = jobs.select(FILE, *compared).drop_nulls("job_id")
        ran_again = states.base(pl.col("job_state")).is_in(["REQUEUED", "RESIZING", "NODE_FAIL", "PREEMPTED"])
        self._with_earlier_record.update(jobs.filter(ran_again).select(key).rows())
        plain = jobs.filter(pl.col("printed_id") == pl.col("job_id").cast(pl.String))
        late = (submit > submit.cum_min(reverse=True).over("file") + 5) & pl.col(
            "other_submit_time"
        ).is_null()
        plain = plain.sort("job_id", maintain_order=True).with_columns(late=late)
        # Where ids have wrapped, a large part is out of order.
        out_of_order = plain.filter("late", (pl.sum("late") * 4 < pl.len()).over("file"))
        for suspects in (out_of_order, jobs.filter(pl.col("restart_cnt") > 0)):
            for file, job in _first(suspects.select(key), 3):
                self._suspects[file].append(job)

    def warn(self, batch: Batch) -> None:
        for file, suspects in self._suspects.items():
            if self._with_earlier_record.isdisjoint((file, job) for job in suspects):
                batch.of(file).warnings.append(
                    f"Job {suspects[0]} seems to have been requeued or resized, but has no earlier record. "
                    "If the dump was made without sacct -D (--duplicates), such runs are lost."
                )


def _first(rows: pl.DataFrame, count: int) -> list[tuple[Any, ...]]:
    """Return the first rows of each `file`."""
    return rows.filter(pl.int_range(pl.len()).over("file") < count).rows() if len(rows) else []
