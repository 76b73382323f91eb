"""The cores and nodes that a step occupies."""

import json
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from scheduler.loadleveler import values
from scheduler.loadleveler.tables import NODES
from scheduler.tables import Store

_History = list[tuple[int, int]]


def task_cores() -> pl.Expr:
    """Return the cores of a step's tasks, or null where no source has given the tasks."""
    tasks = pl.coalesce("tasks", "num_processors", pl.when(~pl.col("parallel")).then(1))
    tasks = pl.when(tasks > 0).then(tasks)
    requested = pl.when(pl.col("cpus_requested") > 0).then("cpus_requested")
    # It is unverified whether this is for each task or for all, so it is read in the way that costs less.
    by_request = pl.when(requested < tasks).then(requested * tasks).otherwise(requested)
    return pl.coalesce("task_cpus", by_request, tasks)


def hosts(processor_list: str | None) -> set[str]:
    return set(json.loads(processor_list or "[]"))


def with_nodes(steps: pl.DataFrame, store: Store) -> pl.DataFrame:
    """Add `hosts`, `host_list`, and `node_cpus` for steps that hold whole nodes, all of known size."""
    allocated = [hosts(listed) for listed in steps["processor_list"]]
    whole = [held if flag else set() for held, flag in zip(allocated, steps["whole_nodes"], strict=True)]
    sizes = _sizes(set().union(*whole), store)
    totals = [
        sum(_cpus_at(sizes[host], began or 0) for host in held) if held and held <= sizes.keys() else None
        for held, began in zip(whole, steps["began"], strict=True)
    ]
    return steps.with_columns(
        hosts=pl.Series([len(held) or None for held in allocated], dtype=pl.Int64),
        host_list=pl.Series([",".join(sorted(held)) for held in allocated], dtype=pl.String),
        node_cpus=pl.Series(totals, dtype=pl.Int64),
    )


def _sizes(wanted: Iterable[str], store: Store) -> dict[str, _History]:
    keys = pl.Series([values.name_key(host) for host in wanted], dtype=pl.Int64)
    stored = store.find(NODES, "name_key", keys, only=("id", "nodename", "cpu_history")).drop_nulls()
    by_short: dict[str, dict[str, _History]] = defaultdict(dict)
    for _, name, history in stored.iter_rows():
        by_short[values.short_name(name)][name] = json.loads(history)
    sizes = {}
    for host in wanted:
        nodes = by_short[values.short_name(host)]
        if host in nodes or len(nodes) == 1:
            sizes[host] = nodes.get(host) or next(iter(nodes.values()))
    return sizes


def _cpus_at(history: _History, moment: int) -> int:
    return next((cpus for since, cpus in reversed(history) if since <= moment), history[0][1])
