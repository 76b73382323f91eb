"""Ends an attempt that was last seen open, once its job has a later one.

Only the run is ended, and the record stays as Slurm gave it. So the result does not depend on the order of
loading, and the attempt opens again if the later one is withdrawn.
"""

from collections.abc import Mapping

import polars as pl

from scheduler.slurm import ids
from scheduler.slurm.fields import IDS
from scheduler.slurm.tables import JOBS
from scheduler.tables import Store

# Past these, the same id is that of another job, since ids come round again.
_PAST_THE_LIMIT = 86400
_WITHOUT_A_LIMIT = 365 * 86400
_COMPARED = ("id", "submit_time", "start_time", "user_name", "accounted", "import_id", "line")
_IS_OPEN = pl.col("end_time").is_null() & pl.col("accounted")


def with_open_attempts(batch: Mapping[str, pl.DataFrame], store: Store) -> Mapping[str, pl.DataFrame]:
    """Add to the batch the stored attempts that its jobs may end."""
    jobs = batch[JOBS.model]
    accounted = jobs.filter("accounted")
    members = accounted.filter(ids.member_id().is_not_null())
    found = pl.concat(
        store.find(JOBS, name, values[name], unset="end_time")
        for name, values in (("job_id", accounted), ("job_number", members))
    )
    found = found.filter(_IS_OPEN, ~pl.col("id").is_in(jobs["id"].implode())).unique("id")
    if found.is_empty():
        return batch
    earlier = found.join(_successors(found, accounted), on="id", how="semi")
    return {**batch, JOBS.model: pl.concat([jobs, earlier.select(jobs.columns)])}


def end_superseded(jobs: pl.DataFrame, store: Store) -> pl.DataFrame:
    """End each open attempt among the jobs where its next attempt was submitted."""
    still_open = jobs.filter(_IS_OPEN)
    if still_open.is_empty():
        return jobs
    related = JOBS.related(store, still_open, only=(*IDS, *_COMPARED))
    following = _successors(still_open, related.filter("accounted"))
    if following.is_empty():
        return jobs
    end = pl.col("submit_time_next")
    held = (end - pl.col("start_time") - pl.col("suspended").fill_null(0).clip(0)).clip(0)
    # The record that follows a resize repeats the old start.
    state = pl.when(pl.col("start_time_next") < end).then(pl.lit("RESIZING")).otherwise(pl.lit("REQUEUED"))
    # A run points at a line of the file that changed it.
    is_elsewhere = (pl.col("import_id") != store.import_id) & (pl.col("import_id_next") == store.import_id)
    return (
        jobs.join(following, on="id", how="left", maintain_order="left")
        .with_columns(
            end_time=pl.coalesce(end, "end_time"),
            elapsed=pl.coalesce(held, "elapsed"),
            job_state=pl.when(end.is_not_null()).then(state).otherwise("job_state"),
            line=pl.when(is_elsewhere).then("line_next").otherwise("line"),
        )
        .select(jobs.columns)
    )


def _successors(attempts: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Return the `id` of each attempt whose next is among the others, with its fields as `NAME_next`."""
    attempts, others = (frame.with_columns(member=ids.member_id()) for frame in (attempts, others))
    later = {f"{name}_next": name for name in _COMPARED}
    pairs = pl.concat(attempts.join(others.select(name, **later), on=name) for name in ("job_id", "member"))
    start, resubmitted = pl.col("start_time"), pl.col("submit_time_next")
    limit = pl.when(start.is_not_null() & pl.col("time_limit").is_between(1, 2**31)).then("time_limit")
    longest = (limit * 60 + pl.col("suspended").fill_null(0) + _PAST_THE_LIMIT).fill_null(_WITHOUT_A_LIMIT)
    began = pl.max_horizontal(start, "submit_time")
    pairs = pairs.filter(
        resubmitted > pl.col("submit_time"),
        (resubmitted - began).is_between(0, pl.max_horizontal(longest, "elapsed")),
        (pl.col("user_name") == pl.col("user_name_next")).fill_null(True),
    )
    return pairs.sort(resubmitted, "id_next").unique("id", keep="first").select("id", *later)
