"""Reads a value in any of the shapes that it has had across Slurm's versions."""

from typing import Any

from scheduler.reading.jsontext import as_text, dig

# Slurm's "no value" and "infinite", where a version lets them through as 32-bit numbers.
_NO_VALUE = (2**32 - 2, 2**32 - 1)


def plain(record: object, path: str) -> Any:
    """Return the value without its `{set, infinite, number}` wrapper, or None if it is unset or infinite."""
    value = dig(record, path)
    if isinstance(value, dict) and "number" in value:
        value = value["number"] if value.get("set") and not value.get("infinite") else None
    return None if value in _NO_VALUE else value


def text(record: object, path: str) -> str | None:
    return as_text(plain(record, path))


def number(record: object, path: str) -> int | None:
    value = plain(record, path)
    return value if type(value) is int and abs(value) < 2**62 else None


def words(record: object, path: str) -> list[str]:
    """Return a state or a set of flags, which was once a string and later a list."""
    value = dig(record, path)
    return [as_text(word) or "" for word in (value if isinstance(value, list) else [value]) if word]


def items(record: object, path: str) -> list[Any]:
    value = dig(record, path)
    return value if isinstance(value, list) else []
