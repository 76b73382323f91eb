"""The records that neither open nor close an attempt with its usage, but change what it counts."""

from enum import StrEnum

import polars as pl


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


def named() -> pl.Expr:
    """The event of a line with a `record_type` and `message`, if it is one."""
    kind, message = pl.col("record_type"), pl.col("message")
    words = {letter: event.value for letter, event in _BY_TYPE.items()}
    return (
        pl.when(kind == "D", message.str.starts_with("Job deleted, execution node"))
        .then(pl.lit(Event.NODE_DOWN.value))
        # A Torque job runs on after a checkpoint, unless the message adds that it is held.
        .when((kind != "C") | (message != "Checkpointed"))
        .then(kind.replace_strict(words, default=None, return_dtype=pl.String))
    )
