"""Makes mirror records of one snapshot, from the text of its fields."""

import polars as pl

from scheduler import facts, limits
from scheduler.reading import contradictions, frames, localtime
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.slurm import ids, states
from scheduler.slurm.fields import JOB, TIMES, settle_times
from scheduler.slurm.queue.fields import FIELDS
from scheduler.slurm.tables import JOBS
from scheduler.tables import NAME_LENGTH, Kind

SCHEMA = frames.LINES | dict.fromkeys(FIELDS, pl.String)
_UNSET = ["", "(null)", "N/A", "n/a", "Unknown", "None", "NONE"]
_COUNTS = [name for name in FIELDS if JOB.get(name) is Kind.INTEGER and name != "time_limit"]


def add(rows: pl.DataFrame, options: ReadOptions, batch: Batch, *, updated_at: int | None = None) -> None:
    """Put a whole snapshot into the batch.

    `rows` has the columns of `SCHEMA`, null where the source lacks one.
    """
    tells = {
        "tells_start_at": rows["start_time"].count() > 0,
        "tells_reason": rows["state_reason"].count() + rows["nodes_or_reason"].count() > 0,
    }
    rows = _without_placeholders(rows)
    is_id = pl.col("printed_id").str.contains(f"^(?:{ids.JOB_SHAPE})$").fill_null(False)
    problems: list[frames.Problem] = [(~is_id, frames.quoting("JOBID", "printed_id", "is no job id"))]
    for name in (*TIMES, "evaluated_time"):
        rows = localtime.read_times(rows.rename({name: name.upper()}), name.upper(), name, options.zone)
        problems += localtime.unreadable(name.upper(), name, options.zone)
    rows = frames.sift(rows, problems, batch.rejects).with_columns(
        # A pending job's counts may be ranges.
        *(frames.size(pl.col(name).str.replace(r"(\d)-\d+$", "$1")).alias(name) for name in _COUNTS),
        time_limit=(frames.whole(frames.duration(pl.col("time_limit"))) + 59) // 60,
    )
    columns = {**JOB, "cluster": Kind.NAME}
    rows = ids.with_ids(frames.complete(rows, columns))
    # A forecast can be a year or, for a job with no limit, any time ahead.
    rows = frames.sift(rows, frames.out_of_bounds({**columns, "end_time": Kind.INTEGER}), batch.rejects)
    # Joined snapshots may show a job in two states, but never with two users.
    owners = contradictions.FinishedRecords(
        key=("cluster", "printed_id", "submit_time"),
        facts=("user_name",),
        is_finished=pl.col("user_name").is_not_null(),
    )
    rows = owners.sift(rows, batch.rejects).with_columns(outcome=states.outcome(pl.col("job_state")))
    observed = options.observation(max(filter(None, [_newest_event(rows), updated_at]), default=None))
    jobs = settle_times(_with_forecasts(rows, observed)).with_columns(accounted=False, observed_at=observed)
    batch.records[JOBS.model] = jobs.select("line", "cluster", *JOB)
    queue = pl.concat([_queue(jobs), pl.DataFrame({"line": [0]})], how="diagonal")
    batch.records[facts.QUEUE] = queue.with_columns(observed_at=pl.lit(observed, pl.Int64), **tells)


def _queue(jobs: pl.DataFrame) -> pl.DataFrame:
    running = pl.col("outcome") == "running"
    names = {"user": "user_name", "account": "account", "unix_group": "group_name", "partition": "partition"}
    # Each command spells a reason's explanation in its own way, or leaves it out.
    reason = pl.when(~running).then(pl.col("state_reason").str.extract("^([^,]*)").str.head(NAME_LENGTH))
    queue = jobs.filter(running | (pl.col("outcome") == "pending")).select(
        "line",
        "cluster",
        "printed_id",
        "job_number",
        "priority",
        # An array's waiting tasks have one plan, which is for the next of them to start.
        job_id=pl.col("printed_id").str.replace(r"_\[(\d+).*", "_$1"),
        **{name: pl.col(field).fill_null("") for name, field in names.items()},
        reason=reason.fill_null(""),
        cores="num_cpus",
        node_count="num_nodes",
        running=running,
        nodes=pl.when(running).then("nodes").otherwise("sched_nodes"),
        submitted_at="submit_time",
        start_at="start_time",
        end_at=pl.coalesce("end_time", pl.col("start_time") + pl.col("time_limit") * 60).clip(
            0, limits.LAST_TIME
        ),
    )
    return queue.unique("job_id", keep="last", maintain_order=True)


def _without_placeholders(rows: pl.DataFrame) -> pl.DataFrame:
    either = pl.col("nodes_or_reason")
    is_reason = either.str.starts_with("(")
    names = [name for name in FIELDS if name != "name"]
    rows = rows.with_columns(pl.col(names).str.strip_chars())
    rows = rows.with_columns(
        state_reason=pl.coalesce(
            "state_reason", pl.when(is_reason).then(either.str.slice(1).str.strip_suffix(")"))
        ),
        nodes=pl.coalesce("nodes", pl.when(~is_reason).then(either)),
        job_state=pl.coalesce("job_state", pl.col("state_code").replace(states.CODES)).str.to_uppercase(),
        has_plans=pl.col("sched_nodes").is_not_null(),
    )
    rows = rows.with_columns(pl.when(~pl.col(name).is_in(_UNSET)).then(name) for name in names)
    # Without a state, a job that holds no nodes is waiting.
    waiting = pl.when(pl.col("nodes").is_null()).then(pl.lit("PENDING")).otherwise(pl.lit("RUNNING"))
    return rows.with_columns(
        # Empty says that there is no plan; null, that this source doesn't tell.
        sched_nodes=pl.when("has_plans").then(pl.col("sched_nodes").fill_null("")),
        job_state=pl.col("job_state").fill_null(waiting),
    )


def _newest_event(rows: pl.DataFrame) -> int | None:
    outcome = pl.col("outcome")
    events = pl.max_horizontal(
        "submit_time",
        "evaluated_time",
        pl.when((outcome != "pending") & pl.col("nodes").is_not_null()).then("start_time"),
        pl.when(~outcome.is_in(["pending", "running", "unknown"])).then("end_time"),
    )
    newest: int | None = rows.select(events.max()).item()
    return newest


def _with_forecasts(rows: pl.DataFrame, observed: int) -> pl.DataFrame:
    """Give each forecast in the repeated hour its first reading after the snapshot."""
    changes = []
    for name, outcomes in (("start_time", ["pending"]), ("end_time", ["pending", "running"])):
        is_forecast = pl.col("outcome").is_in(outcomes)
        first, last = pl.col(name), pl.col(f"{name}_last")
        forecast = pl.when(first >= observed).then(first).otherwise(last).clip(0, limits.LAST_TIME)
        changes += [
            pl.when(is_forecast).then(forecast).otherwise(side).alias(side.meta.output_name())
            for side in (first, last)
        ]
    return rows.with_columns(changes)
