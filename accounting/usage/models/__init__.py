"""The tables of runs, sums, owners, capacity and the organization."""

from accounting.usage.models.capacity import Capacity, Downtime, GpuCapacity
from accounting.usage.models.daily import (
    DailyUsage,
    IdleRun,
    MonthlyNode,
    MonthlyShape,
    MonthlyUsage,
    MonthlyWait,
    RollupZone,
    UsageStamp,
)
from accounting.usage.models.inventory import Account, Node, NodeList, SharedGpus
from accounting.usage.models.owners import GroupAlias, Owner, Utilization
from accounting.usage.models.people import FullName, OrgLevel, OrgUnit, Placement, Pseudonym
from accounting.usage.models.runs import Run, RunBlock, RunVersion
from accounting.usage.models.weights import AppliedWeights, Weight
