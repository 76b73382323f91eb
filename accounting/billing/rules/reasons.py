"""The reasons that staff gave for their changes to the rules, and the lines that each is printed on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache

from django.db.models import QuerySet
from simple_history.utils import get_history_manager_for_model

from accounting.billing.models import StatementLine
from accounting.billing.models.funding import RenameValue
from accounting.billing.rules.kinds import BILLED, Billing, Kind
from accounting.billing.rules.naming import name_now
from accounting.common.sheets.storing import LOADED_FROM

# The most that a row's history keeps of a reason.
REASON_LENGTH = 100
# By the fields of a line that must agree, and then by their values.
_Given = Mapping[tuple[str, ...], Mapping[tuple[object, ...], list[str]]]


class Reasons:
    """The reasons in the rules' history since a moment. `renames` are those since that moment."""

    def __init__(self, *, since: datetime, renames: Sequence[RenameValue]) -> None:
        self._since, self._renames = since, renames
        self._given = cache(self._read)

    def of(self, line: StatementLine, cause: str, *, cost_centre_id: int) -> Iterator[str]:
        """Yield the reasons for the changes of that cause that concern the line."""
        fields = vars(line) | {"cost_centre_id": cost_centre_id}
        for names, texts in self._given(cause).items():
            yield from texts.get(tuple(fields[name] for name in names), ())

    def changes(self, kind: Kind, *names: str) -> QuerySet:
        """Return the reason and the named fields of each change that was given one, the earliest first."""
        history = get_history_manager_for_model(kind.model)
        changes = history.filter(history_date__gt=self._since, history_change_reason__gt="").reverse()
        typed = changes.exclude(history_change_reason__startswith=LOADED_FROM)
        return typed.values_list("history_change_reason", *names)

    def _read(self, cause: str) -> _Given:
        given: dict[tuple[str, ...], dict[tuple[object, ...], list[str]]] = defaultdict(dict)
        for kind, billing in BILLED:
            if billing.cause != cause:
                continue
            explains = _explains(kind, billing)
            for text, *values in self.changes(kind, *explains):
                named = {name: value for name, value in zip(explains.values(), values, strict=True) if value}
                if "group" in named:
                    named["group"] = name_now(named["group"], 0, self._renames)
                given[tuple(named)].setdefault(tuple(named.values()), []).append(text)
        return given


def _explains(kind: Kind, billing: Billing) -> Mapping[str, str]:
    if billing.explains is not None:
        return billing.explains
    own = {name: name for name in ("cluster_id", "cost_centre_id") if hasattr(kind.model, name)}
    return {kind.group.name: "group", **own} if kind.group else own
