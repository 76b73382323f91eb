"""The resources that runs hold over time. Each is declared here and nowhere else."""

from typing import Self

from django.db import models

from scheduler.runs import gpu_counts


class Resource(models.TextChoices):
    """Something that runs hold, counted in resource-seconds. Its label names an hour of it."""

    field: str  # of a run: how much of it the run held
    column: str  # of the tables of sums
    per_hour: int  # so many in that column make one priced hour

    CORE = "core", "cores", "core_seconds", 3600, "core-hour"
    GPU = "gpu", "gpus", "gpu_seconds", 3600, "GPU-hour"
    MEMORY = "memory", "memory", "memory_seconds", 3600 * 1024, "GiB-hour"
    NODE = "node", "nodes", "node_seconds", 3600, "node-hour"
    BILLING = "billing", "billing", "billing_seconds", 3600, "billing-hour"
    # No run holds these: `weighing` works them out. Stored as thousandths of a unit × seconds an hour.
    UNIT = "unit", "", "unit_milliseconds", 3_600_000, "service unit"

    def __new__(cls, value: str, field: str = "", column: str = "", per_hour: int = 0) -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.field, member.column, member.per_hour = field, column, per_hour
        return member

    @property
    def position(self) -> int:
        """Return the resource's place in a row of quantities."""
        return COLUMNS.index(self.column)

    @property
    def bit(self) -> int:
        """Return the resource's bit in `held`, by which sums tell CPU jobs from GPU jobs, say."""
        return 1 << self.position


# The order of every row of quantities that is priced.
COLUMNS = tuple(resource.column for resource in Resource)
# The fields of a run that hold what it had beyond the whole number in a resource's `field`.
FRACTIONS = {Resource.GPU: "gpu_share", Resource.BILLING: "billing_fraction"}
# The GPU type of runs that held shards, for as long as nothing says how many make a GPU.
UNSIZED_SHARDS = "(shards of unknown size)"


def gpus_by_type(gpu_type: str, gpus: int) -> dict[str, int]:
    counts = gpu_counts(gpu_type)
    return {name: gpus * count // (sum(counts.values()) or 1) for name, count in counts.items()}
