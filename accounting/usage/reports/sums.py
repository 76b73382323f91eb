"""The sums behind a report, each stretch of time from the coarsest table that can give them."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from django.db import connection
from django.db.models import IntegerField, Q, Sum, Value
from django.db.models.expressions import RawSQL

from accounting import bulk
from accounting.usage import grains, rollup
from accounting.usage.models import MonthlyUsage, Owner, Run
from accounting.usage.periods import Interval, Period, midnight

_EPOCH = date(1970, 1, 1)


def months_with_usage(*, fields: Sequence[str], clusters: Collection[int] | None) -> Period | None:
    used = Q(*((f"{name}__gt", 0) for name in fields), _connector=Q.OR)
    dates = MonthlyUsage.objects.filter(used, _of(clusters)).values_list("date", flat=True)
    # Each of these reads one end of the table; SQLite scans all of it for MIN and MAX together.
    first, last = dates.order_by("date").first(), dates.order_by("-date").first()
    return Period(first, Interval.MONTH.around(last).end_date) if first and last else None


def sums_between(
    *,
    cuts: Sequence[date],
    fields: Sequence[str],
    splits: Sequence[str] = (),
    zone: ZoneInfo,
    clusters: Collection[int] | None = None,
) -> Iterator[tuple[Any, ...]]:
    """Rows of slice, owner id, the splits and the fields' sums. Slice `n` runs from `cuts[n]` to the next.

    One key may come more than once. MySQL gives the sums as whole Decimals.
    """
    monthly = next((grain for grain in grains.MONTHLY if grain.has(splits, fields)), None)
    months, rest = _whole_months(cuts) if monthly else ([], [Period(cuts[0], cuts[-1])])
    if monthly and months:
        yield from _from_table(monthly.model, months, cuts, fields, splits, clusters)
    if rest and grains.DAILY.has(splits, fields):
        yield from _from_table(grains.DAILY.model, rest, cuts, fields, splits, clusters)
    else:
        scope = "1 = 1" if clusters is None else f"cluster_id IN ({', '.join(map(str, [0, *clusters]))})"
        for days in rest:
            first, end = (bulk.literal(midnight(day, zone)) for day in (days.first_date, days.end_date))
            began = "COALESCE(submitted_at, started_at)"
            yield from sums_of_runs(
                f"{scope} AND counted_until >= {first} AND {began} < {end}", days, cuts, fields, splits, zone
            )


def sums_of_runs(
    condition: str,
    days: Period,
    cuts: Sequence[date],
    fields: Sequence[str],
    splits: Sequence[str],
    zone: ZoneInfo,
) -> Iterator[tuple[Any, ...]]:
    """Like `sums_between`, where no table has the grain. It takes as long as there are runs to read."""
    edges = pl.Series([(day - _EPOCH).days for day in cuts])
    inside = pl.col("date").is_between((days.first_date - _EPOCH).days, (days.last_date - _EPOCH).days)
    key = ["slice", "owner_id", *splits]
    with bulk.Bulk() as io:
        for runs in io.pages(Run, condition, rollup.RUN_COLUMNS):
            pieces = [
                piece.filter(inside)
                for piece in rollup.pieces(runs, zone)
                if set(splits) <= set(piece.columns)
            ]
            if pieces:
                rows = pl.concat([*pieces, grains.DAILY.nothing], how="diagonal")
                rows = rows.with_columns(slice=edges.search_sorted(rows["date"], side="right") - 1)
                yield from rows.group_by(key).agg(pl.col(fields).sum()).drop_nulls().iter_rows()


def _whole_months(cuts: Sequence[date]) -> tuple[list[Period], list[Period]]:
    """The stretches of months that no cut falls into, and the rest."""
    stretches: dict[bool, list[Period]] = {True: [], False: []}
    for days in Period(cuts[0], cuts[-1]).split(Interval.MONTH):
        is_whole = (
            days == Interval.MONTH.around(days.first_date)
            and cuts[bisect_right(cuts, days.first_date)] >= days.end_date
        )
        found = stretches[is_whole]
        first = found.pop().first_date if found and found[-1].end_date == days.first_date else days.first_date
        found.append(Period(first, days.end_date))
    return stretches[True], stretches[False]


def _from_table(
    model: Any,
    stretches: Sequence[Period],
    cuts: Sequence[date],
    fields: Sequence[str],
    splits: Sequence[str],
    clusters: Collection[int] | None,
) -> list[tuple[Any, ...]]:
    """It groups by integers, and joins nothing."""
    number: Any = (
        Value(0) if len(cuts) == 2 else RawSQL(_slice_sql(cuts, 0, len(cuts) - 1), [], IntegerField())
    )
    during = Q(*(Q(date__gte=days.first_date, date__lt=days.end_date) for days in stretches), _connector=Q.OR)
    rows = (
        model.objects.filter(during, _of(clusters))
        .annotate(slice=number)
        .values_list("slice", "owner_id", *splits)
        .annotate(*(Sum(name) for name in fields))
    )
    # The ORM's converters would take a sixth of the report's time.
    with connection.cursor() as cursor:
        cursor.execute(*rows.query.sql_with_params())
        return list(cursor.fetchall())


def _of(clusters: Collection[int] | None) -> Q:
    return Q() if clusters is None else Q(owner__in=Owner.objects.filter(cluster__in=clusters))


def _slice_sql(cuts: Sequence[date], low: int, high: int) -> str:
    """A binary search as nested CASEs: a few comparisons a row, where date functions are slow."""
    if high - low == 1:
        return str(low)
    middle = (low + high) // 2
    return (
        f"CASE WHEN {connection.ops.quote_name('date')} < '{cuts[middle].isoformat()}'"
        f" THEN {_slice_sql(cuts, low, middle)} ELSE {_slice_sql(cuts, middle, high)} END"
    )
