"""Strict checks of parameters, which commands, the admin and the API share."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.forms.utils import ErrorDict
from django.http import QueryDict

# This part of django-filter reads booleans and times as an API should. It doesn't load the REST framework.
from django_filters import rest_framework as filters

from scheduler.models import Cluster

MAX_PAGE_SIZE = 1_000
# SQLite would store more than MySQL, and then overflow in sums.
LARGEST = 2**31 - 1


def parameter_errors(
    data: Iterable[str], *, known: Collection[str], repeatable: Collection[str] = ()
) -> dict[str, list[str]]:
    """Return a message for each parameter that a form would silently drop."""
    errors = {}
    for name in data:
        if name not in known:
            errors[name] = [f"Unknown parameter. Known: {', '.join(sorted(known)) or 'none'}."]
        elif isinstance(data, QueryDict) and len(data.getlist(name)) > 1 and name not in repeatable:
            errors[name] = ["Give this parameter once."]
    return errors


def form_errors(form: forms.BaseForm | filters.FilterSet) -> dict[str, list[str]]:
    return {name: [str(message) for message in messages] for name, messages in form.errors.items()}


def error_texts(errors: Mapping[str, Iterable[object]]) -> list[str]:
    """Spell the errors of a form or a model, with one line for each field."""
    return [f"{name}: {' '.join(map(str, messages))}" for name, messages in errors.items()]


def check_year(moment: date) -> None:
    """Refuse a time near the calendar's edge, which can't be converted to UTC."""
    if not 1900 <= moment.year <= 9000:
        raise ValidationError("The year must be between 1900 and 9000.")


class ClusterFilter(filters.ModelChoiceFilter):
    """A filter that takes a cluster's name and selects by its id, so that the query needs no join."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            queryset=Cluster.objects.all(),
            to_field_name="name",
            error_messages={"invalid_choice": "There is no cluster named %(value)s."},
            help_text="A cluster's name.",
            **options,
        )


class StrictFilterSet(filters.FilterSet):
    """A filter set that refuses unknown parameters, and single-valued ones that are given twice."""

    @property
    def errors(self) -> ErrorDict:
        fields = self.form.fields
        lists = [name for name in fields if getattr(fields[name].widget, "allow_multiple_selected", False)]
        errors = ErrorDict(self.form.errors)
        for name, messages in parameter_errors(self.data, known=fields, repeatable=lists).items():
            errors[name] = self.form.error_class(messages)
        return errors

    def is_valid(self) -> bool:
        return self.is_bound and not self.errors
