"""Turns Slurm's records into runs."""

from collections.abc import Mapping

import polars as pl

from scheduler import runs
from scheduler.reading import frames
from scheduler.slurm import attempts, ids, resources, states, tres
from scheduler.slurm.fields import IDS
from scheduler.slurm.tables import JOBS, STEPS
from scheduler.tables import Store

# NVML reports no utilization for a part of a GPU (MIG), whose types are such as a100_3g.20gb.
_PART_OF_A_GPU = r"\dg\.\d+gb"


def derive(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    jobs = attempts.end_superseded(_with_steps(attempts.with_open_attempts(batch, store), store), store)
    jobs = resources.with_held(tres.with_amounts(jobs, "tres_alloc_str"))
    submit, start, end = pl.col("submit_time"), pl.col("start_time"), pl.col("end_time")
    suspended = pl.col("suspended").fill_null(0).clip(0)
    elapsed = pl.coalesce("elapsed", end - start - suspended)
    until = pl.coalesce(end, start + elapsed + suspended)
    # After a resize the new record may repeat the old start; the time before its submission is the old one's.
    overlap = pl.when(submit <= until).then(submit - start).fill_null(0).clip(0)
    outcome, without_state = states.outcome(pl.col("job_state")), pl.col("job_state").is_null()
    open_outcome = pl.when(start.is_null()).then(pl.lit("pending")).otherwise(pl.lit("running"))
    elapsed = (elapsed - overlap).clip(0)
    unix_group = pl.coalesce("group_name", pl.col("group_id").cast(pl.String))
    gpu_seconds = pl.col("held_gpu") * elapsed
    whole_gpus = ~pl.col("held_gpu_type").str.contains(_PART_OF_A_GPU).fill_null(False)
    busy = frames.whole(pl.col("parts_gpu") / 100).clip(0, gpu_seconds)
    return runs.neutral(
        jobs,
        mirror=pl.lit(JOBS.model),
        job_id=pl.coalesce("printed_id", pl.col("job_id").cast(pl.String)),
        job_number=pl.coalesce("job_number", "job_id"),
        name="name",
        user=pl.coalesce("user_name", pl.col("user_id").cast(pl.String)),
        unix_group=unix_group,
        default_group=pl.coalesce("account", unix_group),
        account="account",
        # A leading star marks the user's default key.
        project=pl.col("wckey").str.strip_prefix("*"),
        queue="partition",
        qos="qos",
        gpu_type="held_gpu_type",
        outcome=pl.when(without_state & end.is_null()).then(open_outcome).otherwise(outcome),
        state="job_state",
        submitted_at=submit,
        eligible_at="eligible_time",
        started_at=start + overlap,
        ended_at=end,
        counted_until=until,
        elapsed=elapsed,
        cores="num_cpus",
        gpus="held_gpu",
        shards="held_shard",
        mps="held_mps",
        gpu_share=_gpu_share(store.settings.shards_per_gpu),
        nodes="held_node",
        memory="held_memory",
        billing="tres_billing",
        billing_fraction="tres_billing_fraction",
        time_limit=pl.when(pl.col("time_limit").is_between(1, 2**31)).then(pl.col("time_limit") * 60),
        cpu_seconds=pl.max_horizontal("total_cpu", "parts_cpu"),
        peak_memory="parts_memory",
        hosts=pl.col("nodes"),
        gpu_busy_seconds=pl.when(gpu_seconds > 0, whole_gpus).then(busy),
        peak_gpu_memory=pl.when(gpu_seconds > 0).then("parts_gpu_memory"),
    )


def _gpu_share(shards_per_gpu: int | None) -> pl.Expr:
    """Return the parts of GPUs that a job held, which a list of nodes may correct. MPS is in hundredths."""
    shards, mps = pl.col("held_shard"), pl.col("held_mps")
    of_shards = shards / pl.lit(shards_per_gpu or None, pl.Int64)
    return pl.when(shards > 0).then(of_shards).when(mps > 0).then(mps / 100).round(9)


def _with_steps(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    """Return the batch's jobs and those of its steps, with what their steps consumed."""
    jobs = batch[JOBS.model].filter("accounted")
    steps = STEPS.related(store, pl.concat([jobs.select(*IDS), batch[STEPS.model].select(*IDS)]))
    parents = JOBS.related(store, steps).filter("accounted")
    # A parent may have further steps that were stored under its other id.
    others = parents.join(jobs.select("id"), on="id", how="anti")
    if len(others):
        steps = pl.concat([steps, STEPS.related(store, others)]).unique("id")
    # Some versions report no TotalCPU for a step, but do list it among the resources used.
    listed = frames.duration(pl.col("tres_usage_in_tot").str.extract(r"(?:^|,)cpu=([^,]+)"))
    percent, gpu_memory = _usage_total("gpuutil"), _usage_total("gpumem")
    parts = steps.select(
        "job_id",
        "step_id",
        "import_id",
        "line",
        member=ids.member_id(),
        part="id",
        part_start="start_time",
        cpu=pl.when(pl.col("total_cpu") > 0).then("total_cpu").otherwise(listed),
        memory=pl.when(pl.col("max_rss") > 0).then((pl.col("max_rss") + 2**20 - 1) // 2**20),
        gpu_percent=pl.when(percent.is_between(0, 2**31)).then(percent),
        gpu_memory=pl.when(gpu_memory.is_between(0, 2**60)).then((gpu_memory / 2**20).ceil().cast(pl.Int64)),
        seconds=pl.coalesce("elapsed", pl.col("end_time") - pl.col("start_time")).clip(0, 2**31),
    )
    candidates = pl.concat([jobs, others]).select(
        "id",
        "job_id",
        member=ids.member_id(),
        run_start=pl.when(pl.col("start_time").is_not_null()).then(
            pl.max_horizontal("start_time", "submit_time")
        ),
        run_end="end_time",
    )
    pairs = pl.concat(
        parts.join(candidates.drop(other), on=name)
        for name, other in (("job_id", "member"), ("member", "job_id"))
    )
    # Dumps that spell a step's id or start differently store it twice, but it counts once.
    attached = runs.nearest_run(pairs).sort("cpu", "part").unique(["id", "step_id"], keep="last")
    busy = pl.col("gpu_percent") * pl.col("seconds")
    gpus = {"parts_gpu": pl.when(busy.count() > 0).then(busy.sum()), "parts_gpu_memory": pl.max("gpu_memory")}
    return runs.with_parts(pl.concat([jobs, others]), attached, import_id=store.import_id, **gpus)


def _usage_total(name: str) -> pl.Expr:
    """Return what Slurm measured on a step's GPUs: each task's highest sample, over all GPUs and tasks.

    `docs/reference/measures.md` says how far these figures can be trusted.
    """
    total, mean, largest = (
        frames.size(pl.col(f"tres_usage_in_{kind}").str.extract(rf"gres/{name}=([^,]+)")).cast(pl.Float64)
        for kind in ("tot", "ave", "max")
    )
    tasks = pl.col("num_tasks").fill_null(1)
    return pl.coalesce(total, mean * tasks, pl.when(tasks == 1).then(largest))
