"""Invents jobs from a seed, and runs them through a first-come, first-served queue."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from scheduler.runs import Outcome

_DAY = 86_400
GROUPS = [
    "physics",
    "chemistry",
    "climate",
    "genomics",
    "materials",
    "engineering",
    "astronomy",
    "economics",
]
_PROGRAMS = ["relax", "md", "align", "train", "mesh", "sweep", "forecast", "fit", "postprocess"]
_OUTCOMES = [Outcome.COMPLETED, Outcome.FAILED, Outcome.CANCELLED, Outcome.TIMEOUT, Outcome.OUT_OF_MEMORY]
_OUTCOME_WEIGHTS = [84, 8, 4, 3, 1]
_TIME_LIMITS = {"short": 4 * 3600, "normal": _DAY, "long": 3 * _DAY}
_ROUND_LIMITS = [minutes * 60 for minutes in (30, 60, 120, 240, 480, 720, 1440, 2880)]
_RUSH_BACKLOG = 45


@dataclass(frozen=True, kw_only=True)
class Machine:
    name: str  # also the seed
    cores: int
    job_sizes: Sequence[int]
    median_hours: float
    cores_per_node: int = 32
    cores_per_gpu: int = 0
    gpu_types: Sequence[str] = ()  # each type has the same number of nodes
    users: int = 60
    array_share: float = 0.04

    @property
    def nodes(self) -> int:
        return self.nodes_for(self.cores)

    def nodes_for(self, cores: int) -> int:
        return -(-cores // self.cores_per_node)

    def gpus_beside(self, cores: int) -> int:
        return cores // self.cores_per_gpu if self.cores_per_gpu else 0

    def gpu_type(self, node: int) -> str:
        return self.gpu_types[node * len(self.gpu_types) // self.nodes]


@dataclass(slots=True, kw_only=True)
class Job:
    serial: int
    number: int  # the serial of an array's first task
    task: int  # 0 outside arrays
    name: str
    user: str
    group: str
    queue: str
    time_limit: int
    cores: int
    first_node: int
    elapsed: int
    cpu_seconds: float
    memory_bytes: int
    outcome: Outcome
    submitted: int = 0
    started: int = 0
    nodes: int = 0  # a bit for each, where backfill has placed it
    backfilled: bool = False

    @property
    def deadline(self) -> int:
        return self.started + self.time_limit

    @property
    def ended(self) -> int:
        return self.started + self.elapsed


def invent_jobs(machine: Machine) -> Iterator[Job]:
    """Yield jobs without their times, endlessly. An array's tasks follow one another."""
    random = Random(machine.name)
    serials = itertools.count(1000)
    while True:
        # Squaring gives a few heavy users and many light ones.
        user = int(machine.users * random.random() ** 2)
        cores = random.choice(machine.job_sizes)
        name = f"{random.choice(_PROGRAMS)}_{random.randrange(100):02}"
        typical = random.lognormvariate(math.log(machine.median_hours * 3600), 1.2)
        queue = next((queue for queue, limit in _TIME_LIMITS.items() if typical < limit), "long")
        # Some users habitually ask for much more time than others.
        wish = typical * (1.1, 1.3, 1.1, 2, 4)[user % 5]
        limit = min([_TIME_LIMITS[queue], *(limit for limit in _ROUND_LIMITS if limit > wish)])
        is_array = cores == min(machine.job_sizes) and random.random() < machine.array_share
        for task in range(1, random.randint(5, 40)) if is_array else [0]:
            outcome = random.choices(_OUTCOMES, _OUTCOME_WEIGHTS)[0]
            share = random.uniform(0.8, 1) if outcome is Outcome.COMPLETED else random.random() ** 2
            elapsed = limit if outcome is Outcome.TIMEOUT else 1 + int(min(typical, limit - 1) * share)
            serial = next(serials)
            yield Job(
                serial=serial,
                number=serial - max(task - 1, 0),
                task=task,
                name=name,
                user=f"user{user + 1:03}",
                group=GROUPS[user % len(GROUPS)],
                queue=queue,
                time_limit=limit,
                cores=cores,
                first_node=random.randint(1, max(1, (machine.cores - cores) // machine.cores_per_node)),
                elapsed=elapsed,
                cpu_seconds=elapsed * cores * random.uniform(0.55, 0.99),
                memory_bytes=int(min(cores, machine.cores_per_node) * random.uniform(0.1, 3.5) * 2**30),
                outcome=outcome,
            )


def submitted_jobs(machine: Machine, start: int) -> Iterator[Job]:
    """Submit jobs in bursts, each followed by a pause that keeps the load between 60 and 76 percent."""
    random = Random(f"{machine.name} arrivals")
    season = random.uniform(0, math.tau)
    clock, pause = start, 0.0
    for job in invent_jobs(machine):
        if job.task <= 1:
            gap = int(pause if random.random() < 0.1 else pause * random.random() / 20)
            clock, pause = clock + gap, pause - gap
        load = 0.68 + 0.08 * math.sin(season + (clock - start) / (30 * _DAY))
        pause += job.cores * job.elapsed / (machine.cores * load)
        job.submitted = clock
        yield job


def with_rush(machine: Machine, jobs: Iterator[Job], *, calm_from: int, start: int) -> Iterator[Job]:
    """Yield the endless `jobs` until `calm_from`, and from `start` a steady backlog of short ones."""
    while (job := next(jobs)).submitted < calm_from:
        yield job
    offset = job.serial
    short = invent_jobs(replace(machine, median_hours=0.3, array_share=0))
    clock = start
    for count, job in enumerate(job for job in short if job.time_limit <= _TIME_LIMITS["short"]):
        clock += 10 if count < _RUSH_BACKLOG else job.cores * job.elapsed // machine.cores
        yield replace(job, serial=offset + count, number=offset + count, submitted=clock)


def finished_jobs(machine: Machine, *, start: int) -> Iterator[Job]:
    """Yield jobs from `start` (Unix seconds) on, endlessly, in the order in which they end."""
    running: list[tuple[int, int, Job]] = []
    clock, free = start, machine.cores
    for job in submitted_jobs(machine, start):
        clock = max(clock, job.submitted + 1 + job.serial % 20)
        while running and (free < job.cores or running[0][0] <= clock):
            done = heapq.heappop(running)[2]
            clock, free = max(clock, done.ended), free + done.cores
            yield done
        job.started, free = clock, free - job.cores
        heapq.heappush(running, (job.ended, job.serial, job))
