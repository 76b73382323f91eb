"""The month from which the zeros that Slurm prints for a GPU mean that it was idle."""

from datetime import date
from functools import cache

from django.db.models import Min, Q

from accounting.usage.models import MonthlyUsage, Owner
from accounting.usage.sums import stamps
from scheduler.runs import gpu_counts


class MeasuredGpus:
    """Slurm prints zeros where it measures nothing, so they count once a cluster's type has shown more."""

    def __init__(self) -> None:
        self._first_months = stamps.remembered("GPU types measured", _first_months)
        self.since = cache(self._since)

    def change_dates(self) -> set[date]:
        return set(self._first_months.values())

    def _since(self, cluster_id: int, gpu_type: str) -> date:
        """Return the month from which all of a run's types are measured, since they share one figure."""
        return max(self._first_months.get((cluster_id, name), date.max) for name in gpu_counts(gpu_type))


def _first_months() -> dict[tuple[int, str], date]:
    # Joining the owners in SQL would look one up for every row.
    firsts = MonthlyUsage.objects.filter(gpu_signs__gt=0).values_list("owner_id")
    months = {
        pk: pair
        for pk, *pair in firsts.annotate(any=Min("date"), busy=Min("date", filter=Q(busy_gpu_seconds__gt=0)))
    }
    alone: dict[tuple[int, str], date] = {}
    mixed: dict[tuple[int, str], date] = {}
    seen_alone = set()
    for pk, cluster_id, gpu_type in (
        Owner.objects.values_list("pk", "cluster_id", "gpu_type") if months else ()
    ):
        names = gpu_counts(gpu_type)
        if len(names) == 1 and gpu_type:
            seen_alone.add((cluster_id, gpu_type))
        any_sign, busy = months.get(pk, (None, None))
        for name in names:
            # GPUs without a type may be parts of one (MIG), which report their memory but no utilization.
            if month := any_sign if name else busy:
                found = alone if len(names) == 1 else mixed
                found[cluster_id, name] = min(month, found.get((cluster_id, name), month))
    # A figure of several types speaks only for those that have no runs of their own.
    return {key: month for key, month in mixed.items() if key not in seen_alone} | alone
