"""Adjusts a new and a stored version of a job, side by side, before one of them wins."""

from collections.abc import Iterable

import polars as pl

from scheduler.limits import Refused
from scheduler.reading.localtime import CLOCK_CHANGES
from scheduler.slurm.fields import TIMES
from scheduler.tables import Side, old

# A window of `--truncate` is taken to begin and end on a quarter of an hour, as midnight does in every zone.
EDGE = 900
_START, _END = pl.col("start_time"), pl.col("end_time")


def prefer_exact_times(pairs: pl.DataFrame) -> pl.DataFrame:
    """Give both versions one reading of each time in the repeated hour: a sure one, else the stored."""
    if not (pairs["guessed_times"].sum() or pairs["guessed_times_old"].sum()):
        return pairs
    changes, still_guessed = [], []
    for bit, name in enumerate(TIMES):
        mine, theirs = ((side("guessed_times") & (1 << bit)) > 0 for side in (pl.col, old))
        same_clock = (pl.col(name) - old(name)).abs().is_in([0, *CLOCK_CHANGES]).fill_null(False)
        changes += [
            pl.when(same_clock & mine).then(old(name)).otherwise(pl.col(name)).alias(name),
            pl.when(same_clock & theirs & ~mine).then(pl.col(name)).otherwise(old(name)).alias(f"{name}_old"),
        ]
        guessed = pl.when(same_clock).then(mine & theirs).otherwise(mine | theirs)
        still_guessed.append(guessed.cast(pl.Int64) * (1 << bit))
    guesses = pl.sum_horizontal(still_guessed)
    pairs = pairs.with_columns(
        *changes,
        guessed_times=guesses,
        guessed_times_old=guesses,
        _start=_START,
        _start_old=old("start_time"),
    )
    # A guessed end moves with its start.
    end_guessed = (pl.col("guessed_times") & (1 << TIMES.index("end_time"))) > 0
    return pairs.with_columns(
        pl.col(f"end_time{side}")
        + pl.when(end_guessed).then(pl.col(f"start_time{side}") - pl.col(f"_start{side}")).fill_null(0)
        for side in ("", "_old")
    )


def join_pieces(pairs: pl.DataFrame, momentary: Iterable[str]) -> pl.DataFrame:
    """Join the pieces of a run that `sacct --truncate` cut at the edges of neighbouring windows.

    The `momentary` fields are those of the later piece, whichever came first.
    """
    until, old_start, old_until = _until(pl.col), old("start_time"), _until(old)
    both_ran = (until > _START) & (old_until > old_start)
    apart = both_ran & ((old_until < _START) | (old_start > until))
    on_edge = _START % EDGE == 0
    is_open = _END.is_null() | old("end_time").is_null()
    # A job that is running can get a new start, so only a later start on an edge shows a piece.
    later_on_edge = pl.max_horizontal(_START, old_start) % EDGE == 0
    cut = pl.when(is_open).then(later_on_edge).otherwise(on_edge | (until % EDGE == 0))
    loses_start = (
        on_edge
        & (old_start < _START)
        & ((pl.col("submit_time") % 60 != 0) | old("end_time").is_null())
        & ~((old_until == _START) | (old_until >= until)).fill_null(False)
    )
    loses_end = (until % EDGE == 0) & (old_until > until) & (old_start < until) & (old_start > _START)
    gaps = pairs.filter((apart & cut) | loses_start | loses_end)
    if len(gaps):
        line, label = gaps.select("line", pl.coalesce("printed_id", pl.col("job_id").cast(pl.String))).row(0)
        raise Refused(
            f"Job {label} (line {line}) covers only a piece of a stored run, and the pieces don't meet. "
            "This is what sacct --truncate (-T) prints; load a dump made without it."
        )
    follows = ((old_until == _START) & (old_until > old_start)).fill_null(False)
    precedes = ((old_start == until) & (until > _START)).fill_null(False)
    changes = {name: pl.when(precedes).then(old(name)).otherwise(name) for name in momentary}
    joins, paused = follows | precedes, (pl.col("suspended"), old("suspended"))
    changes["elapsed"] = pl.when(joins).then(pl.col("elapsed") + old("elapsed")).otherwise("elapsed")
    changes["suspended"] = (
        pl.when(joins).then(pl.coalesce(paused[0] + paused[1], *paused)).otherwise(paused[0])
    )
    return pairs.with_columns(
        **changes,
        start_time=pl.when(follows).then(old_start).otherwise(_START),
        # A piece that is still running reopens the run that an earlier window showed as ended.
        end_time_old=pl.when(~(follows & _END.is_null())).then(old("end_time")),
    )


def _until(side: Side) -> pl.Expr:
    """Return a version's end or, if it is open, how far it has run."""
    held = side("elapsed") + side("suspended").fill_null(0)
    return pl.coalesce(side("end_time"), side("start_time") + held)
