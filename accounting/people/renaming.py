"""Renames a group: all that names it follows, and no money moves."""

from datetime import date
from typing import Any

from django.db import transaction
from django.http import QueryDict
from simple_history.utils import bulk_update_with_history

from accounting.access.models import GroupLeader
from accounting.billing.models import (
    Allocation,
    AllocationAlert,
    Budget,
    Funding,
    GroupRename,
    ManualEntry,
    Statement,
)
from accounting.common.periods import DAY
from accounting.reporting.models import ScheduledReport
from accounting.slurm.models import LimitedGroup
from accounting.usage.models import GroupAlias, Placement

# Each with the other fields by which a row of the new name may exist already.
_NAMING: dict[Any, tuple[str, ...] | None] = {
    **dict.fromkeys((Funding, Budget, Allocation, ManualEntry, GroupAlias)),
    GroupLeader: ("user_id",),
    LimitedGroup: (),
    Placement: ("first_date",),
}


@transaction.atomic
def rename_group(*, old_name: str, new_name: str) -> GroupRename:
    """Raises ValidationError. Hold `all_clusters_locked`, so that no closing issues the old name later."""
    rename = GroupRename(old_name=old_name, new_name=new_name)
    rename.full_clean()
    rename.save()
    carry(rename)
    return rename


def carry(rename: GroupRename) -> None:
    """Moves everything to the name of a rename that has just been saved, in the same transaction."""
    old, new = rename.old_name, rename.new_name
    last = Statement.objects.values_list("pk", flat=True).last() or 0
    GroupRename.objects.filter(pk=rename.pk).update(last_statement=last)
    for model, key in _NAMING.items():
        rows = []
        for row in model.objects.filter(group=old):
            if (
                key is not None
                and model.objects.filter(group=new, **{n: getattr(row, n) for n in key}).exists()
            ):
                row.delete()
            else:
                row.group = new
                rows.append(row)
        # Saving each would send its budget's e-mails again.
        bulk_update_with_history(rows, model, ["group"], batch_size=500)
    AllocationAlert.objects.filter(group=old).exclude(
        allocation__in=list(AllocationAlert.objects.filter(group=new).values_list("allocation", flat=True))
    ).update(group=new)
    _redirect(old, new)
    for report in ScheduledReport.objects.all():
        if old in (view := QueryDict(report.view, mutable=True)).getlist("group"):
            view.setlist("group", [new if name == old else name for name in view.getlist("group")])
            report.view = view.urlencode()
            report.save(update_fields=["view"])


def _redirect(old: str, new: str) -> None:
    """Books the scheduler's name to the new one, on all days that no other alias claims."""
    if not GroupAlias.objects.filter(name=new).exclude(group=new).exists():
        GroupAlias.objects.filter(name=new).delete()
    day: date | None = date.min
    claimed = GroupAlias.objects.filter(name=old, cluster=None)
    for first, last in sorted((each.first_date or date.min, each.last_date) for each in claimed):
        if day and day < first:
            GroupAlias.objects.create(name=old, group=new, first_date=_unless_min(day), last_date=first - DAY)
        day = last and last + DAY
    if day:
        GroupAlias.objects.create(name=old, group=new, first_date=_unless_min(day))


def _unless_min(day: date) -> date | None:
    return None if day == date.min else day
