"""Loads the example: three synthetic clusters and two file systems, with an organization, names and bills."""

import io
import itertools
from collections.abc import Iterable
from datetime import datetime

from django.utils import timezone

from accounting.billing.models import Rate
from accounting.common.periods import midnight, months_later
from accounting.example.backfill import simulate
from accounting.example.billing import bill_example
from accounting.example.formats import grid_engine_lines, node_lines, sacct_lines, squeue_lines
from accounting.example.storage import FILESYSTEMS, load_storage
from accounting.example.workload import Machine, finished_jobs, submitted_jobs, with_rush
from accounting.imports.files import SourceFile
from accounting.imports.models import Import
from accounting.imports.operations import new_entry, run_import
from accounting.imports.options import ImportOptions
from accounting.people.names import load_names
from accounting.people.organization import load_organization
from accounting.storage.models import Filesystem
from accounting.usage.models import Capacity, Owner
from scheduler.models import Cluster

_ORGANIZATION = """\
group,org1,org1_name,org2,org2_name
physics,SCI,School of Science,PHYS,Physics and Astronomy
astronomy,SCI,School of Science,PHYS,Physics and Astronomy
chemistry,SCI,School of Science,CHEM,Chemistry
climate,SCI,School of Science,EARTH,Earth Sciences
materials,ENG,School of Engineering,MAT,Materials Science
engineering,ENG,School of Engineering,MECH,Mechanical Engineering
genomics,MED,School of Medicine,GEN,Human Genetics
economics,SOC,School of Social Sciences,ECON,Economics
"""
PLANNED = Machine(
    name="synthetic-mpi",
    cores=768,
    cores_per_node=16,
    job_sizes=[16, 16, 32, 32, 64, 128, 256],
    median_hours=3,
)
SLURM_MACHINES = [
    PLANNED,
    Machine(
        name="synthetic-gpu",
        cores=192,
        cores_per_node=8,
        cores_per_gpu=8,
        gpu_types=("h100", "l40", "l40"),
        job_sizes=[8, 8, 8, 16, 32],
        median_hours=4,
    ),
]
GRID_ENGINE_MACHINE = Machine(
    name="synthetic-serial", cores=48, job_sizes=[1, 1, 1, 2, 4, 16], median_hours=3
)
MACHINES = [*SLURM_MACHINES, GRID_ENGINE_MACHINE]
_SNAPSHOTS, _SNAPSHOT_SECONDS = 25, 600
# Long jobs stop coming this long before the snapshots, so that the queue moves in them.
_CALM_SECONDS = 24 * 3600


class HasRealData(Exception):
    pass


def has_real_data() -> bool:
    clusters = Cluster.objects.exclude(name__in=[machine.name for machine in MACHINES])
    return clusters.exists() or Filesystem.objects.exclude(name__in=FILESYSTEMS).exists()


def load_example(*, now: datetime) -> list[Import]:
    """Load this month and the eleven before it into each synthetic cluster that is still empty."""
    if has_real_data():
        raise HasRealData(
            "This database has real clusters or file systems, whose reports synthetic data would falsify. "
            "Set HPCREPORT_DATA_DIR to another folder for the example."
        )
    first_date = months_later(timezone.localdate(now), -11)
    first, last = int(midnight(first_date, timezone.get_current_timezone()).timestamp()), int(now.timestamp())
    imports = []
    for machine in MACHINES:
        if Import.objects.filter(cluster__name=machine.name, status=Import.Status.FINISHED).exists():
            continue
        defaults = {"description": "Synthetic: no such cluster, user or job exists.", "logins_sign_in": True}
        cluster, _ = Cluster.objects.get_or_create(name=machine.name, defaults=defaults)
        size = {"cores": machine.cores, "gpus": machine.gpus_beside(machine.cores)}
        Capacity.objects.get_or_create(cluster=cluster, queue="", first_date=first_date, defaults=size)
        if machine in SLURM_MACHINES:
            imports += _load_slurm(machine, first, last)
        else:
            jobs = itertools.takewhile(lambda job: job.ended <= last, finished_jobs(machine, start=first))
            imports += _load(machine, "accounting", grid_engine_lines(machine, jobs), at=last)
    if imports and not Rate.objects.exists():
        load_organization(contents=[("synthetic-organization.csv", _ORGANIZATION.encode())])
        users = sorted(set(Owner.objects.values_list("user", flat=True)))
        names = "".join(f"{user},Synthetic,Person {int(user.removeprefix('user'))}\n" for user in users)
        load_names(content=names.encode(), name="synthetic-names.csv")
        load_storage(first_date=first_date, today=timezone.localdate(now), at=last)
        bill_example(first_date=first_date, now=now)
    return imports


def _load_slurm(machine: Machine, start: int, end: int) -> list[Import]:
    """Load a Slurm cluster's nodes, queues and accounting, and return the import of the accounting."""
    jobs, looks = submitted_jobs(machine, start), [end]
    if machine is PLANNED:
        looks = [end - back * _SNAPSHOT_SECONDS for back in reversed(range(_SNAPSHOTS))]
        first = looks[0]
        jobs = with_rush(machine, jobs, calm_from=first - _CALM_SECONDS, start=first - _SNAPSHOT_SECONDS)
    finished, queues = simulate(machine, jobs, looks)
    _load(machine, "nodes", node_lines(machine), at=start)
    if machine is PLANNED:
        for number, queue in enumerate(queues, 1):
            _load(machine, f"squeue-{number:02}", squeue_lines(machine, queue), at=queue.at)
    return _load(machine, "sacct", sacct_lines(machine, finished), at=end)


def _load(machine: Machine, name: str, lines: Iterable[str], *, at: int) -> list[Import]:
    options = ImportOptions(cluster=machine.name, observed_at=str(at))
    entry = new_entry(name=f"{machine.name}-{name}.txt", options=options)
    return run_import(entry=entry, file=SourceFile(io.BytesIO("".join(lines).encode()), modified_at=at))
