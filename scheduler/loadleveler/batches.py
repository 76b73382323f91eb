"""Gathers the records of any reader into batches."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from scheduler import facts
from scheduler.loadleveler import states, values
from scheduler.loadleveler.fields import EVENTS, JOB, NODE, STEP
from scheduler.loadleveler.tables import JOBS, NODES, STEPS
from scheduler.reading import frames, localtime
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.frames import Row
from scheduler.tables import Kind, all_of

STEPS_PER_BATCH = 5_000
_LAST_READINGS = dict.fromkeys((f"{name}_last" for name in EVENTS), Kind.INTEGER)


class Gatherer:
    """Rows for the next batch, each step or node once, so that two versions merge as two loads' do."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._steps: dict[tuple[str, int, int], Row] = {}
        self._nodes: dict[str, Row] = {}
        self.rejects: list[Reject] = []

    def __len__(self) -> int:
        return len(self._steps) + len(self.rejects)

    def add(self, row: Row) -> list[Batch]:
        """Add a row with its `line` and `text`, and return the batch that it has ended, if any."""
        rows: dict[Any, Row] = self._nodes if "nodename" in row else self._steps
        key = row.get("nodename") or (values.short_name(row["from_host"]), row["job_number"], row["proc"])
        ended = [self.take()] if key in rows else []
        rows[key] = row
        return ended

    def take(self, *, complete: bool = True) -> Batch:
        batch = Batch(rejects=self.rejects[:])
        if self._steps:
            _add_steps(batch, self._steps.values(), self._options)
        if self._nodes:
            _add_nodes(batch, list(self._nodes.values()), self._options, complete)
        for gathered in (self._steps, self._nodes, self.rejects):
            gathered.clear()
        return batch


def _add_steps(batch: Batch, rows: Iterable[Row], options: ReadOptions) -> None:
    columns = frames.SOURCE | JOB | STEP | _LAST_READINGS | all_of(Kind.INTEGER, "elapsed suspended")
    steps = localtime.settle(frames.from_rows(rows, frames.schema(columns)), EVENTS)
    cores = pl.max_horizontal("tasks", "task_cpus", "num_processors", "cpus_requested", "host_count")
    end = pl.when(states.finished()).then("completion_date")
    impossible = frames.impossible_run(start=states.began(), end=end, cores=cores)
    steps = frames.sift(steps, [*frames.out_of_bounds(JOB | STEP), *impossible], batch.rejects)
    newest = steps.select(pl.max_horizontal(*EVENTS, "good_ckpt_start_time").max()).item()
    observed = pl.coalesce(pl.lit(options.observed_at, pl.Int64), "observed_at", options.observation(newest))
    steps = steps.with_columns(
        observed_at=observed,
        running_until=pl.when(states.running()).then(pl.max_horizontal(observed, states.began())),
        waiting_at=pl.when(states.among(states.QUEUED) & states.after_dispatch(observed)).then(observed),
    )
    too_long = frames.impossible_run(start=states.began(), end=pl.col("running_until"), cores=cores)
    steps = frames.sift(steps, too_long, batch.rejects)
    batch.records |= {JOBS.model: steps.select("line", *JOB), STEPS.model: steps.select("line", *STEP)}


def _add_nodes(batch: Batch, rows: Sequence[Row], options: ReadOptions, complete: bool) -> None:
    nodes = frames.from_rows(rows, frames.schema(frames.SOURCE | NODE))
    too_large = (~pl.col("cpus").is_between(0, 2**24), "its number of CPUs is out of range")
    nodes = frames.sift(nodes, [*frames.out_of_bounds(NODE), too_large], batch.rejects)
    observed = options.observation(nodes.select(pl.coalesce("observed_at", "time_stamp").max()).item())
    # A node that doesn't answer reports no CPUs.
    nodes = nodes.with_columns(pl.col("cpus").replace(0, None), observed_at=pl.lit(observed, pl.Int64))
    batch.records[NODES.model] = nodes.drop("text").with_columns(
        name_key=pl.Series(map(values.name_key, nodes["nodename"]), dtype=pl.Int64),
        cpu_history=pl.Series(
            [cpus and values.as_json([[observed, cpus]]) for cpus in nodes["cpus"]], dtype=pl.String
        ),
    )
    if batch.rejects or not complete:
        batch.warnings.append("The list of nodes is incomplete, so it does not set the cluster's capacity.")
        return
    sizes = (
        {
            "line": row["line"],
            "text": row["text"],
            "name": row["nodename"],
            "cores": row.get("cpus"),
            "queues": ",".join(sorted(row["classes"])),
            "observed_at": observed,
            "down_since": observed if (row.get("state") or "").lower() in ("down", "drained") else None,
            "reason": row.get("state"),
        }
        for row in rows
    )
    facts.add(batch, facts.NODES, sizes)
