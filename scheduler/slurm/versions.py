"""Adjusts a new and a stored version of a job, side by side, before one of them wins."""

import polars as pl

from scheduler.errors import Refused
from scheduler.slurm.times import TIMES
from scheduler.tables import old

_START, _END = pl.col("start_time"), pl.col("end_time")


def prefer_exact_times(pairs: pl.DataFrame) -> pl.DataFrame:
    """Gives both versions the same reading of each time in the repeated hour: a sure one, else the stored."""
    if not (pairs["guessed_times"].sum() or pairs["guessed_times_old"].sum()):
        return pairs
    changes, still_guessed = [], []
    for bit, name in enumerate(TIMES):
        mine, theirs = ((side("guessed_times") & (1 << bit)) > 0 for side in (pl.col, old))
        same_clock = (pl.col(name) - old(name)).abs().is_in([0, 1800, 3600, 7200]).fill_null(False)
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


def join_pieces(pairs: pl.DataFrame) -> pl.DataFrame:
    """Joins the pieces of a run that `sacct --truncate` cut at the edges of neighbouring windows."""
    old_start, old_end = old("start_time"), old("end_time")
    both_ran = (_END > _START) & (old_end > old_start)
    apart = both_ran & ((old_end < _START) | (old_start > _END))
    on_edge = _START % 900 == 0
    loses_start = (
        on_edge
        & (old_start < _START)
        & (pl.col("submit_time") % 60 != 0)
        & ~(old_end == _START).fill_null(False)
    )
    loses_start &= ~(old_end >= _END).fill_null(False)
    loses_end = (_END % 900 == 0) & (old_end > _END) & (old_start < _END) & (old_start > _START)
    gaps = pairs.filter((apart & (on_edge | (_END % 900 == 0))) | loses_start | loses_end)
    if len(gaps):
        line, label = gaps.select("line", pl.coalesce("printed_id", pl.col("job_id").cast(pl.String))).row(0)
        raise Refused(
            f"Job {label} (line {line}) covers only a piece of a stored run, and the pieces don't meet. "
            "This is what sacct --truncate (-T) prints; load a dump made without it."
        )
    follows = (old_end == _START) & (old_end > old_start)
    precedes = (old_start == _END) & (_END > _START)
    joins = ((follows | precedes) & (old_start != _START)).fill_null(False)

    def total(name: str) -> pl.Expr:
        return pl.when(joins).then(pl.col(name) + old(name)).otherwise(pl.col(name)).alias(name)

    return pairs.with_columns(
        total("elapsed"),
        total("suspended"),
        start_time=pl.when(joins & follows).then(old_start).otherwise(_START),
        end_time=pl.when(joins & precedes).then(old_end).otherwise(_END),
        # A piece that is still running reopens the run that an earlier window showed as ended.
        end_time_old=pl.when(~(joins & follows & _END.is_null())).then(old_end),
    )
