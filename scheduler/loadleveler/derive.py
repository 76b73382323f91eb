"""Turns LoadLeveler's steps into runs."""

from collections.abc import Mapping

import polars as pl

from scheduler import limits, runs
from scheduler.loadleveler import cores, states, values
from scheduler.loadleveler.fields import EVENTS
from scheduler.loadleveler.tables import NODES, STEPS, short_host
from scheduler.reading.localtime import CLOCK_CHANGES
from scheduler.runs import Outcome
from scheduler.tables import NAME_LENGTH, Store

_NEEDED = (
    *("id", "import_id", "line", "job_number", "proc", "from_host", "job_name", "owner"),
    *("groupname", *EVENTS),
    *("status", "stepclass", "account_no", "group_name", "eligibility_time", "completion_code", "parallel"),
    *("whole_nodes", "num_processors", "host_count", "tasks", "task_cpus", "cpus_requested"),
    *("processor_list", "wall_clk_hard_limit", "step_rusage", "running_until", "waiting_at"),
)


def derive(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    causes = pl.concat([batch[STEPS.model].select("job_number", "line"), _on_resized_nodes(batch, store)])
    steps = store.find(STEPS, "job_number", causes["job_number"], only=_NEEDED)
    # A run that another record changes points at that record's line, since its own is not in this file.
    steps = steps.join(causes.group_by("job_number").agg(cause=pl.min("line")), on="job_number").with_columns(
        line=pl.when(pl.col("import_id") == store.import_id).then("line").otherwise("cause"),
        began=states.began(),
        label=pl.format("{}.{}.{}", "from_host", "job_number", "proc"),
    )
    steps = cores.with_nodes(_with_spans(steps), store)
    ran, limit = pl.col("until").is_not_null(), pl.col("wall_clk_hard_limit")
    steps = steps.with_columns(
        cores=pl.when(ran).then(pl.coalesce("node_cpus", cores.task_cores()).clip(upper_bound=limits.CORES)),
        elapsed=pl.col("until") - pl.col("began"),
        time_limit=pl.when(limit.is_between(1, limits.RUN_SECONDS)).then(limit),
    )
    _warn(steps, store)
    peak = _used("ru_maxrss") / 2**10
    derived = runs.neutral(
        steps,
        mirror=pl.lit(STEPS.model),
        job_id=pl.col("label").str.tail(NAME_LENGTH),
        job_number="job_number",
        name="job_name",
        user="owner",
        unix_group="groupname",
        default_group="groupname",
        account="account_no",
        project=pl.col("group_name").replace("No_Group", None),
        queue="stepclass",
        outcome=_outcome(),
        state="status",
        submitted_at="q_date",
        eligible_at="eligibility_time",
        started_at=pl.when(ran).then("began"),
        ended_at=pl.when(~pl.col("runs_on")).then(
            pl.coalesce("until", pl.when(states.finished()).then("completion_date"))
        ),
        counted_until="until",
        elapsed="elapsed",
        cores="cores",
        nodes=pl.when(ran).then(pl.coalesce("hosts", "host_count", pl.when(~pl.col("parallel")).then(1))),
        time_limit="time_limit",
        hosts="host_list",
        cpu_seconds=pl.sum_horizontal(_used("ru_utime"), _used("ru_stime")),
        peak_memory=pl.when(peak > 0).then(peak.ceil().cast(pl.Int64, strict=False)),
    )
    if derived["elapsed"].sum():
        store.unshown("gpu")
    return runs.note_unshown(derived, store)


def _on_resized_nodes(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    """Return the stored jobs that held a node whose size is news, each with that node's line."""
    resized = batch[NODES.model].filter(pl.col("import_id") == store.import_id).drop_nulls("cpus")
    lines = {values.short_name(name): line for name, line in resized.select("nodename", "line").iter_rows()}
    wanted = pl.Series([1] if lines else [], dtype=pl.Int64)
    holders = store.find(STEPS, "whole_nodes", wanted, only=("id", "job_number", "processor_list"))
    causes = [
        (number, min(found))
        for _, number, listed in holders.iter_rows()
        if (found := [lines[host] for host in map(values.short_name, cores.hosts(listed)) if host in lines])
    ]
    return pl.DataFrame(causes, schema={"job_number": pl.Int64, "line": pl.Int64}, orient="row")


def _with_spans(steps: pl.DataFrame) -> pl.DataFrame:
    """Add `until`, the end of a dispatch's usage, and whether it `runs_on` or was `followed` by another."""
    name = [short_host(), pl.col("job_number"), pl.col("proc")]
    reused = ~pl.col("q_date").diff().over(name).is_in([0, *CLOCK_CHANGES]).fill_null(False)
    steps = steps.sort(*name, "q_date").with_columns(step=reused.cum_sum())
    # A record without a dispatch stands last: it shows what became of the step.
    steps = steps.sort("step", "began", "id", nulls_last=True)
    began, seen = pl.col("began"), pl.col("running_until")
    ended_in_queue = states.among(states.CANCELLED) & (pl.col("waiting_at") > pl.max_horizontal(began, seen))
    until = (
        pl.when(states.finished() & ~ended_in_queue.fill_null(False)).then("completion_date").otherwise(seen)
    )
    followed = pl.col("id").shift(-1).over("step").is_not_null()
    capped = pl.max_horizontal(began, pl.min_horizontal(until, began.shift(-1).over("step")))
    return steps.with_columns(
        until=pl.when(began.is_not_null() & until.is_not_null()).then(capped),
        followed=followed,
        runs_on=states.running() & ~followed,
    )


def _used(name: str) -> pl.Expr:
    return pl.col("step_rusage").str.json_path_match(f"$.{name}").cast(pl.Float64, strict=False)


def _outcome() -> pl.Expr:
    outcome, ran = states.outcome(), pl.col("until").is_not_null()
    cases = [
        (pl.col("runs_on"), Outcome.RUNNING),
        (ran & ~states.finished() & (pl.col("followed") | (outcome == Outcome.PENDING)), Outcome.REQUEUED),
        (outcome == Outcome.RUNNING, Outcome.PENDING),
        ((outcome == Outcome.COMPLETED) & (pl.col("completion_code") != 0), Outcome.FAILED),
        ((outcome == Outcome.CANCELLED) & (pl.col("elapsed") >= pl.col("time_limit")), Outcome.TIMEOUT),
    ]
    return runs.first_outcome(cases, outcome)


def _warn(steps: pl.DataFrame, store: Store) -> None:
    ran = pl.col("until").is_not_null()
    unsized = ran & (pl.col("whole_nodes") == 1) & pl.col("node_cpus").is_null()
    doubts = {
        "hold whole nodes (not_shared) of unknown size, and count only their tasks until llstatus -l or the "
        "exporter's nodes are loaded": unsized & pl.col("hosts").is_not_null(),
        "hold whole nodes (not_shared) that the file doesn't name, and count only their tasks": unsized
        & pl.col("hosts").is_null(),
        "have an unknown number of cores, and count none until llq -l or the exporter gives it; a count of "
        "hosts is not one of cores": ran & pl.col("cores").is_null(),
        "have ended without a completion date, and count only as far as they were seen running": (
            states.among(["completed", *states.CANCELLED])
            & ~states.among(states.ENDING)
            & pl.col("began").is_not_null()
            & pl.col("completion_date").is_null()
        ),
    }
    for doubt, test in doubts.items():
        if len(labels := steps.filter(test)["label"]):
            store.warn(f"Some steps ({len(labels):,}, such as {labels[0]}) {doubt}.")
