"""Django looks for an app's models here; each lives with its subject."""

from accounting.access.models import GroupLeader
from accounting.backfill.models import HeldCores, Plan, Snapshot
from accounting.billing.models import (
    Budget,
    BudgetAlert,
    Closing,
    CostCentre,
    Delivery,
    Funding,
    Issuer,
    ManualEntry,
    MonthLock,
    Policy,
    Rate,
    Statement,
    StatementLine,
    Waiver,
)
from accounting.imports.models import Import, RecordVersion, RejectedLine
from accounting.imports.sources.models import Source
from accounting.pages.models import ScheduledReport
from accounting.tokens.models import ApiToken
from accounting.usage.models import (
    Account,
    Capacity,
    DailyUsage,
    Downtime,
    GroupAlias,
    MonthlyShape,
    MonthlyUsage,
    MonthlyWait,
    Node,
    Owner,
    RollupZone,
    Run,
    RunVersion,
)

__all__ = [
    "Account",
    "ApiToken",
    "Budget",
    "BudgetAlert",
    "Capacity",
    "Closing",
    "CostCentre",
    "DailyUsage",
    "Delivery",
    "Downtime",
    "Funding",
    "GroupAlias",
    "GroupLeader",
    "HeldCores",
    "Import",
    "Issuer",
    "ManualEntry",
    "MonthLock",
    "MonthlyShape",
    "MonthlyUsage",
    "MonthlyWait",
    "Node",
    "Owner",
    "Plan",
    "Policy",
    "Rate",
    "RecordVersion",
    "RejectedLine",
    "RollupZone",
    "Run",
    "RunVersion",
    "ScheduledReport",
    "Snapshot",
    "Source",
    "Statement",
    "StatementLine",
    "Waiver",
]
