"""Changes to capacity."""

from datetime import date
from decimal import Decimal

from django.db import transaction

from accounting.usage.models import Capacity
from scheduler.models import Cluster


@transaction.atomic
def set_capacity(
    *, cluster_name: str, queue: str, first_date: date, cores: int, gpus: int, availability: Decimal | str
) -> Capacity:
    """Creates an unknown cluster, and replaces an entry of the same day. Raises ValidationError."""
    cluster = Cluster.objects.filter(name=cluster_name).first()
    if cluster is None:
        cluster = Cluster(name=cluster_name)
        cluster.full_clean()
        cluster.save()
    identity = {"cluster": cluster, "queue": queue, "first_date": first_date}
    capacity = Capacity.objects.filter(**identity).first() or Capacity(**identity)
    capacity.cores, capacity.gpus, capacity.availability = cores, gpus, availability
    capacity.full_clean()
    capacity.save()
    return capacity
