"""What a step's status means."""

import polars as pl

from scheduler.runs import Outcome
from scheduler.tables import Side

# The numbering of `ll_get_jobs`. `ll_get_data` has another.
API_NAMES = (
    *("Idle", "Starting", "Running", "Removed", "Completed", "Hold", "Deferred", "Submission Error"),
    *("Vacated", "Not Run", "Not Queued"),
)
QUEUED = ["idle", "hold", "userhold", "systemhold", "user&systemhold", "deferred", "notqueued", "unexpanded"]
WAITING = [*QUEUED, "pending"]
RUNNING = ["starting", "running", "checkpointing", "preempted", "preemptpending", "resumepending"]
ENDING = ["completepending", "removepending", "vacatepending", "rejectpending"]
CANCELLED = ["removed", "removepending", "canceled", "cancelled", "terminated", "notrun"]
_OUTCOMES = {
    **dict.fromkeys(WAITING, Outcome.PENDING),
    **dict.fromkeys(RUNNING, Outcome.RUNNING),
    **dict.fromkeys(CANCELLED, Outcome.CANCELLED),
    **dict.fromkeys(["completed", "completepending"], Outcome.COMPLETED),
    **dict.fromkeys(["vacate", "vacated", "vacatepending"], Outcome.REQUEUED),
    **dict.fromkeys(["rejected", "rejectpending", "submissionerror"], Outcome.FAILED),
}


def _word(side: Side) -> pl.Expr:
    return side("status").fill_null("").str.to_lowercase().str.replace_all(r"[\s_]", "")


def among(words: list[str], side: Side = pl.col) -> pl.Expr:
    return _word(side).is_in(words)


def finished(side: Side = pl.col) -> pl.Expr:
    """Tell whether a step has ended. One that is back in the queue can keep its last dispatch's dates."""
    return side("completion_date").is_not_null() & ~among(WAITING + RUNNING, side)


def began() -> pl.Expr:
    return pl.coalesce("dispatch_time", pl.when(~among(WAITING)).then("start_time"))


def running() -> pl.Expr:
    return among(RUNNING + ENDING) & ~finished() & began().is_not_null()


def after_dispatch(moment: pl.Expr) -> pl.Expr:
    """Tell whether the moment is after the step's dispatch, or no dispatch is known yet."""
    return (moment > pl.col("dispatch_time")).fill_null(True)


def outcome() -> pl.Expr:
    words = {word: outcome.value for word, outcome in _OUTCOMES.items()}
    return _word(pl.col).replace_strict(words, default=Outcome.UNKNOWN.value, return_dtype=pl.String)
