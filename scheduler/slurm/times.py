"""A job's four times, and what is kept of their reading in the repeated hour."""

import polars as pl

from scheduler import frames, localtime
from scheduler.columns import Kind, all_of

TIMES = ("submit_time", "eligible_time", "start_time", "end_time")
# No piece of a printed time has this shape.
WHOLE_TIME = r"\d{10}|.*\d:\d\d:\d\d|Unknown|None|N/A"


def settled(rows: pl.DataFrame) -> pl.DataFrame:
    """Settles times that `localtime.read_times` has read."""
    rows = frames.complete(rows, all_of(Kind.INTEGER, "elapsed suspended"))
    rows = localtime.settle(rows.with_columns(_first_submit="submit_time"), TIMES)
    first, last = pl.col("_first_submit"), pl.col("submit_time_last")
    return rows.with_columns(
        local_times="submit_time_local",
        other_submit_time=pl.when(first != last).then(first + last - pl.col("submit_time")),
    )
