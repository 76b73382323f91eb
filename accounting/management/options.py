"""The options with which commands select usage, runs and statements."""

from argparse import ArgumentParser
from collections.abc import Mapping
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.http import QueryDict
from django_filters import FilterSet

from accounting.billing.models import Closing, CostCentre, Statement
from accounting.common.periods import Period
from accounting.management.base import as_option, failing_on, failure

F = TypeVar("F", bound=FilterSet)


def add_filters(parser: ArgumentParser, filterset: type[FilterSet]) -> None:
    """Give a command an option for each parameter of a filter set."""
    for name, parameter in filterset.base_filters.items():
        option, help = as_option(name), parameter.extra["help_text"]
        choices = [value for value, _ in parameter.extra.get("choices", ())]
        if choices == ["true", "false"]:
            parser.add_argument(option, action="store_const", const="true", help=help)
        else:
            metavar = "|".join(choices) if name in ("interval", "basis", "format") else None
            parser.add_argument(option, action="append", metavar=metavar, help=help)


def chosen_filters(kind: type[F], options: Mapping[str, Any], queryset: QuerySet[Model]) -> F:
    """Bind a filter set to a command's options, or fail with the name of each option that is wrong."""
    data = QueryDict(mutable=True)
    for name in kind.base_filters:
        if (value := "true" if options[name] is True else options[name]) not in (None, False):
            data.setlist(name, [value] if isinstance(value, str) else value)
    filterset = kind(data, queryset)
    if not filterset.is_valid():
        raise failure(*(f"{as_option(name)}: {' '.join(texts)}" for name, texts in filterset.errors.items()))
    return filterset


def add_statement_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--period", required=True, help="A closed month (2026-03), or those of 2026-Q1, 2026 or FY2026."
    )
    parser.add_argument("--cost-centre", metavar="CODE", help="Only this cost centre's.")


def chosen_statements(*, period: str, cost_centre: str | None) -> QuerySet[Statement]:
    with failing_on(ValueError, option="--period"):
        days = Period.parse(period)
    closings = Closing.objects.filter(month__gte=days.first_date, month__lt=days.end_date)
    if not closings.exists():
        raise failure(f"{period} is not closed, so it has no statements. See `hpcreport closeperiod`.")
    statements = Statement.objects.filter(closing__in=closings)
    if cost_centre is None:
        return statements
    # A cost centre's code may have changed since the closing.
    matching = statements.filter(code=cost_centre) | statements.filter(cost_centre__code=cost_centre)
    if not (matching.exists() or CostCentre.objects.filter(code=cost_centre).exists()):
        raise failure(f"--cost-centre: no cost centre has the code {cost_centre!r}.")
    return matching
