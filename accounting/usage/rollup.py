"""Spreads runs over the site's days."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from accounting.usage.grains import DAILY
from accounting.usage.shapes import SHAPES
from scheduler.outcomes import Outcome

_RESOURCES = {
    "core_seconds": "cores",
    "gpu_seconds": "gpus",
    "node_seconds": "nodes",
    "memory_seconds": "memory",
    "billing_seconds": "billing",
}
RUN_COLUMNS = (
    *("id", "owner_id", "outcome", "submitted_at", "eligible_at", "started_at", "ended_at", "counted_until"),
    *("elapsed", "time_limit", "cpu_seconds", "peak_memory", *_RESOURCES.values()),
)
# A run is listed in `IdleRun` from so many idle core-seconds on.
_NOTABLY_IDLE = 86_400
_KEY = ("owner_id", "outcome", *SHAPES)
_FAILURES = [Outcome.FAILED, Outcome.TIMEOUT, Outcome.OUT_OF_MEMORY, Outcome.NODE_FAILURE]
_RUN_DAYS_AT_ONCE = 500_000
_EPOCH = date(1970, 1, 1)


def daily_rows(runs: pl.DataFrame, zone: ZoneInfo) -> pl.DataFrame:
    return DAILY.rows(pieces(runs, zone))


def pieces(runs: pl.DataFrame, zone: ZoneInfo) -> list[pl.DataFrame]:
    """What these runs add to each day, at the finest grain. Each frame has some of the sums.

    Times are Unix seconds, and dates are days since 1970.
    """
    runs = runs.select(RUN_COLUMNS).drop_nulls("started_at")
    if runs.is_empty():
        return []
    runs = runs.with_columns(
        pl.col("submitted_at").fill_null(pl.col("started_at")),
        wait=(pl.col("started_at") - pl.coalesce("eligible_at", "submitted_at")).clip(0),
        **{
            name: pl.Series(classes.starts).search_sorted(runs[classes.field], side="right").cast(pl.Int64)
            for name, classes in SHAPES.items()
        },
    )
    times = pl.concat([runs[name] for name in ("submitted_at", "started_at", "counted_until")])
    earliest, latest = times.to_frame("t").select(a=pl.min("t"), b=pl.max("t")).row(0)
    first_day, midnights = _midnights(earliest, latest, zone)

    def day_of(times: pl.Series) -> pl.Series:
        return midnights.search_sorted(times, side="right").cast(pl.Int64) - 1

    ended = runs.drop_nulls("ended_at")
    ends = ended.select(*_KEY, run_id="id", date=day_of(ended["ended_at"]), **_at_the_end())
    ends = ends.with_columns(pl.when(pl.col("idle_core_seconds") >= _NOTABLY_IDLE).then("run_id"))
    submissions = runs.select(
        *_KEY,
        date=day_of(runs["submitted_at"]),
        submitted_runs=pl.lit(1, pl.Int64),
        submitted_core_seconds=pl.col("elapsed") * pl.col("cores"),
        submitted_gpu_seconds=pl.col("elapsed") * pl.col("gpus"),
    )
    # A run with no length of its own has one second, so that it lies on its first day.
    runs = runs.filter(pl.col("elapsed") > 0).with_columns(
        counted_until=pl.max_horizontal("counted_until", pl.col("started_at") + 1)
    )
    runs = runs.with_columns(first=day_of(runs["started_at"]), last=day_of(runs["counted_until"] - 1))
    parts = [ends, submissions, *_spread(runs, midnights)]
    return [part.with_columns(pl.col("date") + first_day) for part in parts]


def _at_the_end() -> dict[str, pl.Expr]:
    """What can be said of a run once it is over. Null, where a value is unknown, adds nothing to a sum."""
    elapsed, wait, cpu, limit = map(pl.col, ("elapsed", "wait", "cpu_seconds", "time_limit"))
    allocated, peak = elapsed * pl.col("cores"), pl.col("peak_memory")
    per_node = pl.when(pl.col("nodes") > 0, pl.col("memory") > 0).then(pl.col("memory") // pl.col("nodes"))
    # A clock or a counter that has gone wild must not swamp everyone's ratio, or overflow.
    cpu = pl.when(allocated > 0, cpu < 1000 * allocated, cpu < 2**50).then(cpu)
    measured = per_node.is_not_null() & (peak < 2**30)
    return {
        "runs": pl.lit(1, pl.Int64),
        "failed_runs": pl.col("outcome").is_in([outcome.value for outcome in _FAILURES]).cast(pl.Int64),
        "wait_class": ((wait.fill_null(0) + 1).log(2) * 2 + 1e-9).floor().cast(pl.Int64),
        "waited_runs": wait.is_not_null().cast(pl.Int64),
        "wait_seconds": wait,
        "waited_elapsed": pl.when(wait.is_not_null()).then(elapsed),
        "cpu_milliseconds": (cpu * 1000).round().cast(pl.Int64),
        "cpu_core_seconds": pl.when(cpu.is_not_null()).then(allocated),
        "idle_core_seconds": (allocated - cpu.round().cast(pl.Int64)).clip(0),
        "peak_memory_seconds": pl.when(measured).then(peak * elapsed),
        "node_memory_seconds": pl.when(measured).then(per_node * elapsed),
        "limit_seconds": pl.when(limit > 0).then(limit),
        "limited_elapsed": pl.when(limit > 0).then(elapsed),
    }


def _spread(runs: pl.DataFrame, midnights: pl.Series) -> Iterator[pl.DataFrame]:
    start, span = pl.col("started_at"), pl.col("counted_until") - pl.col("started_at")

    def used_by(moment: str, amount: str) -> pl.Expr:
        """floor(amount × elapsed × share of the span), in steps that 64 bits can hold."""
        scaled = pl.col("elapsed") * (pl.col(moment) - start).clip(0, span)
        return pl.col(amount) * (scaled // span) + pl.col(amount) * (scaled % span) // span

    # Long runs make many rows, so they are taken a bounded number at a time.
    lot = (pl.col("last") - pl.col("first") + 1).cum_sum() // _RUN_DAYS_AT_ONCE
    for part in runs.with_columns(lot=lot).partition_by("lot"):
        part = part.select(
            *_KEY, "first", "last", "started_at", "counted_until", "elapsed", *_RESOURCES.values()
        )
        days = part.with_columns(date=pl.int_ranges("first", pl.col("last") + 1)).explode("date")
        days = days.with_columns(
            begins=midnights.gather(days["date"]), ends=midnights.gather(days["date"] + 1)
        )
        shares = {
            name: used_by("ends", amount) - used_by("begins", amount) for name, amount in _RESOURCES.items()
        }
        yield days.select("date", *_KEY, **shares).group_by("date", *_KEY).sum()


def _midnights(earliest: int, latest: int, zone: ZoneInfo) -> tuple[int, pl.Series]:
    """The first day's number, and the start of each day from it until after `latest`."""
    first, last = (datetime.fromtimestamp(moment, zone).date() for moment in (earliest, latest))
    days = (first + timedelta(days=offset) for offset in range((last - first).days + 3))
    return (first - _EPOCH).days, pl.Series(
        [int(datetime.combine(day, time(), zone).timestamp()) for day in days]
    )
