"""The dimensions and measures of a usage report. Each is declared here and nowhere else."""

from dataclasses import dataclass
from enum import StrEnum, auto

from accounting.usage.tables import Column


class Basis(StrEnum):
    RUN = auto()
    SUBMISSION = auto()


# Dimensions that are the Owner field of the same name.
OWNER_DIMENSIONS = {
    "user": "User",
    "unix_group": "Unix group",
    "account": "Account",
    "project": "Project",
    "department": "Department",
    "queue": "Queue",
    "qos": "QOS",
}
DIMENSIONS = {"cluster": "Cluster", "group": "Group", **OWNER_DIMENSIONS, "outcome": "Outcome"}


@dataclass(frozen=True)
class Measure(Column):
    """The sum of the DailyUsage field named `key`, or of its twin for the day of submission."""

    def field(self, basis: Basis) -> str:
        return self.key if basis is Basis.RUN else f"submitted_{self.key}"


CORE_SECONDS = Measure("core_seconds", "Core-hours", places=1, per=3600)
MEASURES = (
    Measure("runs", "Runs", places=0),
    CORE_SECONDS,
    Measure("gpu_seconds", "GPU-hours", places=1, per=3600),
)
PERIOD = Column("period", "Period")
UTILIZATION = Column("utilization_percent", "Utilization %", places=2)
AVAILABLE_CORES = Column("available_core_seconds", "Available core-hours", places=1, per=3600)
AVAILABLE_GPUS = Column("available_gpu_seconds", "Available GPU-hours", places=1, per=3600)
