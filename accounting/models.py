"""Django looks for an app's models here; each lives with its subject."""

from accounting.backfill.models import HeldCores, Plan, Snapshot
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
    "Capacity",
    "DailyUsage",
    "Downtime",
    "GroupAlias",
    "HeldCores",
    "Import",
    "Node",
    "Owner",
    "Plan",
    "RecordVersion",
    "RejectedLine",
    "RollupZone",
    "Run",
    "RunVersion",
    "Snapshot",
    "Source",
]
