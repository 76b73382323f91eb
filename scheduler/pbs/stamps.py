"""The stamps that begin the log's lines. They are in the server's zone, which the log doesn't name."""

import polars as pl

from scheduler.localtime import ZONE_STEP

PATTERN = r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{4} [0-9]{1,2}:[0-9]{2}:[0-9]{2}"
_WIDEST_ZONE = 14 * 3600
# A line is written at most so many seconds after what it tells of, and mostly within the same second.
_LATE, PROMPT = 60, 2


def seconds(text: pl.Expr) -> pl.Expr:
    """As if the stamp were UTC."""
    return text.str.to_datetime("%m/%d/%Y %H:%M:%S", strict=False).dt.epoch("s")


def offset(ahead: pl.Expr) -> pl.Expr:
    """The zone's offset, from how far a stamp is `ahead` of its record's own time. Null if no zone has it."""
    nearest = (ahead + ZONE_STEP // 2) // ZONE_STEP * ZONE_STEP
    return pl.when((ahead - nearest).abs() <= _LATE, nearest.abs() <= _WIDEST_ZONE).then(nearest)


def is_same_moment(stamp: int, moment: int) -> bool:
    """In any zone."""
    return (
        abs(stamp - moment) <= _WIDEST_ZONE + PROMPT and (stamp - moment + PROMPT) % ZONE_STEP <= 2 * PROMPT
    )
