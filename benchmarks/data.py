"""Synthetic input of a given size."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime
from statistics import fmean

from accounting.example.formats import grid_engine_lines
from accounting.example.workload import Machine, finished_jobs, invent_jobs

START = datetime(2025, 1, 1, tzinfo=UTC)
_YEAR = 365 * 86_400
_LOAD = 0.68


def write_grid_engine_file(path, *, records):
    """About a year of a cluster sized to fit. It has no arrays, whose tasks the recipe would drop."""
    machine = Machine(
        name="benchmark",
        cores=32,
        job_sizes=[1, 1, 1, 1, 2, 4, 8, 32],
        median_hours=1,
        users=400,
        array_share=0,
    )
    work = fmean(job.cores * job.elapsed for job in itertools.islice(invent_jobs(machine), 50_000))
    machine = replace(machine, cores=max(machine.cores, round(records * work / (_YEAR * _LOAD))))
    jobs = itertools.islice(finished_jobs(machine, start=int(START.timestamp())), records)
    with path.open("w") as file:
        file.writelines(grid_engine_lines(machine, jobs))
