"""A size in a model, and the one way in which forms and the API take it."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import models

from accounting.storage import sizes


def entered(text: str) -> int:
    """Return the bytes of a size, or raise ValidationError. Only 0 needs no unit."""
    try:
        return 0 if text.strip() == "0" else sizes.parse(text)
    except ValueError as error:
        raise ValidationError(str(error)) from error


class _Entry(forms.CharField):
    def to_python(self, value: Any) -> Any:
        return entered(text) if (text := super().to_python(value)) else None

    def prepare_value(self, value: Any) -> Any:
        return sizes.spelt(value) if isinstance(value, int) else value


class SizeField(models.BigIntegerField[Any, Any]):
    """So many bytes, which people enter and read with a unit."""

    def formfield(self, **options: Any) -> Any:
        options.update(form_class=_Entry, widget=forms.TextInput({"placeholder": "20 TB or 1 TiB"}))
        return models.Field.formfield(self, **options)

    def deconstruct(self) -> Any:
        # To the database it is a plain number.
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.BigIntegerField", args, kwargs
