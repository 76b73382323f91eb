"""How stored rows name a group, and how that name is followed through renames."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Model, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce
from django.http import QueryDict
from simple_history.utils import bulk_update_with_history

from accounting.access.models import GroupLeader
from accounting.access.visibility import Visibility
from accounting.billing.models import GroupRename, StatementLine
from accounting.billing.models.funding import RenameValue
from accounting.usage.groups.renames import Renames
from accounting.usage.models import FullName, Owner

_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class GroupField:
    """The field in which a model's rows name a group."""

    name: str = "group"
    # If a group has only one row for each value of these fields, a row of the new name wins in a rename.
    unique_with: tuple[str, ...] | None = None
    # Staff are told of the rows that stay behind when the group's usage goes to another.
    is_stranded: bool = True

    def today(self, values: Mapping[str, Any], renames: Renames) -> str:
        """Return today's name of the group that a row with these values names."""
        return renames.today(values[self.name])

    def rows(self, model: type[Model], groups: Collection[str]) -> list[Any]:
        """Return the rows that are in effect for one of the groups."""
        return list(model._default_manager.filter(**{f"{self.name}__in": groups}).select_related())

    def rename(self, model: type[Model], old: str, new: str) -> None:
        moved = []
        for row in self.rows(model, [old]):
            same = {name: getattr(row, name) for name in self.unique_with or ()} | {self.name: new}
            if self.unique_with is not None and model._default_manager.filter(**same).exists():
                row.delete()
            else:
                setattr(row, self.name, new)
                moved.append(row)
        # Saving each would send its budget's e-mails again.
        if hasattr(model, "history"):
            bulk_update_with_history(moved, model, [self.name], batch_size=_ROWS_AT_ONCE)
        else:
            model._default_manager.bulk_update(moved, [self.name], batch_size=_ROWS_AT_ONCE)


class AliasTarget(GroupField):
    """The group of an alias. An alias from an old name to itself makes that a group again, on one cluster."""

    def today(self, values: Mapping[str, Any], renames: Renames) -> str:
        return (
            values[self.name] if values.get("name") == values[self.name] else super().today(values, renames)
        )


class GroupOrUser(GroupField):
    """The login of a display name, which a user and a group of that name share."""

    def today(self, values: Mapping[str, Any], renames: Renames) -> str:
        login, name = values[self.name], super().today(values, renames)
        return login if name != login and Owner.objects.filter(user=login).exists() else name

    def rename(self, model: type[Model], old: str, new: str) -> None:
        if not Owner.objects.filter(user=old).exists():
            super().rename(model, old, new)
        elif shared := FullName.objects.filter(login=old).first():
            # The user keeps their own row, with their address.
            FullName.objects.get_or_create(login=new, defaults={"name": shared.name})


class LedGroup(GroupField):
    """The group of a leader. In a merger a leader stays one, and keeps their deputies."""

    def rename(self, model: type[Model], old: str, new: str) -> None:
        both = GroupLeader.objects.filter(group__in=[old, new])
        leaders = both.filter(deputy_of=None)
        both.exclude(deputy_of=None).filter(user__in=[each.user_id for each in leaders]).delete()
        for kept in leaders.filter(group=new):
            both.filter(pk__in=[each.pk for each in both.filter(deputy_of__user=kept.user_id)]).update(
                deputy_of=kept
            )
        super().rename(model, old, new)


class GroupsInView(GroupField):
    """The explorer's query string in a scheduled report, which can name several groups."""

    def rows(self, model: type[Model], groups: Collection[str]) -> list[Any]:
        reports: Iterable[Any] = model._default_manager.filter(enabled=True)
        return [each for each in reports if set(QueryDict(each.view).getlist("group")).intersection(groups)]

    def rename(self, model: type[Model], old: str, new: str) -> None:
        reports: Iterable[Any] = model._default_manager.all()
        for report in reports:
            if old in (view := QueryDict(report.view, mutable=True)).getlist("group"):
                view.setlist("group", [new if name == old else name for name in view.getlist("group")])
                report.view = view.urlencode()
                report.save(update_fields=["view"])


def name_now(group: str, statement_id: int, renames: Iterable[RenameValue | GroupRename]) -> str:
    """Return today's name of the group on a statement, whose lines keep the name that it had."""
    for each in renames:
        if group == each.old_name and statement_id <= each.last_statement:
            group = each.new_name
    return group


def lines_of(groups: Collection[str]) -> Q:
    """Select the statement lines of the groups that have these names today."""
    renames = list(GroupRename.objects.all())
    former = {each.old_name for each in renames}
    found, first = Q(group__in=set(groups) - former), 0
    for last in (*sorted({each.last_statement for each in renames}), 2**31 - 1):
        if names := [name for name in former if name_now(name, last, renames) in groups]:
            found |= Q(group__in=names, statement__gt=first, statement__lte=last)
        first = last
    return found


def visible_lines(lines: QuerySet[StatementLine], visibility: Visibility) -> QuerySet[StatementLine]:
    """Keep the lines that a user may see, and mark a leader's with the reason that is not for them."""
    if visibility.groups is None:
        return lines
    withheld = Coalesce("statement__correction__reason", Value(""), output_field=TextField())
    return lines.filter(lines_of(visibility.groups)).annotate(withheld=withheld)
