"""Counts a job's GPUs from its resource request, since the record has no plain count."""

import re
from collections import deque

import polars as pl

from scheduler import limits

_GPUS = re.compile(
    r"rusage\[[^\]]{0,2000}?\bngpus_(?:physical|shared|excl_[pt])=(\d{1,9}(?:\.\d+)?)(/task|/job)?"
)
# A compound request is `1*{…} + 8*{…}`. Its last part may leave out its number of tasks.
_PART = re.compile(r"(?:(\d{1,9}) ?\* ?)?\{([^{}]*)\}")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_ALTERNATIVE = re.compile(r"(?<=\})\s*\|\|")


def with_gpus(jobs: pl.DataFrame) -> pl.DataFrame:
    """Add `gpus` to the jobs, with null where none were asked for."""
    jobs = jobs.with_columns(request=pl.coalesce("effective_res_req", "res_req"))
    key = ["request", "task_hosts", "slots", "node_count"]
    asking = jobs.filter(pl.col("request").str.contains("ngpus_", literal=True)).select(key).unique()
    counts = pl.Series([_count(*row) for row in asking.iter_rows()], dtype=pl.Int64)
    return jobs.join(
        asking.with_columns(gpus=counts), on=key, how="left", nulls_equal=True, maintain_order="left"
    )


def _count(request: str, task_hosts: str | None, slots: int, nodes: int | None) -> int:
    # Once a job has started, its effective request holds only the alternative that was chosen.
    request = _ALTERNATIVE.split(_QUOTED.sub("", request))[0]
    if task_hosts:
        left = deque(
            (name, int(n))
            for name, _, n in (each.rpartition("*") for each in task_hosts.split(","))
            if n.isdecimal()
        )
    else:
        left = deque((str(n), (slots + n) // (nodes or 1)) for n in range(nodes or 0))
    parts = _PART.findall(request) or [("", request)]
    total = 0.0
    for place, (number, part) in enumerate(parts, 1):
        own = _take(left, int(number) if number and place < len(parts) else limits.CORES)
        if own and (match := _GPUS.search(part)):
            times = {"/task": sum(own.values()), "/job": 1}.get(match[2], len(own))
            total += float(match[1]) * times
    return min(int(total + 0.5), limits.CORES)


def _take(left: deque[tuple[str, int]], tasks: int) -> dict[str, int]:
    """Take so many tasks off the front, and return their counts by host."""
    taken: dict[str, int] = {}
    while left and tasks:
        host, count = left.popleft()
        if count > tasks:
            left.appendleft((host, count - tasks))
        taken[host] = taken.get(host, 0) + min(count, tasks)
        tasks -= min(count, tasks)
    return taken
