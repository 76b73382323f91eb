"""The names of groups and users. They come from the small table of owners, never from the runs."""

from collections.abc import Collection
from datetime import date
from typing import Any

from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing.models import Budget, Fee, Funding, Service, StatementLine, StorageAllocation
from accounting.reporting.storage.loaded import LoadedStorage
from accounting.reporting.storage.standing import users_today
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.organization import LEVELS, FullNames, Organization
from accounting.usage.groups.owners import owner_rows
from accounting.usage.groups.renames import Renames
from accounting.usage.models import GroupAlias, Owner, Run
from accounting.usage.reports.columns import OWNER_DIMENSIONS
from accounting.usage.reports.query import UsageQuery
from scheduler.models import Cluster
from scheduler.runs import gpu_counts

# A user who holds storage. Such a user may never have run a job.
STORAGE_USER = "storage_user"


_NAMING: tuple[Any, ...] = (Funding, Budget, GroupAlias, StatementLine, StorageAllocation, Fee, Service)


def is_group(name: str, visibility: Visibility) -> bool:
    """Tell whether a name is among `groups`, mostly without listing them."""
    if name and not visibility.is_limited and any(m.objects.filter(group=name).exists() for m in _NAMING):
        return True
    return name in groups(visibility)


def groups(visibility: Visibility) -> set[str]:
    if visibility.groups is not None:
        return set(visibility.groups)
    grouping = Grouping.load()
    eras = {date.min, *grouping.change_dates()}
    names = {grouping.group(owner, day) for owner in owner_rows(Owner.objects.all()) for day in eras}
    # The page of a name that has been joined to another group leads there.
    names.update(GroupAlias.objects.values_list("name", flat=True))
    names |= LoadedStorage().groups()
    for model in _NAMING:
        names.update(model.objects.order_by().values_list("group", flat=True).distinct())
    return names - {""}


def of_kind(dimension: str, visibility: Visibility) -> set[str]:
    """Return the values of a dimension that the user may know of."""
    if dimension == "group":
        return groups(visibility)
    if dimension == "cluster":
        return set(Cluster.objects.values_list("name", flat=True))
    if dimension == "filesystem":
        return {each.name for each in LoadedStorage().known_to(visibility.groups)}
    if dimension == STORAGE_USER:
        return users_today(
            storage=LoadedStorage(), query=visibility.usage(UsageQuery()), today=timezone.localdate()
        )
    if dimension in LEVELS:
        organization, depth = Organization(), list(LEVELS).index(dimension)
        own = (organization.path(group, timezone.localdate()) for group in visibility.groups or ())
        paths = own if visibility.is_limited else organization.paths.values()
        return {path[depth] for path in paths if path[depth:]}
    if dimension not in (*OWNER_DIMENSIONS, "gpu_type"):
        return set()
    owners = Owner.objects.exclude(**{dimension: ""})
    if visibility.is_limited:
        owners = owners.filter(Exists(visibility.runs(Run.objects.filter(owner=OuterRef("pk")))))
    found = set(owners.values_list(dimension, flat=True).distinct())
    return {name for each in found for name in gpu_counts(each)} - {""} if dimension == "gpu_type" else found


def matching(
    text: str, kinds: Collection[str], visibility: Visibility, *, in_part: bool
) -> list[tuple[str, str, str]]:
    """Find whole names in any letter case or, failing that and with `in_part`, names that contain the text.

    Each hit is a kind, a name, and that name with its full name.
    """
    wanted, full = text.casefold(), FullNames()
    known = [(kind, name) for kind in kinds for name in of_kind(kind, visibility)]
    if "group" in kinds:
        known = list({*known, *(("group", old) for old in Renames(visibility.groups).followed)})
    hits = [hit for hit in known if wanted in (hit[1].casefold(), (full.of(*hit) or "").casefold())]
    if in_part and not hits:
        hits = [hit for hit in known if all(word in full.beside(*hit).casefold() for word in wanted.split())]
    return [(kind, name, full.beside(kind, name)) for kind, name in sorted(hits)]


def completions(text: str, kind: str, visibility: Visibility) -> list[tuple[str, str]]:
    """Return the names and full names that contain the text, with the names that start with it first."""
    typed, full = text.casefold(), FullNames()
    known = [(name, full.of(kind, name) or "") for name in of_kind(kind, visibility)]
    found = [each for each in known if typed in " ".join(each).casefold()]
    return sorted(found, key=lambda each: (not each[0].casefold().startswith(typed), each))
