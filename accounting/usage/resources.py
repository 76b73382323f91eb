"""The resources that runs hold over time. Each is declared here and nowhere else."""

from typing import Self

from django.db import models

from scheduler.gpu_types import gpu_counts as gpu_counts


class Resource(models.TextChoices):
    """What is counted in resource-seconds and priced by the hour. Its label is the price's unit."""

    field: str  # of a run: how much of it the run held
    column: str  # of the tables of sums
    per_hour: int  # so many in that column make one priced hour
    focus_unit: str

    CORE = "core", "cores", "core_seconds", 3600, "Core-Hours", "core-hour"
    GPU = "gpu", "gpus", "gpu_seconds", 3600, "GPU-Hours", "GPU-hour"
    MEMORY = "memory", "memory", "memory_seconds", 3600 * 1024, "GiB-Hours", "GiB-hour"
    NODE = "node", "nodes", "node_seconds", 3600, "Node-Hours", "node-hour"
    BILLING = "billing", "billing", "billing_seconds", 3600, "Unit-Hours", "billing-hour"
    # No run holds these: `weighing` works them out. Stored as thousandths of a unit × seconds an hour.
    UNIT = "unit", "", "unit_milliseconds", 3_600_000, "Service Units", "service unit"

    def __new__(
        cls, value: str, field: str = "", column: str = "", per_hour: int = 0, focus_unit: str = ""
    ) -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.field, member.column, member.per_hour, member.focus_unit = field, column, per_hour, focus_unit
        return member

    @property
    def position(self) -> int:
        """Its place in a row of quantities."""
        return COLUMNS.index(self.column)


# The order of every row of quantities that is priced.
COLUMNS = tuple(resource.column for resource in Resource)
# The fields of a run that hold what it had beyond the whole number in a resource's `field`.
FRACTIONS = {Resource.GPU: "gpu_share", Resource.BILLING: "billing_fraction"}
# The GPU type of runs that held shards, for as long as nothing says how many make a GPU.
UNSIZED_SHARDS = "(shards of unknown size)"


def gpus_by_type(gpu_type: str, gpus: int) -> dict[str, int]:
    counts = gpu_counts(gpu_type)
    return {name: gpus * count // (sum(counts.values()) or 1) for name, count in counts.items()}
