"""Statement lines keep the name that their group had. These functions follow it through later renames."""

from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Q

from accounting.access.visibility import Visibility
from accounting.billing.models import GroupRename
from accounting.billing.rules.values import RenameValue


def name_now(group: str, statement_id: int, renames: Iterable[RenameValue | GroupRename]) -> str:
    for each in renames:
        if group == each.old_name and statement_id <= each.last_statement:
            group = each.new_name
    return group


def lines_of(groups: Collection[str]) -> Q:
    """The lines of the groups that have these names today."""
    renames = list(GroupRename.objects.all())
    former = {each.old_name for each in renames}
    found, first = Q(group__in=set(groups) - former), 0
    for last in (*sorted({each.last_statement for each in renames}), 2**31 - 1):
        if names := [name for name in former if name_now(name, last, renames) in groups]:
            found |= Q(group__in=names, statement__gt=first, statement__lte=last)
        first = last
    return found


def visible_lines(lines: Any, visibility: Visibility) -> Any:
    return lines if visibility.groups is None else lines.filter(lines_of(visibility.groups))
