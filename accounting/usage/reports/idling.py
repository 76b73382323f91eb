"""The resources that runs left idle and are to blame for, and their worth in service units."""

from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import Any

from django.db.models import Min, Q

from accounting.usage.groups.owners import AnyOwner, Scope
from accounting.usage.models import MonthlyUsage, Owner
from accounting.usage.resources import Resource
from accounting.usage.sums import formulas, rollup, stamps
from scheduler.runs import gpu_counts

GPU_SUMS = ("measured_gpu_seconds", "busy_gpu_seconds")
WASTE_SUMS = ("idle_core_seconds", "excused_core_seconds", "idle_memory_seconds", *GPU_SUMS)
# No table has these sums: they are worked out from the others.
WASTED_UNITS = "wasted_unit_milliseconds"
UNPRICED_GPUS, UNWEIGHED_GPUS = "unpriced_idle_gpu_seconds", "unweighed_idle_gpu_seconds"


def wasted(sums: Mapping[str, Any]) -> dict[str, Any]:
    """Return the waste as quantities that can be priced, from numbers or from a frame's columns."""

    def known(name: str) -> Any:
        return 0 if sums.get(name) is None else sums[name]

    idle = rollup.left_idle(known)
    idle[Resource.CORE] -= known("excused_core_seconds")
    idle[Resource.UNIT] = known(WASTED_UNITS)
    return {resource.column: seconds for resource, seconds in idle.items()}


class Idling:
    """The weights of idle resources, and the days from which GPU figures count, read once."""

    def __init__(self) -> None:
        self._measured = stamps.remembered("GPU types measured", _first_measured)
        self._weights = formulas.applied_weights()
        self._per_second, self._since = cache(self._work_out), cache(self._measured_since)

    def mark(self) -> object:
        """Return all that the answers depend on."""
        return sorted(self._measured.items()), sorted(self._weights.items())

    def change_dates(self) -> set[date]:
        starts = (entry.first_date for own in self._weights.values() for entry in own)
        return {*self._measured.values(), *starts}

    def measures_gpus(self, owner: AnyOwner, day: date) -> bool:
        return self._since(owner.cluster_id, owner.gpu_type) <= day

    def completed(self, sums: dict[str, Any], owner: AnyOwner, day: date) -> dict[str, Any]:
        """Return one owner's sums without GPU figures that mean nothing, and with `WASTED_UNITS`."""
        if not self.measures_gpus(owner, day):
            sums = sums | dict.fromkeys(sums.keys() & GPU_SUMS)
        idle, weights = wasted(sums), self.units_per_second(owner, day)
        units = sum(weight * idle.get(column, 0) for column, weight in weights.items())
        return sums | {WASTED_UNITS: round(units)}

    def units_per_second(self, owner: AnyOwner, day: date) -> dict[str, float]:
        """Return the stored units for one idle second, by column.

        Each resource has its own weight, even where a formula takes the largest.
        """
        return self._per_second(Scope(owner.cluster_id, owner.queue, owner.qos, owner.gpu_type), day)

    def _work_out(self, scope: Scope, day: date) -> dict[str, float]:
        formula = formulas.formula_for(self._weights.get(scope.cluster_id, ()), scope, day)
        return dict(zip((each.column for each in formulas.WEIGHED), formula.per_second(), strict=True))

    def _measured_since(self, cluster_id: int, gpu_type: str) -> date:
        """Return the month from which all of a run's types are measured, since they share one figure."""
        return max(self._measured.get((cluster_id, name), date.max) for name in gpu_counts(gpu_type))


def _first_measured() -> dict[tuple[int, str], date]:
    """Slurm prints zeros where it measures nothing, so they count once a cluster's type has shown more."""
    # Joining the owners in SQL would look one up for every row.
    signs = MonthlyUsage.objects.filter(gpu_signs__gt=0).values_list("owner_id")
    firsts = signs.annotate(any=Min("date"), busy=Min("date", filter=Q(busy_gpu_seconds__gt=0)))
    if not (months := {pk: pair for pk, *pair in firsts}):
        return {}
    alone: dict[tuple[int, str], date] = {}
    mixed: dict[tuple[int, str], date] = {}
    seen_alone = set()
    for pk, cluster_id, gpu_type in Owner.objects.values_list("pk", "cluster_id", "gpu_type"):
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
