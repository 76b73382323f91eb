"""The names of groups and users. They come from the small table of owners, never from the runs."""

from datetime import date

from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing.models import Budget, Funding, StatementLine
from accounting.common import bulk
from accounting.usage.grouping import Grouping
from accounting.usage.models import GroupAlias, Owner, Run
from accounting.usage.organization import LEVELS, Organization
from accounting.usage.reports.columns import OWNER_DIMENSIONS
from accounting.usage.resources import gpu_counts
from scheduler.models import Cluster


def groups(visibility: Visibility) -> set[str]:
    if visibility.groups is not None:
        return set(visibility.groups)
    grouping = Grouping.load()
    eras = {date.min, *grouping.change_dates()}
    owners = Owner.objects.values_list(*bulk.column_types(Owner), named=True)
    names = {grouping.group(owner, day) for owner in owners for day in eras}
    # The page of a name that has been joined to another group leads there.
    names.update(GroupAlias.objects.values_list("name", flat=True))
    names.update(GroupAlias.objects.values_list("group", flat=True))
    for model in (Funding, Budget, StatementLine):
        names.update(model.objects.order_by().values_list("group", flat=True).distinct())
    return names - {""}


def users(visibility: Visibility) -> set[str]:
    return of_kind("user", visibility)


def of_kind(dimension: str, visibility: Visibility) -> set[str]:
    """The values of a dimension that the user may know of."""
    if dimension == "group":
        return groups(visibility)
    if dimension == "cluster":
        return set(Cluster.objects.values_list("name", flat=True))
    if dimension in LEVELS:
        organization, depth = Organization(), list(LEVELS).index(dimension)
        own = (organization.path(group, timezone.localdate()) for group in visibility.groups or ())
        return {
            path[depth]
            for path in (own if visibility.is_limited else organization.paths.values())
            if path[depth:]
        }
    if dimension not in (*OWNER_DIMENSIONS, "gpu_type"):
        return set()
    owners = Owner.objects.exclude(**{dimension: ""})
    if visibility.is_limited:
        owners = owners.filter(Exists(visibility.runs(Run.objects.filter(owner=OuterRef("pk")))))
    found = set(owners.values_list(dimension, flat=True).distinct())
    return {name for each in found for name in gpu_counts(each)} - {""} if dimension == "gpu_type" else found
