"""Changes to whose usage is whose: a rename carries all that names the group, and an alias strands it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.apps import apps
from django.db.models import Model

from accounting.access.visibility import AnyUser
from accounting.billing.models import Funding, GroupRename, Statement
from accounting.billing.rules.doubts import Doubt
from accounting.billing.rules.kinds import BY_LABEL, GROUP_FIELDS
from accounting.common.periods import DAY
from accounting.storage.models import Rows, StorageOwner
from accounting.usage.groups.known_names import KnownNames, nearest
from accounting.usage.models import FullName, GroupAlias

_LISTED = 10


@dataclass(frozen=True)
class Stranded:
    """The rows of one model that name a group whose usage has gone to another."""

    model: type[Model]
    visible: list[Model]
    hidden: int

    def describe(self, show: Callable[[Model], str] = str) -> str:
        """Return the warning. All text that users have typed passes through `show`."""
        parts = list(map(show, self.visible[:_LISTED]))
        if more := len(self.visible[_LISTED:]):
            parts.append(f"{more:,} more")
        if self.hidden:
            parts.append(f"{self.hidden:,} that you may not open")
        kind = self.model._meta.verbose_name_plural
        return f"These {kind} stay with the old group, and don’t follow its usage: {'; '.join(parts)}."


def stranded(saved: object, *, lost: set[str], user: AnyUser | None) -> list[Stranded]:
    """Find what names the groups that have lost their usage. Rows that the user may not open are counted."""
    # An alias for some days or one cluster takes only part of the name's usage away.
    if isinstance(saved, GroupAlias) and saved.name != saved.group:
        lost = lost | {saved.name}
    found = []
    for label, field in GROUP_FIELDS.items():
        model = apps.get_model(label)
        if lost and field.is_stranded and (rows := field.rows(model, lost)):
            visible = [row for row in rows if user is None or _may_open(user, row)]
            found.append(Stranded(model, visible, len(rows) - len(visible)))
    return found


def new_group_warnings(saved: object, *, before: Collection[str]) -> list[str]:
    """Warn if an alias has made a group whose name is near another's. `before` are those that had jobs."""
    if not isinstance(saved, GroupAlias) or saved.name == saved.group:
        return []
    known = {*before, *Funding.objects.values_list("group", flat=True)}
    offer = "" if saved.group in known else nearest(saved.group, known - {saved.name})
    return [f"{saved.group!r} is a new group.{offer}"] if offer else []


def merger(rename: GroupRename) -> Iterator[Doubt]:
    """Doubt a rename onto a name that has jobs or rules of its own. A display name alone is no group."""
    old, new = rename.old_name, rename.new_name
    known = KnownNames()
    own = ["jobs"] if new in known.job_groups() else ["storage"] if new in known.groups() else []
    for label, field in GROUP_FIELDS.items():
        model = apps.get_model(label)
        if label in BY_LABEL and model is not FullName and (count := len(field.rows(model, [new]))):
            own.append(
                f"{count:,} {model._meta.verbose_name if count == 1 else model._meta.verbose_name_plural}"
            )
    if own:
        yield Doubt(
            f"{new!r} is a group already, with its own {', '.join(own)}. This would merge {old!r} with it "
            "for good: the two would share their usage, payers, allocations and leaders, and renaming back "
            "would not part them.",
            ["merger", old, new, GroupRename.objects.count()],
        )


def carry(rename: GroupRename) -> None:
    """Move everything to the name of a rename that has just been saved, in the same transaction."""
    last = Statement.objects.values_list("pk", flat=True).last() or 0
    GroupRename.objects.filter(pk=rename.pk).update(last_statement=last)
    for label, field in GROUP_FIELDS.items():
        field.rename(apps.get_model(label), rename.old_name, rename.new_name)
    _redirect(rename.old_name, rename.new_name)


def _may_open(user: AnyUser, row: Any) -> bool:
    if kind := BY_LABEL.get(row._meta.label):
        return kind.permits(user, "view")
    # What is no rule, such as a scheduled report, is its owner's.
    return user.is_superuser or row.owner_id == user.pk


def _redirect(old: str, new: str) -> None:
    """Book the scheduler's name to the new one, on all days that no other alias claims."""
    own = GroupAlias.objects.filter(name=new)
    # A user's storage has a group only by an alias, even if that has the user's own name.
    is_user = StorageOwner.objects.filter(rows=Rows.USERS, name=new).exists()
    if not (is_user or own.exclude(group=new).exists()):
        own.filter(filesystem="").delete()
    day: date | None = date.min
    claimed = GroupAlias.objects.filter(name=old, cluster=None, filesystem="")
    for first, last in sorted((each.first_date or date.min, each.last_date) for each in claimed):
        if day and day < first:
            GroupAlias.objects.create(name=old, group=new, first_date=_unless_min(day), last_date=first - DAY)
        day = last and last + DAY
    if day:
        GroupAlias.objects.create(name=old, group=new, first_date=_unless_min(day))


def _unless_min(day: date) -> date | None:
    return None if day == date.min else day
