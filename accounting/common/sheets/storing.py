"""Stores a file's rows with their history, and says what that changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from django.db.models import Model

LOADED_FROM = "Loaded from"


class Summarized(Protocol):
    """The result of loading a file."""

    @property
    def summary(self) -> str: ...

    @property
    def warnings(self) -> list[str]: ...


@dataclass
class Loaded:
    summary: str
    warnings: list[str]


def history(name: str) -> dict[str, object]:
    """Return the attributes that tell a row's history which file it came from."""
    return {"_change_reason": f"{LOADED_FROM} {ascii(name)[1:-1]}"[:100], "_history_user": None}


def store(row: Model, fields: Mapping[str, object], history: Mapping[str, object]) -> str:
    """Save the row if that changes it. Return `new`, `changed` or `unchanged`."""
    if row.pk and all(getattr(row, key) == value for key, value in fields.items()):
        return "unchanged"
    state = "changed" if row.pk else "new"
    vars(row).update({**fields, **history})
    row.save()
    return state


def counted(states: list[str]) -> str:
    return ", ".join(f"{states.count(each):,} {each}" for each in ("new", "changed", "unchanged"))
