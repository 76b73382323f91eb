"""Turns PBS's records into runs. Each run depends only on what is stored, and not on the order of loading."""

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from scheduler import limits, runs
from scheduler.pbs import timeline
from scheduler.pbs.events import Event
from scheduler.pbs.fields import JOBS
from scheduler.reading import frames
from scheduler.runs import Outcome
from scheduler.tables import Store

_TASK = ["job_number", "array_index"]
# Exit statuses, from job.h of OpenPBS and pbs_job.h of Torque.
_PRO = {
    Outcome.REQUEUED: [-11, -12],
    Outcome.NODE_FAILURE: [-14, -20],
    Outcome.OUT_OF_MEMORY: [-26, -27],
    Outcome.TIMEOUT: [-28, -29],
}
_TORQUE = {Outcome.OUT_OF_MEMORY: [-10], Outcome.TIMEOUT: [-11, -12]}
_TERMINATED = 256 + 15
# CPU time and walltime come from different clocks and polls.
_SPARE_SECONDS, _SPARE_SHARE = 60, 1.05


def derive(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    records, clock = _affected_records(batch[JOBS.model], store)
    jobs = _parts(records, clock)
    start, end, is_open = pl.col("start_time"), pl.col("end_time"), pl.col("is_open")
    jobs = jobs.with_columns(
        ran=start.is_not_null() & pl.col("until").is_not_null(),
        cores=pl.coalesce("cores", pl.when(pl.col("used_walltime").is_not_null()).then("req_cores")),
        node_count=pl.when(pl.col("node_count") > 0).then("node_count"),
    ).with_columns(
        elapsed=_elapsed(), gpus=pl.when(pl.col("cores") > 0).then(pl.coalesce("gpus", "req_gpus").clip(0))
    )
    if len(lost := jobs.filter(is_open, pl.col("open_until") + 86400 < clock)["job_id"]):
        store.warn(
            f"Some jobs ({len(lost):,}, such as {lost[0]}) have a start and no end, a day past their limit. "
            "They count up to that limit until their end is loaded."
        )
    if len(unended := jobs.filter(end.is_null(), fate=Outcome.UNKNOWN.value)["job_id"]):
        store.warn(
            f"Some attempts ({len(unended):,}, such as one of {unended[0]}) have no end, though their jobs "
            "started again. They hold up a closing until it is loaded, or stated with `hpcreport endrun`."
        )
    memory = pl.coalesce("memory", "req_mem", pl.col("req_pmem").clip(0, 2**36) * pl.col("cores")) // 2**20
    peak = pl.col("used_mem") / pl.col("node_count").fill_null(1) / 2**20
    derived = runs.neutral(
        jobs,
        mirror=pl.lit(JOBS.model),
        job_id="job_id",
        job_number="job_number",
        name="job_name",
        user="user_name",
        unix_group="group_name",
        default_group="group_name",
        account="account",
        project="project",
        queue="queue",
        outcome=_outcome(),
        state=pl.concat_str(
            "record_type", pl.format("exit {}", "exit_status"), separator=", ", ignore_nulls=True
        ),
        submitted_at="ctime",
        eligible_at="etime",
        started_at=pl.when("ran").then(start),
        ended_at=pl.when("ran").then(end).otherwise(pl.coalesce(end, start)),
        counted_until=pl.when("ran").then("until"),
        elapsed="elapsed",
        cores="cores",
        gpus="gpus",
        gpu_type=pl.when(pl.col("gpus") > 0).then("gpu_type"),
        nodes="node_count",
        hosts="hosts",
        memory=pl.when(memory.is_between(1, 2**34)).then(memory),
        time_limit=pl.when(pl.col("req_walltime").is_between(1, limits.RUN_SECONDS)).then("req_walltime"),
        cpu_seconds="used_cput",
        peak_memory=pl.when(peak > 0).then(peak.ceil()),
    )
    # A restart has a run only until the end of that part is loaded, so it must say when it has none.
    idle = records.filter(event=Event.RESTARTED.value).join(derived, on="id", how="anti").select("id", "line")
    return pl.concat([runs.note_unshown(derived, store), idle], how="diagonal")


def _affected_records(changed: pl.DataFrame, store: Store) -> tuple[pl.DataFrame, int]:
    """Return all records of the batch's jobs and of those that ran on, and how far the log has come."""
    causes, times = changed.select("job_number", "line"), changed["known_until"].drop_nulls().sort()
    if len(times):
        before = store.highest(JOBS, "known_until", below=times[0]) or limits.FIRST_TIME
        running = store.above(JOBS, "open_until", before, only=("job_number", "start_time"))
        newest = changed.sort("known_until")["line"].tail(1)
        ran_on = running.filter(pl.col("start_time").fill_null(0) <= times[-1]).select(
            "job_number", line=newest.item()
        )
        causes = pl.concat([causes, ran_on], how="vertical_relaxed")
    causes = causes.unique("job_number", keep="first", maintain_order=True).rename({"line": "cause"})
    records = store.find(JOBS, "job_number", causes["job_number"]).join(causes, on="job_number")
    # A run that another record changes points at that record's line, since its own is not in this file.
    line = pl.when(pl.col("import_id") == store.import_id).then("line").otherwise("cause")
    return records.with_columns(line=line), max([store.highest(JOBS, "known_until") or 0, *times.tail(1)])


def _parts(records: pl.DataFrame, clock: int) -> pl.DataFrame:
    """Return a row for each run, as `timeline.parts_of` gives them. Most jobs are a single record."""
    event, start, end = pl.col("event"), pl.col("start_time"), pl.col("end_time")
    is_attempt = event.is_null() & pl.col("requeue_stamp").is_null()
    tells_more = ~is_attempt & event.is_in([Event.DELETED.value, Event.ABORTED.value]).not_().fill_null(True)
    is_involved = tells_more.any() | ((is_attempt & end.is_null()).any() & (pl.len() > 1))
    records = records.with_columns(is_involved=is_involved.over(_TASK))
    is_open = end.is_null() & start.is_not_null()
    plain = records.filter(is_attempt, ~pl.col("is_involved")).with_columns(
        is_open=is_open,
        until=pl.when(is_open).then(pl.col("open_until").clip(None, clock)).otherwise(end),
        paused=pl.lit(0, pl.Int64),
        fate=pl.lit(None, pl.String),
    )
    jobs: dict[tuple[int, int | None], list[frames.Row]] = defaultdict(list)
    for row in records.filter("is_involved").iter_rows(named=True):
        jobs[row["job_number"], row["array_index"]].append(row)
    rows = [row for job in jobs.values() for row in timeline.parts_of(job, clock)]
    return pl.concat([plain, frames.from_rows(rows, plain.schema)])


def _elapsed() -> pl.Expr:
    """Return the walltime, or the time that the job held its nodes if the walltime can't be right.

    A node's daemon that restarts can reset the walltime. The CPU time then fits only the whole span.
    """
    walltime, cpu = pl.col("used_walltime"), pl.col("used_cput")
    span = pl.col("until") - pl.col("start_time")
    held = span - pl.col("paused")
    pace = pl.col("cores") * _SPARE_SHARE
    was_reset = (cpu > (walltime + _SPARE_SECONDS) * pace) & (cpu <= (held + _SPARE_SECONDS) * pace)
    trusted = runs.trusted_elapsed(walltime, span=span)
    return pl.when(was_reset.fill_null(False) | trusted.ne_missing(walltime)).then(held).otherwise(walltime)


def _outcome() -> pl.Expr:
    status, is_pro = pl.col("exit_status"), pl.coalesce("exec_vnode", "req_select", "run_count").is_not_null()
    cases = [
        (pl.col("is_open"), Outcome.RUNNING),
        (pl.col("record_type") == "R", Outcome.REQUEUED),
        (pl.col("end_time").is_null(), Outcome.FAILED),
        (~pl.col("ran"), Outcome.CANCELLED),
        (status == 0, Outcome.COMPLETED),
        (status.is_in([_TERMINATED, -10]) & (pl.col("elapsed") >= pl.col("req_walltime")), Outcome.TIMEOUT),
        (status == _TERMINATED, Outcome.CANCELLED),
        *((is_pro & status.is_in(codes), word) for word, codes in _PRO.items()),
        *((~is_pro & status.is_in(codes), word) for word, codes in _TORQUE.items()),
        (status.is_not_null(), Outcome.FAILED),
    ]
    return pl.coalesce("fate", runs.first_outcome(cases))
