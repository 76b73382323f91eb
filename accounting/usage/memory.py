"""Sizes of memory as people write them. As for schedulers, `2G`, `2GB` and `2GiB` are all 2,048 MiB."""

import re
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from accounting.storage import sizes

_MIB = 2**20


def mebibytes(text: str) -> int:
    """Return the MiB of a size, or raise ValidationError."""
    try:
        size = sizes.parse(re.sub(r"(?i)([kmgtp])b?$", r"\1iB", text.strip()))
    except ValueError as error:
        raise ValidationError(f"{text[:40]!r} is not a size of memory, such as 2GB or 500MB.") from error
    if size < _MIB:
        raise ValidationError(f"{text[:40]!r} is less than 1 MiB.")
    return round(size / _MIB)


def spelt(size: int) -> str:
    """Spell so many MiB in the largest unit that gives a whole number."""
    name, unit = next(each for each in reversed(sizes.BINARY_UNITS.items()) if size * _MIB % each[1] == 0)
    return f"{size * _MIB // unit} {name}"


class MemoryField(models.CharField[Any, Any]):
    """A size of memory, kept as text in one spelling, so that forms, files and the API all take it alike."""

    def to_python(self, value: Any) -> Any:
        return spelt(mebibytes(text)) if (text := super().to_python(value)) else text

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.CharField", args, kwargs
