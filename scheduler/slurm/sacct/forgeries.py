"""Rejects the records of a dump that seem to be part of a job's name."""

import polars as pl

from scheduler.reading import contradictions, frames
from scheduler.reading.batches import FILE, Reject
from scheduler.slurm import states
from scheduler.slurm.sacct import order
from scheduler.slurm.versions import EDGE
from scheduler.tables import Kind, all_of, old

_OUT_OF_ORDER = (
    "it breaks the dump's order of submission, and may be text that a user typed; "
    "make the dump again with a random --delimiter, as the manual shows"
)
OWNER = ("user_name", "group_name", "account", "partition", "qos", "wckey", "tres_alloc_str")
_NEEDED = all_of(Kind.TEXT, " ".join(("cluster", "job_state", *OWNER))) | {"num_cpus": Kind.INTEGER}
_IS_JOB = pl.col("step_id").is_null()
_START, _END, _STATE = pl.col("start_time"), pl.col("end_time"), states.base(pl.col("job_state"))
_ATTEMPT = ("cluster", pl.coalesce(pl.col("job_id").cast(pl.String), "printed_id"), "submit_time")


class ForgeryFilter:
    """A filter over one file's typed rows, which have the number of their `dump`."""

    def __init__(self) -> None:
        self._finished = contradictions.FinishedRecords(
            key=("dump", *_ATTEMPT),
            facts=(*OWNER, "num_cpus", _STATE),
            # `--truncate` ends a job that started after its window before its start.
            is_finished=_IS_JOB & ~(_STATE.is_in([*states.OPEN]) | (_END < _START)).fill_null(False),
            spans=("start_time", "end_time", "elapsed"),
            # Its pieces differ too, but meet on a window's edge.
            may_differ=((old("end_time") <= _START) & (old("end_time") % EDGE == 0))
            | ((old("start_time") >= _END) & (_END % EDGE == 0)),
        )
        self._above: list[pl.DataFrame] = []
        self.waiting: list[pl.DataFrame] = []

    def sift(self, rows: pl.DataFrame, rejects: list[Reject], *, goes_on: bool) -> pl.DataFrame:
        """Keep the rows that pass.

        If the table `goes_on`, its last jobs wait to be judged with the next rows.
        """
        rows = pl.concat([*self.waiting, rows], how="diagonal_relaxed")
        jobs = frames.complete(rows.filter(_IS_JOB), _NEEDED)
        contradicting = self._finished.contradicted(jobs)
        window = pl.concat([*self._above, jobs], how="diagonal_relaxed")
        lines = _misplaced(window, contradicting)
        misplaced = pl.col("line").is_in(lines)
        if len(contradicting):
            # Of two that disagree, one that is out of order does not count against the other.
            either = self._finished.contradicted(jobs.filter(~misplaced))
            contradicting = pl.concat([either, contradicting.filter(misplaced)])
        if goes_on and len(jobs):
            settled = rows["line"].search_sorted(jobs["line"].tail(order.LONGEST_STRETCH)[0])
            self.waiting, rows = [rows.slice(settled)], rows.head(settled)
        else:
            self.waiting = []
        passed = pl.col("line") <= (rows["line"][-1] if len(rows) else 0)
        if len(contradicting) or lines:
            earlier = pl.col("line").replace_strict(*contradicting, default=None, return_dtype=pl.Int64)
            contradicts = (earlier.is_not_null(), contradictions.reason(earlier))
            rows = frames.sift(rows, [contradicts, (misplaced, _OUT_OF_ORDER)], rejects)
            passed = pl.col("line").is_in(rows["line"].implode())
        jobs = jobs.filter(passed)
        self._finished.remember(jobs)
        above = pl.concat([*self._above, jobs.tail(order.NEIGHBOURS)], how="diagonal_relaxed")
        self._above = [above.tail(order.NEIGHBOURS)] if goes_on else []
        return rows


def _misplaced(jobs: pl.DataFrame, contradicting: pl.DataFrame) -> list[int]:
    if jobs["submit_time"].is_sorted():
        return []
    # A time in the hour that the clocks repeat has no certain place.
    placed = jobs.select("line", "cluster", "submit_time", "other_submit_time").drop_nulls("submit_time")
    placed = placed.filter(pl.col("other_submit_time").is_null())
    placed = placed.filter(order.is_mostly_kept(pl.col("submit_time")).over(FILE, "cluster"))
    jobs = jobs.filter(pl.col("line").is_in(placed["line"].implode()))
    contradicts = pl.col("line").is_in(contradicting["line"].implode())
    attempt = [part if isinstance(part, str) else part.alias("id") for part in _ATTEMPT]
    lines = []
    for _, part in jobs.group_by(FILE, "cluster"):
        printed = pl.col("printed_id").str.extract(r"^(\d+)").cast(pl.Int64)
        compared = part.select(
            "line",
            "dump",
            number=pl.coalesce(printed, "job_id"),
            submit="submit_time",
            end="end_time",
            repeats=(pl.len().over(attempt) > 1) & ~contradicts.any().over(attempt),
            contradicts=contradicts,
            is_contradicted=pl.col("line").is_in(contradicting["line_old"].implode()),
        )
        cells = part.select(pl.col(pl.String, pl.Int64, pl.Float64)).drop("line")
        lines += order.out_of_order(compared, cells)
    return lines
