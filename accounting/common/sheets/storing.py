"""Stores a file's rows with their history, and says what that changed."""

from dataclasses import dataclass
from typing import Any

LOADED_FROM = "Loaded from"


@dataclass
class Loaded:
    summary: str
    warnings: list[str]


def history(name: str, user: Any) -> dict[str, Any]:
    """The attributes that tell a row's history which file it came from."""
    return {"_change_reason": f"{LOADED_FROM} {ascii(name)[1:-1]}"[:100], "_history_user": user}


def store(row: Any, fields: dict[str, Any], history: dict[str, Any]) -> str:
    """Saves the row if that changes it. Gives `new`, `changed` or `unchanged`."""
    if row.pk and all(getattr(row, key) == value for key, value in fields.items()):
        return "unchanged"
    state = "changed" if row.pk else "new"
    vars(row).update(fields | history)
    row.save()
    return state


def counted(states: list[str]) -> str:
    return ", ".join(f"{states.count(each):,} {each}" for each in ("new", "changed", "unchanged"))
