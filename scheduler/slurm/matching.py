"""Finds the stored version of a Slurm job, by whichever of its ids and submit times a source gives."""

import polars as pl

from scheduler.limits import Refused
from scheduler.reading.batches import FILE
from scheduler.reading.localtime import WIDEST_ZONE_GAP, ZONE_STEP
from scheduler.slurm import ids, states

_MAY_RUN_AGAIN = ["requeued", "node_failure", "preempted"]
_COMPARED = ("submit_time", "start_time", "end_time", "job_state", "local_times", "accounted")
_KEYS = ("job_id", "printed_id", "job_number", "other_submit_time", "user_name", "num_cpus", *_COMPARED)
KEY_COLUMNS = ("id", *_KEYS)


def match(records: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Add `id` to the records. `stored` has the key columns of the jobs submitted at the same times."""
    if stored.is_empty():
        return records.with_columns(id=pl.lit(None, pl.Int64))
    incoming = _keys(records.with_row_index("row"), "row")
    known = _keys(stored, "id")
    # The printed id goes first: an array's last task takes over the raw id of its waiting tasks.
    found = pl.concat(
        incoming.join(known, on=[name, "submit"], suffix="_old")
        .sort(~pl.col("accounted_old"), pl.col("start_time_old").is_null(), "id")
        .select("row", "id")
        for name in ("member", "job_id")
    ).unique("row", keep="first")
    unmatched = incoming.join(found, on="row", how="anti").unique("row", keep="first")
    unclaimed = known.join(found, on="id", how="anti").unique("id", keep="first")
    found = pl.concat([found, *_twins(unmatched, unclaimed)])
    return records.with_row_index("row").join(found, on="row", how="left", maintain_order="left").drop("row")


def _keys(jobs: pl.DataFrame, handle: str) -> pl.DataFrame:
    """Return a row for each reading of each job's submit time."""
    keys = jobs.with_columns(member=ids.member_id(), submit="submit_time")
    others = keys.with_columns(submit="other_submit_time").drop_nulls("submit")
    return pl.concat([keys, others]).select(handle, "member", "submit", *_KEYS)


def _twins(incoming: pl.DataFrame, known: pl.DataFrame) -> list[pl.DataFrame]:
    """Pair tasks that one dump knows only by printed id and another only by raw id.

    No field links the two, so tasks that agree in submission, start and size are paired in order.
    """
    printed_only, raw_only = pl.col("job_id").is_null(), pl.col("printed_id").is_null()
    alike = ["submit", "start_time", "num_cpus"]

    def ranked(jobs: pl.DataFrame) -> pl.DataFrame:
        order = pl.coalesce("job_id", pl.col("member").str.extract(r"(\d+)$").cast(pl.Int64))
        jobs = (
            jobs.filter("accounted")
            .drop_nulls("start_time")
            .sort("end_time", order, pl.first(), nulls_last=True)
        )
        return jobs.with_columns(rank=pl.int_range(pl.len()).over(alike))

    return [
        ranked(incoming.filter(mine))
        .join(ranked(known.filter(theirs)), on=[*alike, "rank"], suffix="_old")
        .filter((pl.col("user_name") == pl.col("user_name_old")).fill_null(True))
        .select("row", "id")
        for mine, theirs in ((printed_only, raw_only), (raw_only, printed_only))
    ]


def match_undated(records: pl.DataFrame, namesakes: pl.DataFrame) -> pl.DataFrame:
    """Match by id alone, to the latest job by then, where a new or stored snapshot has no submit time."""
    records = records.with_row_index("row")
    unmatched = records.filter(pl.col("id").is_null()).with_columns(member=ids.member_id())
    stored = namesakes.join(records.select("id"), on="id", how="anti").with_columns(member=ids.member_id())
    submit, old_submit = pl.col("submit_time"), pl.col("submit_time_old")
    found = pl.concat(
        unmatched.select("row", name, "submit_time", "observed_at")
        .join(stored.select(name, "submit_time", found="id"), on=name, suffix="_old")
        .filter(old_submit.is_null() | (submit.is_null() & (old_submit <= pl.col("observed_at"))))
        .sort(old_submit, "found", descending=True, nulls_last=True)
        .select("row", "found")
        for name in ("member", "job_id")
    )
    found = found.unique("row", keep="first", maintain_order=True).unique("found", keep="last")
    records = records.join(found, on="row", how="left", maintain_order="left")
    return records.with_columns(id=pl.coalesce("id", "found")).drop("row", "found")


def refuse_zone_shift(records: pl.DataFrame, namesakes: pl.DataFrame) -> None:
    """Refuse records that equal stored ones but for a time zone, as they would count a second time."""
    unmatched = records.filter(pl.col("id").is_null()).with_columns(member=ids.member_id())
    stored = namesakes.join(records.select("id"), on="id", how="anti").with_columns(member=ids.member_id())
    pairs = pl.concat(
        unmatched.select("line", name, *_COMPARED)
        .join(stored.select(name, *_COMPARED), on=name, suffix="_old")
        .with_columns(label=pl.col(name).cast(pl.String))
        .drop(name)
        for name in ("member", "job_id")
    )

    def shift(name: str) -> pl.Expr:
        return pl.col(name) - pl.col(f"{name}_old")

    submit = shift("submit_time")
    state, old_state = (states.outcome(pl.col(name)) for name in ("job_state", "job_state_old"))
    requeued = pl.any_horizontal(side.is_in(_MAY_RUN_AGAIN) for side in (state, old_state))
    shifted = pairs.filter(
        "accounted",
        "accounted_old",
        pl.col("local_times") | pl.col("local_times_old"),
        (submit != 0) & (submit % ZONE_STEP == 0) & (submit.abs() <= WIDEST_ZONE_GAP),
        shift("start_time") == submit,
        (shift("end_time") == submit).fill_null(True),
        # A job that was requeued on the hour differs from its earlier attempt in how it ended.
        pl.when(shift("end_time").is_null()).then(~requeued).otherwise(state == old_state).fill_null(True),
    ).unique("line")
    matched = records.filter(pl.col("id").is_not_null())
    if any(len(own) > len(matched.filter(FILE.eq(file))) for (file,), own in shifted.group_by(FILE)):
        line, label, seconds = shifted.sort("line").select("line", "label", submit).row(0)
        raise Refused(
            f"The file seems to be in the wrong time zone: job {label} (line {line}) equals a stored run but "
            f"for a shift of {seconds / 3600:+g} h, like {len(shifted) - 1} more. "
            "Give its zone with --timezone."
        )
