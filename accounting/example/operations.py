import itertools
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from django.utils import timezone

from accounting.example.formats import grid_engine_lines, sacct_lines
from accounting.example.workload import Job, Machine, finished_jobs
from accounting.imports.models import Import
from accounting.imports.operations import import_file
from accounting.imports.options import ImportOptions
from accounting.usage.models import Capacity
from scheduler.models import Cluster

MACHINES = [
    (
        Machine(name="synthetic-mpi", cores=768, job_sizes=[8, 16, 32, 32, 64, 128, 256], median_hours=3),
        sacct_lines,
    ),
    (
        Machine(
            name="synthetic-gpu", cores=192, cores_per_gpu=8, job_sizes=[8, 8, 8, 16, 32], median_hours=4
        ),
        sacct_lines,
    ),
    (
        Machine(name="synthetic-serial", cores=48, job_sizes=[1, 1, 1, 2, 4, 16], median_hours=3),
        grid_engine_lines,
    ),
]


class HasRealData(Exception):
    pass


def has_real_data() -> bool:
    return Cluster.objects.exclude(name__in=[machine.name for machine, _ in MACHINES]).exists()


def load_example(*, now: datetime) -> list[Import]:
    """Loads this month and the eleven before it into each synthetic cluster that is still empty."""
    if has_real_data():
        raise HasRealData(
            "This database has real clusters, whose reports synthetic jobs would falsify. "
            "Set HPCREPORT_DATA_DIR to another folder for the example."
        )
    today = timezone.localtime(now)
    year, month = divmod(today.year * 12 + today.month - 12, 12)
    start = datetime(year, month + 1, 1, tzinfo=today.tzinfo)
    imports = []
    for machine, write in MACHINES:
        if Import.objects.filter(cluster__name=machine.name, status=Import.Status.FINISHED).exists():
            continue
        cluster, _ = Cluster.objects.get_or_create(
            name=machine.name, defaults={"description": "Synthetic: no such cluster, user or job exists."}
        )
        size = {"cores": machine.cores, "gpus": machine.gpus_beside(machine.cores)}
        Capacity.objects.get_or_create(cluster=cluster, queue="", first_date=start.date(), defaults=size)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{machine.name}.txt")
            path.write_text("".join(write(machine, _jobs_between(machine, start, now))))
            imports += import_file(path=path, options=ImportOptions(cluster=machine.name))
    return imports


def _jobs_between(machine: Machine, start: datetime, end: datetime) -> Iterator[Job]:
    last = end.timestamp()
    return itertools.takewhile(
        lambda job: job.ended <= last, finished_jobs(machine, start=int(start.timestamp()))
    )
