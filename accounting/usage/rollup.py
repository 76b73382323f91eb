"""Spreads runs over the site's days."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

KEY = ("date", "owner_id", "outcome")
_RESOURCES = {
    "core_seconds": "cores",
    "gpu_seconds": "gpus",
    "node_seconds": "nodes",
    "memory_seconds": "memory",
    "billing_seconds": "billing",
}
MEASURES = ("runs", *_RESOURCES, "submitted_runs", "submitted_core_seconds", "submitted_gpu_seconds")
RUN_COLUMNS = (
    *("owner_id", "outcome", "submitted_at", "started_at", "ended_at", "counted_until", "elapsed"),
    *_RESOURCES.values(),
)
NO_DAYS = pl.DataFrame(schema=dict.fromkeys((*KEY, *MEASURES), pl.Int64) | {"outcome": pl.String})
_RUN_DAYS_AT_ONCE = 500_000
_EPOCH = date(1970, 1, 1)


def daily_rows(runs: pl.DataFrame, zone: ZoneInfo) -> pl.DataFrame:
    """What these runs add to each day. Times are Unix seconds, and dates are days since 1970."""
    runs = runs.select(RUN_COLUMNS).drop_nulls("started_at")
    if runs.is_empty():
        return NO_DAYS
    runs = runs.with_columns(pl.col("submitted_at").fill_null(pl.col("started_at")))
    times = pl.concat([runs[name] for name in ("submitted_at", "started_at", "counted_until")])
    earliest, latest = times.to_frame("t").select(a=pl.min("t"), b=pl.max("t")).row(0)
    first_day, midnights = _midnights(earliest, latest, zone)

    def day_of(times: pl.Series) -> pl.Series:
        return midnights.search_sorted(times, side="right").cast(pl.Int64) - 1

    ended = runs.drop_nulls("ended_at")
    ends = ended.select(*KEY[1:], date=day_of(ended["ended_at"]), runs=pl.lit(1, pl.Int64))
    submissions = runs.select(
        *KEY[1:],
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
    rows = total([ends, submissions, *_spread(runs, midnights)])
    return rows.with_columns(pl.col("date") + first_day)


def total(parts: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat([NO_DAYS, *parts], how="diagonal")
    return rows.group_by(KEY).agg(pl.col(MEASURES).sum())


def negated(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(-pl.col(MEASURES))


def is_empty() -> pl.Expr:
    return pl.all_horizontal(pl.col(MEASURES) == 0)


def _spread(runs: pl.DataFrame, midnights: pl.Series) -> Iterator[pl.DataFrame]:
    start, span = pl.col("started_at"), pl.col("counted_until") - pl.col("started_at")

    def used_by(moment: str, amount: str) -> pl.Expr:
        """floor(amount × elapsed × share of the span), in steps that 64 bits can hold."""
        scaled = pl.col("elapsed") * (pl.col(moment) - start).clip(0, span)
        return pl.col(amount) * (scaled // span) + pl.col(amount) * (scaled % span) // span

    # Long runs make many rows, so they are taken a bounded number at a time.
    lot = (pl.col("last") - pl.col("first") + 1).cum_sum() // _RUN_DAYS_AT_ONCE
    for part in runs.with_columns(lot=lot).partition_by("lot"):
        days = part.with_columns(date=pl.int_ranges("first", pl.col("last") + 1)).explode("date")
        days = days.with_columns(
            begins=midnights.gather(days["date"]), ends=midnights.gather(days["date"] + 1)
        )
        shares = {
            name: used_by("ends", amount) - used_by("begins", amount) for name, amount in _RESOURCES.items()
        }
        yield total([days.select(*KEY, **shares)])


def _midnights(earliest: int, latest: int, zone: ZoneInfo) -> tuple[int, pl.Series]:
    """The first day's number, and the start of each day from it until after `latest`."""
    first, last = (datetime.fromtimestamp(moment, zone).date() for moment in (earliest, latest))
    days = (first + timedelta(days=offset) for offset in range((last - first).days + 3))
    return (first - _EPOCH).days, pl.Series(
        [int(datetime.combine(day, time(), zone).timestamp()) for day in days]
    )
