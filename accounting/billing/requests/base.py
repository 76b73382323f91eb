"""What each kind of request has to say about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from django.db.models import Model

from accounting.billing.changes.applying import store
from accounting.billing.changes.effects import NO_EFFECT
from accounting.billing.models import GroupRequest
from accounting.billing.rules.kinds import kind_of
from accounting.common.tables import Table
from accounting.usage.groups.known_names import KnownNames

# What an approval gives, by the name of a field.
Terms = Mapping[str, Any]


@dataclass(frozen=True)
class Granted:
    text: str  # what was stored, in words that the group's leaders may read
    warnings: list[str] = field(default_factory=list)  # for Finance alone
    open_effect: Table = NO_EFFECT  # only a dry run works this out


class Asking:
    """One kind of request."""

    kind: ClassVar[GroupRequest.Kind]
    title: ClassVar[str]
    # The request's fields that its leader may fill in, and those of them that are needed.
    fields: ClassVar[tuple[str, ...]]
    required: ClassVar[tuple[str, ...]]
    # What Finance may give otherwise than it was asked, or add.
    terms: ClassVar[tuple[str, ...]]
    # The kinds of rule that an approval stores.
    models: ClassVar[tuple[type[Model], ...]]

    def complete(self, request: GroupRequest) -> None:
        """Fill in a new request's defaults, or raise a ValidationError that tells of no other group."""
        raise NotImplementedError

    def describe(self, request: GroupRequest) -> str:
        """Say what is asked for, as in `500 units from 2026-03-01`."""
        raise NotImplementedError

    def grant(self, request: GroupRequest, terms: Terms) -> Granted:
        """Store the rules, as a step of a change. `terms` has a value for each of this kind's."""
        raise NotImplementedError


def stored(row: Model) -> list[str]:
    """Store a rule, and return its warnings."""
    return kind_of(type(store(row))).warnings(row, KnownNames())
