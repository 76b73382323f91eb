"""The rules that decide which of two versions of a Slurm record holds."""

import polars as pl

from scheduler.slurm import ids, matching, states, versions
from scheduler.slurm.fields import JOB, STEP
from scheduler.tables import FINISHED, Side, Store, Table, old, winner

_MOMENTARY = "job_state state_reason exit_code derived_ec end_time elapsed suspended total_cpu array_task_str"
_FROM_THE_QUEUE = frozenset({"sched_nodes", "state_reason", "priority", "observed_at"})
# A run is derived from these, so no snapshot may fill one that accounting left blank.
_USAGE = frozenset(
    {"name", "user_name", "user_id", "group_name", "group_id", "account", "partition", "qos", "wckey"}
    | {"eligible_time", "start_time", "num_cpus", "num_nodes", "nodes", "tres_alloc_str", "time_limit"}
)


class _Records(Table):
    start, end = "start_time", "end_time"

    def progress(self, side: Side) -> pl.Expr:
        running = (
            pl.when(side("start_time").is_not_null()).then(1 + side("elapsed").fill_null(0)).otherwise(0)
        )
        return pl.when(side("end_time").is_not_null()).then(FINISHED).otherwise(running)

    def related(self, store: Store, records: pl.DataFrame, *, only: tuple[str, ...] = ()) -> pl.DataFrame:
        """Find stored rows that share a raw id with `records`, or a printed one if either has no raw id."""
        members = records.filter(ids.member_id().is_not_null())
        without_raw = members.filter(pl.col("job_id").is_null())
        return pl.concat(
            [
                store.find(self, "job_id", records["job_id"], only=only),
                store.find(self, "job_number", without_raw["job_number"], only=only),
                store.find(self, "job_number", members["job_number"], only=only, unset="job_id"),
            ]
        ).unique("id")


class _Steps(_Records):
    model = "SlurmStep"
    columns = STEP
    key = ("job_id", "printed_id", "step_id", "start_time")
    momentary = frozenset(
        {"state", "exit_code", "end_time", "elapsed", "total_cpu", "user_cpu", "system_cpu"}
    )

    def match(self, records: pl.DataFrame, store: Store) -> pl.DataFrame:
        stored = self.related(store, records, only=("id", *self.key)).sort("id")
        for name in ("job_id", "printed_id"):
            on = [name, "step_id", "start_time"]
            known = stored.select(*on, pl.col("id").alias(f"by_{name}")).drop_nulls(name)
            known = known.unique(on, keep="first")
            records = records.join(known, on=on, how="left", nulls_equal=True, maintain_order="left")
        return records.with_columns(id=pl.coalesce("by_job_id", "by_printed_id"))


class _Jobs(_Records):
    model = "SlurmJob"
    columns = JOB
    key = ("job_id", "printed_id", "submit_time")
    incidental = frozenset({"local_times", "guessed_times", "other_submit_time", "observed_at"})
    momentary = frozenset(_MOMENTARY.split())

    def progress(self, side: Side) -> pl.Expr:
        """Rank any accounting record above any snapshot, and a newer snapshot above an older."""
        accounted = FINISHED + super().progress(side)
        return pl.when(side("accounted")).then(accounted).otherwise(side("observed_at"))

    def supersedes(self) -> pl.Expr:
        # `--truncate` can leave a piece of no length, which reads as a job that never started.
        at_edge = pl.col("start_time").is_null() & (pl.col("end_time") == old("end_time"))
        return super().supersedes() & ~(at_edge & (old("elapsed") > 0)).fill_null(False)

    def is_live(self) -> pl.Expr:
        return ~pl.col("accounted")

    def match(self, records: pl.DataFrame, store: Store) -> pl.DataFrame:
        submits = pl.concat([records["submit_time"], records["other_submit_time"]])
        stored = store.find(self, "submit_time", submits, only=matching.KEY_COLUMNS)
        doubtful = store.find(self, "other_submit_time", submits, only=matching.KEY_COLUMNS)
        matched = matching.match(records, pl.concat([stored, doubtful]).unique("id"))
        unmatched = matched.filter(pl.col("id").is_null())
        if len(namesakes := self.related(store, unmatched, only=matching.KEY_COLUMNS)):
            matching.refuse_zone_shift(matched, namesakes)
            matched = matching.match_undated(matched, namesakes)
        return matched

    def merge(self, pairs: pl.DataFrame) -> pl.DataFrame:
        accounted = pl.col("accounted") & old("accounted")
        joined = versions.join_pieces(versions.prefer_exact_times(pairs.filter(accounted)), self.momentary)
        joined = _without_false_starts(joined.select(pairs.columns))
        merged = super().merge(pl.concat([joined, pairs.filter(~accounted)]))
        # Slurm forgets a job's plan when it starts.
        waiting = states.outcome(pl.col("job_state")) == "pending"
        return merged.with_columns(sched_nodes=pl.when(waiting).then("sched_nodes"))

    def merged(self, name: str) -> pl.Expr:
        if name in _FROM_THE_QUEUE:
            is_news = ~pl.col("accounted") & (pl.col("observed_at") >= old("observed_at").fill_null(0))
            is_news &= ~(old("accounted") & pl.coalesce(old("start_time"), old("end_time")).is_not_null())
            return pl.coalesce(pl.when(is_news).then(name), super().merged(name))
        if name in _USAGE:
            same_source = pl.col("accounted") == old("accounted")
            return pl.when(same_source).then(super().merged(name)).otherwise(winner(name))
        return super().merged(name)


def _without_false_starts(pairs: pl.DataFrame) -> pl.DataFrame:
    """Clear a start that lies at the very moment at which the other version ended unstarted."""
    end = pl.col("end_time")
    never_started = (end == old("end_time")) & pl.coalesce("nodes", old("nodes")).is_null()
    never_started &= pl.col("start_time").is_null() | old("start_time").is_null()
    return pairs.with_columns(
        pl.when(~(never_started & (pl.col(name) == end)).fill_null(False)).then(name)
        for name in ("start_time", "start_time_old")
    )


JOBS, STEPS = _Jobs(), _Steps()
