"""Turns Grid Engine's records into runs."""

from collections.abc import Mapping

import polars as pl

from scheduler import runs
from scheduler.gridengine.fields import JOBS, TASKS
from scheduler.gridengine.gpus import with_gpus
from scheduler.reading import frames
from scheduler.runs import Outcome
from scheduler.tables import Store

_JOB = ["ge_job_number", "ge_task_number"]
# Values of `failed`, from sge_status(5).
_RESCHEDULED = [24, 25]
_HOST_LOST = [18, 19, 20, 21]
_KILLED = [17, 100]
_LIMIT_ENFORCED = 37
_LAST_KNOWN_FAULT = 38


def derive(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    jobs = _with_tasks(batch, store)
    start, end, wallclock = pl.col("ge_start_time"), pl.col("ge_end_time"), pl.col("ge_ru_wallclock")
    ran = start.is_not_null() & end.is_not_null()
    limit = pl.col("ge_category").str.extract(r"[ ,]h_rt=([^, ]+)")
    jobs = jobs.with_columns(
        elapsed=pl.when(wallclock > 0).then(frames.whole(wallclock)).otherwise(end - start), limit=limit
    ).with_columns(time_limit=pl.col("limit").cast(pl.Int64, strict=False))
    if jobs["time_limit"].null_count() > jobs["limit"].null_count():
        jobs = jobs.with_columns(
            pl.col("time_limit").fill_null(frames.whole(frames.duration(pl.col("limit"))))
        )
    number, task = pl.col("ge_job_number"), pl.col("ge_task_number")
    derived = runs.neutral(
        jobs,
        mirror=pl.lit(JOBS.model),
        job_id=pl.when(task > 0).then(pl.format("{}.{}", number, task)).otherwise(number.cast(pl.String)),
        job_number=number,
        name="ge_job_name",
        user="ge_owner",
        unix_group="ge_group",
        default_group="ge_group",
        account="ge_account",
        project="ge_project",
        department="ge_department",
        queue="ge_qname",
        outcome=_outcome(),
        state=pl.format("failed {}, exit {}", "ge_failed", "ge_exit_status"),
        submitted_at="ge_submission_time",
        started_at=pl.when(ran).then(start),
        ended_at=end,
        elapsed="elapsed",
        cores="ge_slots",
        gpus="gpus",
        # The record of a parallel job names its master host only.
        nodes=pl.when(pl.col("ge_slots") == 1).then(1),
        time_limit="time_limit",
        cpu_seconds=pl.sum_horizontal("ge_cpu", "parts_cpu"),
        peak_memory=pl.max_horizontal(_resident(), "parts_memory"),
        hosts=pl.coalesce("all_hosts", "ge_hostname"),
    )
    return runs.note_unshown(derived, store)


def _with_tasks(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    """Return the batch's jobs and those of its parallel tasks, with their GPUs and their tasks' usage."""
    jobs = batch[JOBS.model]
    numbers = pl.concat([jobs["ge_job_number"], batch[TASKS.model]["ge_job_number"]])
    tasks = store.find(TASKS, "ge_job_number", numbers).select(
        *_JOB,
        "import_id",
        "line",
        part="id",
        part_start="ge_start_time",
        cpu="ge_cpu",
        memory=_resident(),
        host="ge_hostname",
    )
    parents = store.find(JOBS, "ge_job_number", tasks["ge_job_number"])
    attempts = parents.select("id", *_JOB, run_start="ge_start_time", run_end="ge_end_time")
    jobs = pl.concat([jobs, parents.join(jobs.select("id"), on="id", how="anti")])
    attached = runs.nearest_run(tasks.join(attempts, on=_JOB))
    masters = attached.join(jobs.select("id", "ge_hostname"), on="id").group_by("id")
    others = pl.col("host").filter(pl.col("host") != pl.col("ge_hostname")).unique().sort()
    hosts = masters.agg(all_hosts=pl.col("ge_hostname").head(1).append(others).str.join(","))
    jobs = jobs.join(hosts, on="id", how="left", maintain_order="left")
    return with_gpus(runs.with_parts(jobs, attached, import_id=store.import_id), attached, store)


def _resident() -> pl.Expr:
    mebibytes = pl.max_horizontal(pl.col("ge_ru_maxrss") / 2**10, pl.col("ge_maxrss") / 2**20)
    return pl.when(mebibytes > 0).then(mebibytes.ceil().cast(pl.Int64))


def _outcome() -> pl.Expr:
    failed = pl.col("ge_failed")
    stopped = failed.is_in([*_KILLED, _LIMIT_ENFORCED])
    cases = [
        ((failed == 0) & (pl.col("ge_exit_status") == 0), Outcome.COMPLETED),
        (failed.is_in(_RESCHEDULED), Outcome.REQUEUED),
        (failed.is_in(_HOST_LOST), Outcome.NODE_FAILURE),
        (stopped & (pl.col("ge_qdel_info") != "NONE"), Outcome.CANCELLED),
        (stopped & (pl.col("elapsed") >= pl.col("time_limit")), Outcome.TIMEOUT),
        ((failed == _LIMIT_ENFORCED) & pl.col("time_limit").is_null(), Outcome.TIMEOUT),
        (failed.is_in(_KILLED), Outcome.CANCELLED),
        (failed.is_between(0, _LAST_KNOWN_FAULT), Outcome.FAILED),
    ]
    return runs.first_outcome(cases)
