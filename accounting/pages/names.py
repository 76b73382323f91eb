"""The names of groups and users. They come from the small table of owners, never from the runs."""

from datetime import date

from django.db.models import Exists, OuterRef

from accounting import bulk
from accounting.access.visibility import Visibility
from accounting.billing.models import Budget, Funding, StatementLine
from accounting.usage.grouping import Grouping
from accounting.usage.models import Owner, Run


def groups(visibility: Visibility) -> set[str]:
    if visibility.groups is not None:
        return set(visibility.groups)
    grouping = Grouping.load()
    eras = {date.min, *grouping.change_dates()}
    owners = Owner.objects.values_list(*bulk.column_types(Owner), named=True)
    names = {grouping.group(owner, day) for owner in owners for day in eras}
    for model in (Funding, Budget, StatementLine):
        names.update(model.objects.order_by().values_list("group", flat=True).distinct())
    return names - {""}


def users(visibility: Visibility) -> set[str]:
    owners = Owner.objects.exclude(user="")
    if visibility.is_limited:
        owners = owners.filter(Exists(visibility.runs(Run.objects.filter(owner=OuterRef("pk")))))
    return set(owners.values_list("user", flat=True).distinct())
