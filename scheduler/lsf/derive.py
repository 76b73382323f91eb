"""Turns LSF's records into runs."""

from collections.abc import Mapping

import polars as pl

from scheduler import limits, runs
from scheduler.lsf.fields import JOBS
from scheduler.lsf.gpus import with_gpus
from scheduler.runs import Outcome
from scheduler.tables import Store

_EXIT, _DONE = 32, 64
# Values of exitInfo, from lsbatch.h.
_REASONS = {
    Outcome.PREEMPTED: [1],
    Outcome.TIMEOUT: [5, 6, 12],
    Outcome.CANCELLED: [8, 9, 14, 15, 23],
    Outcome.REQUEUED: [10, 11],
    Outcome.OUT_OF_MEMORY: [16, 20],
    Outcome.NODE_FAILURE: [19, 26],
}


def derive(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    start, end, status = pl.col("start_time"), pl.col("event_time"), pl.col("status")
    project, index = pl.col("project_name").replace("default", None), pl.col("idx")
    cases = [
        *((pl.col("exit_info").is_in(codes), word) for word, codes in _REASONS.items()),
        (status & _DONE > 0, Outcome.COMPLETED),
        (start.is_null(), Outcome.CANCELLED),
        (status & _EXIT > 0, Outcome.FAILED),
    ]
    derived = runs.neutral(
        with_gpus(batch[JOBS.model]),
        mirror=pl.lit(JOBS.model),
        job_id=pl.when(index > 0)
        .then(pl.format("{}[{}]", "job_id", index))
        .otherwise(pl.col("job_id").cast(pl.String)),
        job_number="job_id",
        name="job_name",
        user="user_name",
        project=project,
        default_group=project,
        queue="queue",
        outcome=runs.first_outcome(cases),
        state=pl.concat_str(
            pl.format("status {}", status),
            pl.format("reason {}", "exit_info"),
            separator=", ",
            ignore_nulls=True,
        ),
        submitted_at="submit_time",
        started_at=start,
        ended_at=end,
        elapsed=runs.trusted_elapsed(pl.col("run_time"), span=end - start),
        cores="slots",
        gpus="gpus",
        nodes="node_count",
        hosts="hosts",
        time_limit=pl.when(pl.col("run_limit").is_between(1, limits.RUN_SECONDS)).then("run_limit"),
        cpu_seconds=pl.sum_horizontal("ru_utime", "ru_stime"),
        peak_memory=pl.when(pl.col("max_rmem") > 0).then((pl.col("max_rmem") + 1023) // 1024),
    )
    return runs.note_unshown(derived, store)
