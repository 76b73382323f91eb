from accounting.usage.models.capacity import Capacity, Downtime
from accounting.usage.models.daily import DailyUsage, RollupZone
from accounting.usage.models.menu import Utilization
from accounting.usage.models.owners import GroupAlias, Owner
from accounting.usage.models.runs import Run, RunVersion

__all__ = [
    "Capacity",
    "DailyUsage",
    "Downtime",
    "GroupAlias",
    "Owner",
    "RollupZone",
    "Run",
    "RunVersion",
    "Utilization",
]
