"""What a file can tell of a cluster besides its jobs. Each is a frame in a batch, under its own name."""

from collections.abc import Iterable, Mapping

import polars as pl

from scheduler.reading import frames
from scheduler.reading.batches import Batch
from scheduler.runs import lowercase_gpu_types
from scheduler.tables import Kind, all_of

NODES, OUTAGES, ACCOUNTS, QUEUE = "nodes", "outages", "accounts", "queue"
COLUMNS = {
    # The whole cluster at one moment, so all its nodes come in one batch.
    NODES: {
        "name": Kind.NAME,
        **all_of(Kind.INTEGER, "cores gpus"),
        **all_of(Kind.INTEGER, "down_cores down_gpus"),  # where only a part of the node is down; else null
        "gpu_type": Kind.NAME,  # as a run's
        # By `shards` or `mps`, and then by GPU type: so many parts, on so many GPUs.
        "gpu_parts": Kind.JSON,
        "queues": Kind.TEXT,  # separated by commas
        **all_of(Kind.TIME, "observed_at down_since"),  # the second is null for a node that is up
        "reason": Kind.TEXT,
    },
    # A row without a node is a change in the cluster's size. Unknown cores are null.
    OUTAGES: {
        "node": Kind.NAME,
        **all_of(Kind.TIME, "started_at ended_at"),
        **all_of(Kind.INTEGER, "cores gpus"),
        "reason": Kind.TEXT,
    },
    # One snapshot's pending and running jobs. A row with no job only gives the time of an empty queue.
    QUEUE: {
        **all_of(Kind.NAME, "job_id printed_id user account unix_group partition reason"),
        **all_of(Kind.INTEGER, "job_number cores node_count priority"),
        **all_of(Kind.TIME, "observed_at submitted_at start_at end_at"),
        "nodes": Kind.TEXT,  # null if the source doesn't tell
        **all_of(Kind.FLAG, "running tells_start_at tells_reason"),
    },
    ACCOUNTS: all_of(Kind.NAME, "name parent"),  # a null parent is unknown, an empty one is none
}


def add(batch: Batch, name: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Put rows, each with `line` and `text` and perhaps `cluster`, into the batch or its rejects."""
    columns = {**frames.SOURCE, "cluster": Kind.NAME, **COLUMNS[name]}
    problems = frames.out_of_bounds(columns)
    if "gpus" in columns:
        problems.append((pl.max_horizontal("cores", "gpus") > 2**24, "it has too many cores or GPUs"))
        problems.append((pl.min_horizontal("cores", "gpus") < 0, "it has fewer than no cores or GPUs"))
    frame = frames.from_rows(rows, frames.schema(columns))
    if "gpu_type" in columns:
        frame = frame.with_columns(lowercase_gpu_types(frame["gpu_type"]))
    batch.records[name] = frames.sift(frame, problems, batch.rejects)
