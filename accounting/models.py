"""Django looks for an app's models here; each lives with its subject."""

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
from accounting.tokens.models import ApiToken
from accounting.usage.models import (
    Account,
    Capacity,
    DailyUsage,
    Downtime,
    GroupAlias,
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
    "HeldCores",
    "Import",
    "Issuer",
    "ManualEntry",
    "MonthLock",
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
    "Snapshot",
    "Source",
    "Statement",
    "StatementLine",
    "Waiver",
]
