"""The sums that runs add to each of the site's days."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

import polars as pl
from django.db.models.expressions import Combinable

from accounting.common import bulk
from accounting.common.periods import midnight
from accounting.usage.resources import FRACTIONS, Resource
from accounting.usage.sums.grains import DAILY, NODES, PRICED_BY, SHAPES
from accounting.usage.sums.node_shares import NodeShares
from accounting.usage.sums.weighing import SIZED_BY, Difference, Weighing
from scheduler.runs import Outcome

_RESOURCES = {resource.column: resource.field for resource in Resource if resource.field}
RUN_COLUMNS = (
    *("id", "owner_id", "outcome", "submitted_at", "eligible_at", "started_at", "ended_at", "counted_until"),
    *("elapsed", "time_limit", "cpu_seconds", "peak_memory", *_RESOURCES.values()),
    *("gpu_busy_seconds", "peak_gpu_memory", "cluster_id", "hosts", *FRACTIONS.values()),
)
# A run is listed in `IdleRun` if it left so many core-, GPU- or MiB-seconds idle.
NOTABLY_IDLE = {Resource.CORE: 86_400, Resource.GPU: 7_200, Resource.MEMORY: 86_400 * 16 * 1024}
# From this efficiency on, a run's GPUs are busy, and its cores only feed them.
_BUSY_GPU_PERCENT = 50
_KEY = ("owner_id", *PRICED_BY, *SHAPES)
_PLACE = ("cluster_id", "hosts")
_UNITS = Resource.UNIT.column
_FAILURES = [Outcome.FAILED, Outcome.TIMEOUT, Outcome.OUT_OF_MEMORY, Outcome.NODE_FAILURE]
_RUN_DAYS_AT_ONCE = 100_000
Amount = TypeVar("Amount", int, pl.Expr, Combinable)


def daily_rows(
    runs: pl.DataFrame, zone: ZoneInfo, weighing: Weighing | None = None, *, by: str = "owner_id"
) -> pl.DataFrame:
    return DAILY.rows(pieces(runs, zone, weighing, by=by))


def pieces(
    runs: pl.DataFrame, zone: ZoneInfo, weighing: Weighing | None = None, *, by: str = "owner_id"
) -> list[pl.DataFrame]:
    """Return what these runs add to each day, at the finest grain. Each frame has some of the sums.

    Times are Unix seconds, and dates are days since 1970. Only a `weighing` gives units. With `by="id"`, each
    run is its own owner.
    """
    return [_by_owner(rows) for rows in _of_each_run(runs, zone, weighing, by)]


def unit_pieces(runs: pl.DataFrame, zone: ZoneInfo, difference: Difference) -> list[pl.DataFrame]:
    """Return frames like those of `pieces`, with the units alone and only where they differ."""
    return [
        rows.select("date", *_KEY, _UNITS).filter(pl.col(_UNITS) != 0)
        for rows in _of_each_run(runs, zone, difference, "owner_id")
        if _UNITS in rows
    ]


def stored_pieces(runs: pl.DataFrame, zone: ZoneInfo, weighing: Weighing) -> list[pl.DataFrame]:
    """Return the frames of `pieces`, and those for the table of nodes."""
    found, shares = [], NodeShares(runs["hosts"].fill_null(""))
    for rows in _of_each_run(runs, zone, weighing, "owner_id"):
        found.append(_by_owner(rows))
        if sums := [name for name in NODES.sums if name in rows]:
            months = rows.with_columns(bulk.as_date().dt.month_start().cast(pl.Int64))
            found += shares.of(months, ("date", "cluster_id"), sums)
    return found


def node_pieces(
    runs: pl.DataFrame, zone: ZoneInfo, weighing: Weighing, *, key: Sequence[str], sums: Sequence[str]
) -> list[pl.DataFrame]:
    """Return some of the sums of `pieces`, by `key` and node."""
    shares = NodeShares(runs["hosts"].fill_null(""))
    return [
        piece
        for rows in _of_each_run(runs, zone, weighing, "owner_id")
        if set(key) <= set(rows.columns) and (own := [name for name in sums if name in rows])
        for piece in shares.of(rows, key, own)
    ]


def _by_owner(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.drop(_PLACE)
    return rows if "run_id" in rows else rows.group_by("date", *_KEY).sum()


def _of_each_run(
    runs: pl.DataFrame, zone: ZoneInfo, weighing: Weighing | Difference | None, by: str
) -> Iterator[pl.DataFrame]:
    runs = runs.select(RUN_COLUMNS).with_columns(owner="owner_id", owner_id=by).drop_nulls("started_at")
    if runs.is_empty():
        return
    runs = runs.with_columns(
        pl.col("hosts").fill_null(""),
        pl.col("cluster_id").cast(pl.Int64),
        queued_at=pl.max_horizontal("eligible_at", "submitted_at"),
        held=held(),
        **{
            name: pl.Series(classes.starts).search_sorted(runs[classes.field], side="right").cast(pl.Int64)
            for name, classes in SHAPES.items()
        },
    )
    times = pl.concat([runs[name] for name in ("submitted_at", "queued_at", "started_at", "counted_until")])
    earliest, latest = times.to_frame("t").select(a=pl.min("t"), b=pl.max("t")).row(0)
    days = _Days(earliest, latest, zone)

    ended = runs.drop_nulls("ended_at")
    ended = ended.with_columns(date=days.of(ended["ended_at"]))
    top_ups = {_UNITS: weighing.top_ups(ended)} if weighing else {}
    ends = ended.select(*_KEY, *_PLACE, "date", run_id="id", **sums_at_the_end(), **top_ups)
    is_notable = (idle >= NOTABLY_IDLE[resource] for resource, idle in left_idle(pl.col).items())
    yield ends.with_columns(pl.when(pl.any_horizontal(is_notable)).then("run_id"))
    yield runs.select(
        *_KEY,
        *_PLACE,
        date=days.of(runs["submitted_at"].fill_null(runs["started_at"])),
        submitted_runs=pl.lit(1, pl.Int64),
        submitted_core_seconds=pl.col("elapsed") * pl.col("cores"),
        submitted_gpu_seconds=_gpu_seconds(pl.col("elapsed")),
    )
    yield from _spread(runs, days, weighing)
    yield from _queued(runs, days)


def held() -> pl.Expr:
    """Return the bits of the resources of which a run is known to hold some."""
    fields = {each: {each.field, FRACTIONS.get(each, each.field)} for each in Resource if each.field}
    bits = (pl.when(pl.max_horizontal(names) > 0).then(each.bit) for each, names in fields.items())
    return pl.sum_horizontal(bits).cast(pl.Int64)


def left_idle(column: Callable[[str], Amount]) -> dict[Resource, Amount]:
    """Return the idle seconds by resource. `column` reads a sum from a frame, a table or a mapping."""
    return {
        Resource.CORE: column("idle_core_seconds"),
        Resource.GPU: column("measured_gpu_seconds") - column("busy_gpu_seconds"),
        Resource.MEMORY: column("idle_memory_seconds"),
    }


def sums_at_the_end() -> dict[str, pl.Expr]:
    """Return the sums that a run adds on its last day, such as its wait. Null means unknown."""
    elapsed, cpu, limit = map(pl.col, ("elapsed", "cpu_seconds", "time_limit"))
    wait = (pl.col("started_at") - pl.coalesce("eligible_at", "submitted_at")).clip(0)
    allocated, peak = elapsed * pl.col("cores"), pl.col("peak_memory")
    per_node = pl.when(pl.col("nodes") > 0, pl.col("memory") > 0).then(pl.col("memory") // pl.col("nodes"))
    # A clock or a counter that has gone wild must not swamp everyone's ratio, or overflow.
    cpu = pl.when(allocated > 0, cpu < 1000 * allocated, cpu < 2**50).then(cpu)
    measured = per_node.is_not_null() & (peak < 2**30)
    idle = (allocated - cpu.round().cast(pl.Int64)).clip(0)
    busy, gpu_time = pl.col("gpu_busy_seconds"), elapsed * pl.col("gpus")
    failed = pl.col("outcome").is_in([outcome.value for outcome in _FAILURES]).cast(pl.Int64)
    return {
        "runs": pl.lit(1, pl.Int64),
        "failed_runs": failed,
        "hosted_runs": pl.lit(1, pl.Int64),
        "hosted_failed_runs": failed,
        "hosted_node_failures": (pl.col("outcome") == Outcome.NODE_FAILURE.value).cast(pl.Int64),
        "wait_class": ((wait.fill_null(0) + 1).log(2) * 2 + 1e-9).floor().cast(pl.Int64),
        "waited_runs": wait.is_not_null().cast(pl.Int64),
        "wait_seconds": wait,
        "waited_elapsed": pl.when(wait.is_not_null()).then(elapsed),
        "cpu_milliseconds": (cpu * 1000).round().cast(pl.Int64),
        "cpu_core_seconds": pl.when(cpu.is_not_null()).then(allocated),
        "idle_core_seconds": idle,
        "excused_core_seconds": pl.when(busy * 100 >= gpu_time * _BUSY_GPU_PERCENT).then(idle).fill_null(0),
        "idle_memory_seconds": pl.when(measured).then((per_node - peak).clip(0) * pl.col("nodes") * elapsed),
        "measured_gpu_seconds": pl.when(busy.is_not_null()).then(gpu_time),
        "busy_gpu_seconds": busy,
        "gpu_signs": ((busy > 0) | (pl.col("peak_gpu_memory") > 0)).cast(pl.Int64),
        "peak_memory_seconds": pl.when(measured).then(peak * elapsed),
        "node_memory_seconds": pl.when(measured).then(per_node * elapsed),
        "limit_seconds": pl.when(limit > 0).then(limit),
        "limited_elapsed": pl.when(limit > 0).then(elapsed),
    }


def _spread(
    runs: pl.DataFrame, days: "_Days", weighing: Weighing | Difference | None
) -> Iterator[pl.DataFrame]:
    start, span = pl.col("started_at"), pl.col("counted_until") - pl.col("started_at")

    def used_by(moment: str, amount: str) -> pl.Expr:
        """Compute floor(amount × elapsed × share of the span), in steps that 64 bits can hold."""
        scaled = pl.col("elapsed") * (pl.col(moment) - start).clip(0, span)
        return pl.col(amount) * (scaled // span) + pl.col(amount) * (scaled % span) // span

    def fraction_by(moment: str, amount: str) -> pl.Expr:
        share = (pl.col(moment) - start).clip(0, span) / span
        return _whole(pl.col(amount) * pl.col("elapsed") * share)

    # A run with no length of its own has one second, so that it lies on its first day.
    runs = runs.filter(pl.col("elapsed") > 0).select(
        *(*_KEY, *_PLACE, "owner", "started_at", "elapsed", *_RESOURCES.values(), *FRACTIONS.values()),
        counted_until=pl.max_horizontal("counted_until", start + 1),
    )
    shares = {
        name: used_by("ends", amount) - used_by("begins", amount) for name, amount in _RESOURCES.items()
    }
    for resource, amount in FRACTIONS.items():
        if runs[amount].count():
            shares[resource.column] += fraction_by("ends", amount) - fraction_by("begins", amount)
    for rows in days.between(runs, "started_at", "counted_until"):
        rows = rows.select("date", "owner", *SIZED_BY, *_KEY, *_PLACE, **shares)
        if weighing:
            rows = rows.with_columns(weighing.units(rows).alias(_UNITS))
        yield rows.drop("owner", *SIZED_BY)


def _queued(runs: pl.DataFrame, days: "_Days") -> Iterator[pl.DataFrame]:
    waited = runs.filter(pl.col("queued_at") < pl.col("started_at"))
    seconds = pl.min_horizontal("ends", "started_at") - pl.max_horizontal("begins", "queued_at")
    has_gpus = pl.max_horizontal("gpus", "gpu_share") > 0
    waited = waited.select(*_KEY, *_PLACE, "cores", "gpus", "gpu_share", "queued_at", "started_at")
    for rows in days.between(waited, "queued_at", "started_at"):
        yield rows.select(
            *("date", *_KEY, *_PLACE),
            queued_core_seconds=seconds * pl.col("cores"),
            queued_gpu_seconds=_gpu_seconds(seconds),
            queued_beside_gpu_seconds=pl.when(has_gpus).then(seconds * pl.col("cores")).otherwise(0),
        )


def _gpu_seconds(seconds: pl.Expr) -> pl.Expr:
    return seconds * pl.col("gpus") + _whole(seconds * pl.col("gpu_share"))


def _whole(seconds: pl.Expr) -> pl.Expr:
    return seconds.round().cast(pl.Int64).fill_null(0)


class _Days:
    """The site's days from one moment to another."""

    def __init__(self, earliest: int, latest: int, zone: ZoneInfo) -> None:
        first, last = (datetime.fromtimestamp(moment, zone).date() for moment in (earliest, latest))
        days = (first + timedelta(days=offset) for offset in range((last - first).days + 3))
        self._first = bulk.day_number(first)
        self._midnights = pl.Series([int(midnight(day, zone).timestamp()) for day in days])

    def of(self, times: pl.Series) -> pl.Series:
        return self._midnights.search_sorted(times, side="right").cast(pl.Int64) - 1 + self._first

    def between(self, runs: pl.DataFrame, start: str, end: str) -> Iterator[pl.DataFrame]:
        """Repeat each run for each `date` between two of its times, with when the day `begins` and `ends`."""
        runs = runs.with_columns(first=self.of(runs[start]), last=self.of(runs[end] - 1))
        # Long runs make many rows, so they are taken a bounded number at a time.
        lot = (pl.col("last") - pl.col("first") + 1).cum_sum() // _RUN_DAYS_AT_ONCE
        for part in runs.with_columns(lot=lot).partition_by("lot"):
            rows = part.with_columns(date=pl.int_ranges("first", pl.col("last") + 1)).explode("date")
            yield rows.with_columns(
                begins=self._midnights.gather(rows["date"] - self._first),
                ends=self._midnights.gather(rows["date"] - self._first + 1),
            )
