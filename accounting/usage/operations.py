"""Changes to capacity."""

from datetime import date
from decimal import Decimal
from typing import TypeVar

from django.db import transaction

from accounting.usage.models import Capacity, GpuCapacity
from scheduler.models import Cluster

Row = TypeVar("Row", Capacity, GpuCapacity, Cluster)


@transaction.atomic
def set_capacity(
    *, cluster_name: str, queue: str, first_date: date, cores: int, gpus: int, availability: Decimal | str
) -> Capacity:
    """Store a capacity in place of one of the same day, with any new cluster, or raise ValidationError."""
    identity = {"cluster": _cluster(cluster_name), "queue": queue, "first_date": first_date}
    capacity = Capacity.objects.filter(**identity).first() or Capacity(**identity)
    capacity.cores, capacity.gpus, capacity.availability = cores, gpus, availability
    return _saved(capacity)


@transaction.atomic
def set_gpu_capacity(*, cluster_name: str, gpu_type: str, first_date: date, gpus: int) -> GpuCapacity:
    """Store a capacity for one type of GPU, as `set_capacity` does."""
    identity = {"cluster": _cluster(cluster_name), "gpu_type": gpu_type, "first_date": first_date}
    capacity = GpuCapacity.objects.filter(**identity).first() or GpuCapacity(**identity)
    capacity.gpus = gpus
    return _saved(capacity)


def _cluster(name: str) -> Cluster:
    return Cluster.objects.filter(name=name).first() or _saved(Cluster(name=name))


def _saved(row: Row) -> Row:
    row.full_clean()
    row.save()
    return row
