"""The rules that have changed since a closing, with the reasons that staff gave for each change."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

from django.db.models import QuerySet
from simple_history.utils import get_history_manager_for_model

from accounting.billing.lines import LineKey
from accounting.billing.models.funding import RenameValue
from accounting.billing.rules.kinds import BY_LABEL, VALUES, Billing, Kind
from accounting.billing.rules.naming import name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common.sheets.storing import LOADED_FROM

# The most that a row's history keeps of a reason.
REASON_LENGTH = 100
# The fields that say whom a rule is for. A reason that was given while they differed was meant for others.
_WHOSE = (
    "group",
    "every_group",
    "cost_centre_id",
    "rate_class",
    "project",
    "account",
    "user",
    "cluster_id",
    "queue",
    "qos",
)


@dataclass(frozen=True)
class Edit:
    """One rule that was added, changed or deleted."""

    field: str  # of `Rules`
    before: Any
    after: Any
    reasons: tuple[str, ...]
    # The fields that a line's key must have, with their values, for the reasons to be printed there.
    scope: tuple[tuple[str, object], ...]

    def concerns(self, key: LineKey) -> bool:
        return all(getattr(key, name) == value for name, value in self.scope)


def undone(rules: Rules, edits: Sequence[Edit]) -> Rules:
    """Return the rules as they would be without these edits."""
    rows = {}
    for name in {each.field for each in edits}:
        own = [each for each in edits if each.field == name]
        added = {id(each.after) for each in own}
        rows[name] = [row for row in getattr(rules, name) if id(row) not in added]
        rows[name] += [each.before for each in own if each.before]
    return replace(rules, **rows)  # type: ignore[arg-type]


def rounds(edits: Sequence[Edit]) -> list[list[Edit]]:
    """Sort the edits that have reasons into few lists, in none of which two reasons concern the same line."""
    found: dict[Hashable, list[Edit]] = defaultdict(list)
    numbers: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    for edit in (each for each in edits if each.reasons):
        number = numbers[edit.scope].setdefault(edit.reasons, len(numbers[edit.scope]))
        found[tuple(name for name, _ in edit.scope), number].append(edit)
    return list(found.values())


class Reasons:
    """The reasons in the rules' history since a moment. `renames` are those since that moment."""

    def __init__(self, *, since: datetime, renames: Sequence[RenameValue]) -> None:
        self._since, self._renames = since, renames
        self.by = cache(self._by)

    def changes(self, kind: Kind, *names: str) -> QuerySet:
        """Return the reason and the named fields of each change that was given one, the earliest first."""
        history = get_history_manager_for_model(kind.model)
        changes = history.filter(history_date__gt=self._since, history_change_reason__gt="").reverse()
        typed = changes.exclude(history_change_reason__startswith=LOADED_FROM)
        return typed.values_list("history_change_reason", *names)

    def edits(self, kind: Kind, billing: Billing, old: Rules, new: Rules) -> Iterator[Edit]:
        """Yield the rules of one kind that differ, if its values are rows."""
        if not is_dataclass(value := VALUES[billing.field]):
            return
        fields = value.__dataclass_fields__
        identity = ("pk",) if "pk" in fields else kind.identity
        before, after = (
            {tuple(getattr(row, name) for name in identity): row for row in getattr(rules, billing.field)}
            for rules in (old, new)
        )
        names = (*identity, *(name for name in _WHOSE if name in fields))
        for key in (key for key in before | after if before.get(key) != after.get(key)):
            row = after.get(key) or before[key]
            given = self.by(kind.label, *names).get(tuple(getattr(row, name) for name in names), ())
            scope = ((name, getattr(row, own)) for own, name in billing.explains.items())
            yield Edit(
                billing.field,
                before.get(key),
                after.get(key),
                tuple(given),
                tuple(each for each in scope if each[1]),
            )

    def _by(self, label: str, *names: str) -> dict[tuple[object, ...], list[str]]:
        """Return the reasons for changes to one model, by the values that these fields had then."""
        given = defaultdict(list)
        for text, *values in self.changes(
            BY_LABEL[label], *("id" if name == "pk" else name for name in names)
        ):
            pairs = zip(names, values, strict=True)
            given[tuple(name_now(v, 0, self._renames) if n == "group" else v for n, v in pairs)].append(text)
        return given
