from accounting.usage.models.capacity import Capacity, Downtime
from accounting.usage.models.daily import (
    DailyUsage,
    IdleRun,
    MonthlyShape,
    MonthlyUsage,
    MonthlyWait,
    RollupZone,
)
from accounting.usage.models.inventory import Account, Node
from accounting.usage.models.menu import Utilization
from accounting.usage.models.owners import GroupAlias, Owner
from accounting.usage.models.runs import Run, RunVersion

__all__ = [
    "Account",
    "Capacity",
    "DailyUsage",
    "Downtime",
    "GroupAlias",
    "IdleRun",
    "MonthlyShape",
    "MonthlyUsage",
    "MonthlyWait",
    "Node",
    "Owner",
    "RollupZone",
    "Run",
    "RunVersion",
    "Utilization",
]
