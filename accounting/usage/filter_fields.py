"""The kinds of field that the filters are made of."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django_filters import rest_framework as filters

from accounting.usage.groups.renames import Renames


class _ParsedField(forms.CharField):
    def __init__(self, *, parse: Callable[[str], object], **options: Any) -> None:
        super().__init__(**options)
        self.parse = parse

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self.parse(text) if text else None
        except ValueError as error:
            raise ValidationError(str(error)) from error


class ParsedFilter(filters.CharFilter):
    field_class = _ParsedField


class GroupFilter(filters.CharFilter):
    """A filter for one group, by today's name or an old one."""

    def filter(self, qs: Any, value: str) -> Any:
        return super().filter(qs, value and Renames().today(value))


class _NameInputs(forms.MultipleHiddenInput):
    """One text box for each name that was given."""

    input_type = "text"
    allow_multiple_selected = True

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        context = super().get_context(name, value or [""], attrs)
        for box in context["widget"]["subwidgets"]:
            box["type"] = self.input_type
        return context

    def id_for_label(self, id_: str) -> str:
        return f"{id_}_0"


class _NamesField(forms.Field):
    widget = _NameInputs

    def validate(self, value: list[str]) -> None:
        for name in value or ():
            ProhibitNullCharactersValidator()(name)


class NamesFilter(filters.Filter):
    """A filter for exact names. It is repeated for several, since a name may hold a comma."""

    field_class = _NamesField


class DimensionBoxes(forms.CheckboxSelectMultiple):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        values = super().value_from_datadict(data, files, name) or ()
        return [part.strip() for value in values for part in value.split(",")]
