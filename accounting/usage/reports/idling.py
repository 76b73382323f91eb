"""The resources that runs left idle and are to blame for, and their worth in service units."""

from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import Any

from accounting.usage.groups.owners import AnyOwner, Scope
from accounting.usage.resources import Resource
from accounting.usage.runs.measured_gpus import MeasuredGpus
from accounting.usage.sums import formulas, rollup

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
        self._measured = MeasuredGpus()
        self._weights = formulas.applied_weights()
        self._per_second = cache(self._work_out)

    def change_dates(self) -> set[date]:
        starts = (entry.first_date for own in self._weights.values() for entry in own)
        return {*self._measured.change_dates(), *starts}

    def measures_gpus(self, owner: AnyOwner, day: date) -> bool:
        return self._measured.since(owner.cluster_id, owner.gpu_type) <= day

    def completed(self, sums: dict[str, Any], owner: AnyOwner, day: date) -> dict[str, Any]:
        """Return one owner's sums without GPU figures that mean nothing, and with `WASTED_UNITS`."""
        if not self.measures_gpus(owner, day):
            sums = sums | dict.fromkeys(sums.keys() & GPU_SUMS)
        idle = wasted(sums)
        units = sum(
            weight * idle.get(column, 0) for column, weight in self.units_per_second(owner, day).items()
        )
        return sums | {WASTED_UNITS: round(units)}

    def units_per_second(self, owner: AnyOwner, day: date) -> dict[str, float]:
        """Return the stored units for one idle second, by column.

        Each resource has its own weight, even where a formula takes the largest.
        """
        return self._per_second(Scope(owner.cluster_id, owner.queue, owner.qos, owner.gpu_type), day)

    def _work_out(self, scope: Scope, day: date) -> dict[str, float]:
        formula = formulas.formula_for(self._weights.get(scope.cluster_id, ()), scope, day)
        return dict(zip((each.column for each in formulas.WEIGHED), formula.per_second(), strict=True))
