"""The rules that decide which of two versions of a LoadLeveler record holds."""

import itertools
import json

import polars as pl

from scheduler.loadleveler import matching, states
from scheduler.loadleveler.fields import JOB, NODE, STEP
from scheduler.loadleveler.values import as_json
from scheduler.tables import FINISHED, Side, Store, Table, old

# A job has no date of its own, and its steps' queue dates can differ by a reading of the repeated hour.
JOB_SPAN = 7200


def short_host() -> pl.Expr:
    return pl.col("from_host").str.replace(r"^([^.]*[^.\d][^.]*)\..*", "$1").str.to_lowercase()


class _Jobs(Table):
    model = "LLJob"
    columns = JOB
    key = ("job_number", "from_host", "q_date")
    start = end = "q_date"
    counted = False

    def latest(self, records: pl.DataFrame, key: object) -> pl.DataFrame:
        gap = pl.col("q_date").diff().over("job_number", short_host())
        return records.sort("q_date", "line").filter(gap.is_null() | (gap > JOB_SPAN)).sort("line")

    def match(self, records: pl.DataFrame, store: Store) -> pl.DataFrame:
        stored = store.find(self, "job_number", records["job_number"], only=("id", *self.key))
        stored = stored.select("id", "job_number", "q_date", host=short_host()).sort("q_date")
        return (
            records.with_columns(host=short_host())
            .sort("q_date")
            .join_asof(
                stored,
                on="q_date",
                by=["job_number", "host"],
                strategy="nearest",
                tolerance=JOB_SPAN,
                check_sortedness=False,
            )
            .sort("line")
        )

    def merged(self, name: str) -> pl.Expr:
        return old(name) if name in self.key else super().merged(name)


class _Steps(Table):
    model = "LLStep"
    columns = STEP
    key = ("job_number", "proc", "from_host", "q_date", "dispatch_time")
    start, end = "dispatch_time", "completion_date"
    momentary = frozenset({"status", "completion_date", "completion_code"})
    incidental = frozenset({"observed_at", "local_times", "guessed_times"})

    def progress(self, side: Side) -> pl.Expr:
        seen = 2 * side("observed_at") + states.among(states.RUNNING + states.ENDING, side).cast(pl.Int64)
        return pl.when(states.finished(side)).then(FINISHED).otherwise(seen)

    def match(self, records: pl.DataFrame, store: Store) -> pl.DataFrame:
        stored = store.find(self, "job_number", records["job_number"], only=("id", *matching.KEY_COLUMNS))
        return matching.match(records, stored)

    def supersedes(self) -> pl.Expr:
        later = pl.col("dispatch_time") - old("dispatch_time")
        return pl.when(later != 0).then(later > 0).otherwise(super().supersedes())

    def merge(self, pairs: pl.DataFrame) -> pl.DataFrame:
        never_ran = pl.any_horizontal(
            states.finished(side) & side("dispatch_time").is_null() & side("start_time").is_null()
            for side in (pl.col, old)
        )
        merged = super().merge(matching.prefer_exact_times(pairs).with_columns(_never_ran=never_ran))
        # A step that ended while in the queue keeps a stale dispatch time, so these still bound its usage.
        needed = ~states.finished() | states.among(states.CANCELLED)
        return merged.with_columns(
            pl.when(needed).then("running_until"),
            pl.when(needed & states.after_dispatch(pl.col("waiting_at"))).then("waiting_at"),
            # A step that was removed without a dispatch time never ran, whatever it showed while held.
            pl.when(~pl.col("_never_ran")).then("dispatch_time"),
        )

    def merged(self, name: str) -> pl.Expr:
        latest = pl.max_horizontal(name, old(name))
        if name == "running_until":
            return latest
        if name == "waiting_at":
            # Seeing a step wait again is no change, unless it has been dispatched.
            undispatched = pl.coalesce("dispatch_time", old("dispatch_time")).is_null()
            return pl.when(undispatched).then(pl.coalesce(old(name), name)).otherwise(latest)
        return old(name) if name == "from_host" else super().merged(name)


class _Nodes(Table):
    model = "LLNode"
    columns = NODE
    key = ("name_key", "nodename")
    start = end = "observed_at"
    momentary = frozenset({"steplist"})
    incidental = frozenset({"observed_at"})

    def progress(self, side: Side) -> pl.Expr:
        return side("observed_at")

    def is_live(self) -> pl.Expr:
        """Tell whether a node's number of CPUs is no news, since bills rest on nothing else of a node."""
        return pl.col("cpus").is_null() | pl.col("cpus").eq_missing(old("cpus"))

    def lasting(self, records: pl.DataFrame) -> pl.DataFrame:
        return records.drop_nulls("cpus")

    def merge(self, pairs: pl.DataFrame) -> pl.DataFrame:
        histories = map(_joined, pairs["cpu_history"], pairs["cpu_history_old"])
        return super().merge(pairs).with_columns(cpu_history=pl.Series(histories, dtype=pl.String))


def _joined(*histories: str | None) -> str | None:
    sizes = dict(size for history in reversed(histories) for size in json.loads(history or "[]"))
    changes = [next(same) for _, same in itertools.groupby(sorted(sizes.items()), key=lambda size: size[1])]
    return as_json(changes) if changes else None


JOBS, STEPS, NODES = _Jobs(), _Steps(), _Nodes()
