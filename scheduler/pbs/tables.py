"""Which of PBS's records are one attempt, and how they merge."""

from collections.abc import Sequence

import polars as pl

from scheduler.pbs.fields import COLUMNS
from scheduler.tables import FINISHED, Side, Table, old

# Where a whole record lacks one of these, the job had none. An earlier reading may have been a user's text.
_OPTIONAL = ("account", "project", "exec_vnode", "gpus", "memory")


def _is_whole(side: Side) -> pl.Expr:
    return side("queue").is_not_null() & side("hosts").is_not_null()


class _Jobs(Table):
    model = "PBSJob"
    columns = COLUMNS
    key = (
        "job_number",
        "array_index",
        "ctime",
        "start_time",
        "requeue_stamp",
        "event",
        "event_stamp",
        "vnodes_length",
    )
    start, end = "start_time", "end_time"

    def progress(self, side: Side) -> pl.Expr:
        """A job that was requeued and then deleted has an E with the start of its R."""
        has_usage = side("used_walltime").is_not_null().cast(pl.Int64)
        ended = FINISHED + 2 * has_usage + (side("record_type") == "E")
        return pl.when(side("end_time").is_null()).then(side("start_stamp").fill_null(0)).otherwise(ended)

    def latest(self, records: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
        """A repeated record may lack fields, so each comes from the furthest version that has it."""
        repeated = records.select(key).is_duplicated()
        if not repeated.any():
            return records
        ranked = records.filter(repeated).sort(self.progress(pl.col), "line")
        merged = ranked.group_by(key).agg(
            pl.exclude("known_until", "open_until").drop_nulls().last(),
            pl.max("known_until"),
            pl.last("open_until"),
        )
        return pl.concat([records.filter(~repeated), merged.select(records.columns)]).sort("line")

    def merged(self, name: str) -> pl.Expr:
        if name == "known_until":
            return pl.max_horizontal(name, old(name))
        if name in _OPTIONAL:
            winner = pl.when("_wins").then(name).otherwise(old(name))
            is_whole = pl.when("_wins").then(_is_whole(pl.col)).otherwise(_is_whole(old))
            return pl.when(is_whole).then(winner).otherwise(super().merged(name))
        return (
            pl.when("_wins").then(name).otherwise(old(name)) if name == "open_until" else super().merged(name)
        )


JOBS = _Jobs()
