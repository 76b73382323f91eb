"""The SQL behind a report. It groups by integers alone, and joins nothing."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from django.db import connection
from django.db.models import F, IntegerField, Q, QuerySet, Sum, Value
from django.db.models.expressions import RawSQL

from accounting.usage.models import DailyUsage
from accounting.usage.periods import Interval, Period
from accounting.usage.reports.columns import MEASURES, Basis


def months_with_usage(days: QuerySet[DailyUsage], *, basis: Basis) -> Period | None:
    used = Q(*((f"{measure.field(basis)}__gt", 0) for measure in MEASURES), _connector=Q.OR)
    dates = days.filter(used).values_list("date", flat=True)
    # Each of these reads one end of the table; SQLite scans all of it for MIN and MAX together.
    first, last = dates.order_by("date").first(), dates.order_by("-date").first()
    if first is None or last is None:
        return None
    return Period(Interval.MONTH.around(first).first_date, Interval.MONTH.around(last).end_date)


def sums_between(
    days: QuerySet[DailyUsage], *, cuts: Sequence[date], fields: Sequence[str], by_outcome: bool
) -> Iterator[tuple[Any, ...]]:
    """Rows of slice, owner id, outcome and the fields' sums.

    Slice `n` is from `cuts[n]` up to the next cut. MySQL gives the sums as whole Decimals.
    """
    daily = (cuts[-1] - cuts[0]).days == len(cuts) - 1
    if daily:
        number: Any = F("date")
    elif len(cuts) == 2:
        number = Value(0)
    else:
        number = RawSQL(_slice_sql(cuts, 0, len(cuts) - 1), [], IntegerField())
    rows = (
        days.filter(date__gte=cuts[0], date__lt=cuts[-1])
        .annotate(slice=number, kind=F("outcome") if by_outcome else Value(""))
        .values_list("slice", "owner_id", "kind")
        .annotate(*(Sum(name) for name in fields))
    )
    # The ORM's converters would take a sixth of the report's time.
    with connection.cursor() as cursor:
        cursor.execute(*rows.query.sql_with_params())
        found = cursor.fetchall()
    return (((row[0] - cuts[0]).days, *row[1:]) for row in found) if daily else iter(found)


def _slice_sql(cuts: Sequence[date], low: int, high: int) -> str:
    """A binary search as nested CASEs: a few comparisons a row, where date functions are slow."""
    if high - low == 1:
        return str(low)
    middle = (low + high) // 2
    return (
        f"CASE WHEN {connection.ops.quote_name('date')} < '{cuts[middle].isoformat()}'"
        f" THEN {_slice_sql(cuts, low, middle)} ELSE {_slice_sql(cuts, middle, high)} END"
    )
