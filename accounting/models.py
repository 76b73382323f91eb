"""Django looks for an app's models here; each lives with its subject."""

from accounting.imports.models import Import, RecordVersion, RejectedLine
from accounting.tokens.models import ApiToken
from accounting.usage.models import (
    Capacity,
    DailyUsage,
    Downtime,
    GroupAlias,
    Owner,
    RollupZone,
    Run,
    RunVersion,
)

__all__ = [
    "ApiToken",
    "Capacity",
    "DailyUsage",
    "Downtime",
    "GroupAlias",
    "Import",
    "Owner",
    "RecordVersion",
    "RejectedLine",
    "RollupZone",
    "Run",
    "RunVersion",
]
