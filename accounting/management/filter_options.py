"""Gives a command the parameters of a filter set as its options."""

from argparse import ArgumentParser
from typing import Any, TypeVar

from django.core.management.base import CommandError
from django.db.models import QuerySet
from django.http import QueryDict
from django_filters import FilterSet

from accounting.common.tables import printable

F = TypeVar("F", bound=FilterSet)


def add_options(parser: ArgumentParser, filterset: type[FilterSet]) -> None:
    for name, parameter in filterset.base_filters.items():
        choices = [value for value, _ in parameter.extra.get("choices", ())]
        if choices == ["true", "false"]:
            parser.add_argument(
                _option(name), action="store_const", const="true", help=parameter.extra["help_text"]
            )
            continue
        parser.add_argument(
            _option(name),
            action="append",
            metavar="|".join(choices) if name in ("interval", "basis", "format") else None,
            help=parameter.extra["help_text"],
        )


def validated(kind: type[F], options: dict[str, Any], queryset: QuerySet[Any]) -> F:
    data = QueryDict(mutable=True)
    for name in kind.base_filters:
        if (value := "true" if options[name] is True else options[name]) not in (None, False):
            data.setlist(name, [value] if isinstance(value, str) else value)
    filterset = kind(data, queryset)
    if not filterset.is_valid():
        errors = (f"{_option(name)}: {' '.join(texts)}" for name, texts in filterset.errors.items())
        raise CommandError("\n".join(map(printable, errors)))
    return filterset


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
