"""Makes mirror records of slurmdbd's jobs and steps, whichever format they came in."""

from collections.abc import Iterator

import polars as pl

from scheduler.reading import frames
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.slurm import ids, resources, signs, states, tres, versions
from scheduler.slurm.fields import JOB, STEP
from scheduler.slurm.tables import JOBS, STEPS
from scheduler.tables import Kind

_COLUMNS = {**JOB, **STEP, "cluster": Kind.NAME}
_START, _END, _ELAPSED = pl.col("start_time"), pl.col("end_time"), pl.col("elapsed")
_SUSPENDED = pl.col("suspended").fill_null(0)


class Accounting:
    """The state of one file, from its first batch to its last."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._newest_event: int | None = None
        self._unmeasured: list[pl.DataFrame] = []
        self._duplicates = signs.MissingDuplicates()

    def add(self, rows: pl.DataFrame, batch: Batch) -> None:
        """Put typed rows into the batch. A column that `rows` lacks is one that the source lacks."""
        given = set(rows.columns)
        rows = ids.with_ids(frames.complete(rows, _COLUMNS))
        rows = frames.sift(rows, frames.out_of_bounds(_COLUMNS), batch.rejects)
        is_step = pl.col("step_id").is_not_null()
        events = rows.select(pl.max_horizontal("submit_time", "start_time", "end_time").max()).item()
        self._newest_event = max(filter(None, [events, self._newest_event]), default=None)

        jobs = _jobs(rows.filter(~is_step), given, batch)
        self._duplicates.see(jobs)
        unmeasured = _START.is_not_null() & _END.is_null() & _ELAPSED.is_null()
        if len(waiting := jobs.filter(unmeasured)):
            self._unmeasured.append(waiting)
        steps = rows.filter(is_step).with_columns(
            state="job_state", start_time=pl.coalesce(_START, "submit_time")
        )
        batch.records = {
            JOBS.model: jobs.filter(~unmeasured),
            STEPS.model: steps.select("line", "cluster", *STEP),
        }

    def finish(self) -> Iterator[Batch]:
        """Count running jobs with no elapsed time up to the observation, which only the whole file gives."""
        observed = self._options.observation(self._newest_event)
        for jobs in self._unmeasured:
            batch = Batch()
            jobs = jobs.with_columns(elapsed=(observed - _START - _SUSPENDED).clip(0))
            batch.records[JOBS.model] = frames.sift(jobs, _impossible(), batch.rejects)
            yield batch
        self._duplicates.warn(batch := Batch())
        yield batch


def _jobs(jobs: pl.DataFrame, given: set[str], batch: Batch) -> pl.DataFrame:
    jobs = tres.with_amounts(jobs, "tres_alloc_str").with_columns(
        outcome=states.outcome(pl.col("job_state")), accounted=True
    )
    signs.note_unknown_states(jobs, batch)
    signs.note_truncation(jobs, batch)
    outcome = pl.col("outcome")
    # For a moment, a task that has just started has a record with made-up owners.
    placeholder = (outcome == "pending") & (pl.col("name") == "allocation") & pl.col("partition").is_null()
    # `--truncate` prints a job that started after the window as ending before its start.
    cut_off = ((_END < _START) & (_ELAPSED == 0) & (_END % 60 == 0)).fill_null(False)
    jobs = jobs.with_columns(
        *(
            _unless(placeholder, name)
            for name in ("printed_id", "job_number", "name", "group_name", "group_id")
        ),
        *(_unless(cut_off, name) for name in ("job_state", "start_time", "end_time")),
    )
    is_open = outcome.is_in(["pending", "running"])
    # `--truncate` ends a running job with the window. The next piece must meet that end.
    is_piece = (outcome == "running") & (_END % versions.EDGE == 0)
    paused = pl.when(is_piece & (_END > _START + _ELAPSED)).then(_END - _START - _ELAPSED)
    jobs = jobs.with_columns(
        pl.coalesce("suspended", paused),
        pl.coalesce(_ELAPSED, pl.when(is_piece).then(_END - _START - _SUSPENDED)),
        _unless((outcome == "pending") | _never_started(given), "start_time"),
        _unless(is_open, "end_time"),
        # Without steps (-X), sacct prints zero for a CPU time that it doesn't know.
        _unless(pl.col("total_cpu") == 0, "total_cpu"),
        num_cpus=pl.coalesce(_unless(pl.col("num_cpus") == 0, "num_cpus"), "tres_cpu", "num_cpus"),
    )
    has_ended = ~is_open & (outcome != "unknown")
    jobs = jobs.with_columns(
        end_time=pl.coalesce(_END, pl.when(has_ended).then(_START + _ELAPSED + _SUSPENDED))
    )
    problems: list[frames.Problem] = [
        (pl.col("submit_time").is_null(), "it has no submit time"),
        (_START.is_null() & (_ELAPSED > 0) & (outcome != "pending"), "it has elapsed time but no start"),
        (_START.is_not_null() & pl.col("num_cpus").is_null(), "it started, but has no count of CPUs"),
        *_impossible(),
    ]
    jobs = frames.sift(jobs, problems, batch.rejects)
    resources.note_unshown(jobs, given, batch)
    return jobs.select("line", "text", "cluster", *JOB)


def _never_started(given: set[str]) -> pl.Expr:
    """Tell whether a job ended in the queue.

    Some versions give such a job a start equal to its end, and even an AllocTRES.
    """
    evidence = [pl.col(name).is_null() for name in ("tres_alloc_str", "nodes") if name in given]
    unallocated = pl.any_horizontal(
        pl.all_horizontal(evidence or [False]),
        "none_assigned" if "none_assigned" in given else False,
        # Without its nodes to go by, hardly any job is cancelled in the second in which it starts.
        pl.col("nodes").is_null() & states.base(pl.col("job_state")).is_in(["CANCELLED", "DEADLINE"]),
    )
    return unallocated & (pl.coalesce(_ELAPSED, _END - _START) == 0)


def _impossible() -> list[frames.Problem]:
    held = _ELAPSED + _SUSPENDED.clip(0)
    return [
        (_ELAPSED < 0, "its elapsed time is negative"),
        *frames.impossible_run(start=_START, end=_END, elapsed=held, cores=pl.col("num_cpus")),
    ]


def _unless(test: pl.Expr, name: str) -> pl.Expr:
    return pl.when(~test.fill_null(False)).then(pl.col(name))
