"""The options with which commands choose issued statements."""

from argparse import ArgumentParser

from django.core.management.base import CommandError
from django.db.models import QuerySet

from accounting.billing.models import Closing, CostCentre, Statement
from accounting.common.periods import Period


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--period", required=True, help="A closed month (2026-03), or those of 2026-Q1, 2026 or FY2026."
    )
    parser.add_argument("--cost-centre", metavar="CODE", help="Only this cost centre's.")


def chosen(*, period: str, cost_centre: str | None) -> QuerySet[Statement]:
    try:
        days = Period.parse(period)
    except ValueError as error:
        raise CommandError(f"--period: {error}") from error
    closings = Closing.objects.filter(month__gte=days.first_date, month__lt=days.end_date)
    if not closings.exists():
        raise CommandError(f"{period} is not closed, so it has no statements. See `hpcreport closeperiod`.")
    statements = Statement.objects.filter(closing__in=closings)
    if cost_centre is None:
        return statements
    # A cost centre's code may have changed since the closing.
    matching = statements.filter(code=cost_centre) | statements.filter(cost_centre__code=cost_centre)
    if not (matching.exists() or CostCentre.objects.filter(code=cost_centre).exists()):
        raise CommandError(f"--cost-centre: no cost centre has the code {cost_centre!r}.")
    return matching
