"""Runs synthetic jobs on whole nodes, as Slurm's backfill would. A set of nodes is a bit mask."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from accounting.example.workload import Job, Machine

_PAUSE = 2  # seconds from a submission to the scheduler's next look


@dataclass(frozen=True)
class Queue:
    """The jobs of one moment. A pending job's `started` and `nodes` are its plan."""

    at: int
    running: list[Job]
    pending: list[Job]


def simulate(machine: Machine, jobs: Iterator[Job], looks: Sequence[int]) -> tuple[list[Job], list[Queue]]:
    """Return the jobs that end by the last of `looks`, and the queue at each look.

    `jobs` come in order of submission.
    """
    coming = next(jobs, None)
    finished: list[Job] = []
    running: list[Job] = []
    pending: list[Job] = []
    queues: list[Queue] = []
    while len(queues) < len(looks):
        look = looks[len(queues)]
        now = min(look, coming.submitted + _PAUSE if coming else look, *(job.ended for job in running))
        finished += [job for job in running if job.ended <= now]
        running = [job for job in running if job.ended > now]
        while coming and coming.submitted + _PAUSE <= now:
            pending.append(coming)
            coming = next(jobs, None)
        # A job's plan depends only on those ahead of it, so a pass can stop at the last that might start.
        free = machine.cores - sum(job.cores for job in running)
        depth = max((place for place, job in enumerate(pending, 1) if job.cores <= free), default=0)
        _plan(machine, now, running, pending if now == look else pending[:depth])
        waiting: list[Job] = []
        for place, job in enumerate(pending):
            starts = place < depth and job.started == now
            job.backfilled = starts and bool(waiting)
            (running if starts else waiting).append(job)
        pending = waiting
        if now == look:
            queues.append(Queue(now, list(running), [replace(job) for job in pending]))
    return finished, queues


def _plan(machine: Machine, now: int, running: list[Job], pending: list[Job]) -> None:
    """Give each pending job in turn the first start that delays none before it, going by time limits."""
    if not pending:
        return
    times, free = [now], [2**machine.nodes - 1 - sum(job.nodes for job in running)]
    for job in sorted(running, key=lambda job: job.deadline):
        if job.deadline > times[-1]:
            times.append(job.deadline)
            free.append(free[-1])
        free[-1] |= job.nodes
    for job in pending:
        first, job.nodes = next(_openings(times, free, machine.nodes_for(job.cores), job.time_limit))
        job.started = times[first]
        last = bisect_left(times, job.deadline)
        if times[last : last + 1] != [job.deadline]:
            times.insert(last, job.deadline)
            free.insert(last, free[last - 1])
        free[first:last] = [nodes & ~job.nodes for nodes in free[first:last]]


def _openings(times: list[int], free: list[int], count: int, seconds: int) -> Iterator[tuple[int, int]]:
    """Yield each place in `times` from which `count` nodes stay free long enough, with the lowest nodes."""
    for first, nodes in enumerate(free):
        if nodes.bit_count() >= count:
            for later in free[first + 1 : bisect_left(times, times[first] + seconds)]:
                nodes &= later
            if nodes.bit_count() >= count:
                spare = nodes
                for _ in range(count):
                    spare &= spare - 1
                yield first, nodes - spare
