"""The events of PBS's log, and the stamps that give their times.

An event neither opens nor closes an attempt with its usage, but changes what the attempt counts.
"""

from enum import StrEnum

import polars as pl

from scheduler.reading.localtime import ZONE_STEP

STAMP = r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{4} [0-9]{1,2}:[0-9]{2}:[0-9]{2}"
_WIDEST_ZONE = 14 * 3600
# A line is written at most so many seconds after what it tells of, and mostly within the same second.
_LATE, PROMPT = 60, 2


class Event(StrEnum):
    RELEASED = "released"  # what a phase held until nodes were released
    KEPT = "kept"  # what the job holds after a release, or after it was pruned at its start
    SUSPENDED = "suspended"
    RESUMED = "resumed"
    CHECKPOINTED = "checkpointed"
    RESTARTED = "restarted"
    REQUEUED = "requeued"
    NODE_DOWN = "node down"
    DELETED = "deleted"
    ABORTED = "aborted"
    STATED = "end stated"  # by staff


# These types have an attempt's keys. The other events have only their stamp.
WITH_KEYS = {"u": Event.RELEASED, **dict.fromkeys("ces", Event.KEPT)}
_BY_TYPE = {
    **WITH_KEYS,
    **{"z": Event.SUSPENDED, "r": Event.RESUMED, "C": Event.CHECKPOINTED, "T": Event.RESTARTED},
    **{"D": Event.DELETED, "A": Event.ABORTED},
}


def event_name() -> pl.Expr:
    """Return the event of a line with a `record_type` and `message`, or null if it is none."""
    kind, message = pl.col("record_type"), pl.col("message")
    words = {letter: event.value for letter, event in _BY_TYPE.items()}
    return (
        pl.when(kind == "D", message.str.starts_with("Job deleted, execution node"))
        .then(pl.lit(Event.NODE_DOWN.value))
        # A Torque job runs on after a checkpoint, unless the message adds that it is held.
        .when((kind != "C") | (message != "Checkpointed"))
        .then(kind.replace_strict(words, default=None, return_dtype=pl.String))
    )


def stamp_seconds(text: pl.Expr) -> pl.Expr:
    """Parse a stamp as if it were UTC."""
    return text.str.to_datetime("%m/%d/%Y %H:%M:%S", strict=False).dt.epoch("s")


def zone_offset(ahead: pl.Expr) -> pl.Expr:
    """Return the zone's offset from how far a stamp is `ahead` of its record's time, or null if none fits."""
    nearest = (ahead + ZONE_STEP // 2) // ZONE_STEP * ZONE_STEP
    return pl.when((ahead - nearest).abs() <= _LATE, nearest.abs() <= _WIDEST_ZONE).then(nearest)


def is_same_moment(stamp: int, moment: int) -> bool:
    """Tell whether some zone makes the stamp mean that moment."""
    return (
        abs(stamp - moment) <= _WIDEST_ZONE + PROMPT and (stamp - moment + PROMPT) % ZONE_STEP <= 2 * PROMPT
    )
