"""The sums behind a report, each stretch of time from the coarsest table that can give them."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from django.db import connection
from django.db.models import BigIntegerField, IntegerField, Min, Q, Sum, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast

from accounting.common import bulk
from accounting.common.periods import Interval, Period
from accounting.usage.capacity.availability import Pool
from accounting.usage.models import MonthlyUsage, Owner, Run
from accounting.usage.sums import grains, rollup, stamps
from accounting.usage.sums.weighing import Weighing

# A report by day is read in parts, so that one that is too large is refused before it fills the memory.
_SLICES_AT_ONCE = 62


def months_with_usage(*, fields: Sequence[str], clusters: Collection[int] | None) -> Period | None:
    """Return the months from the first to the last in which any of the sums is above zero."""
    used = Q(*((f"{name}__gt", 0) for name in fields), _connector=Q.OR)
    dates = MonthlyUsage.objects.filter(used, _on_clusters(clusters)).values_list("date", flat=True)
    # Each of these reads one end of the table; SQLite scans all of it for MIN and MAX together.
    first, last = dates.order_by("date").first(), dates.order_by("-date").first()
    return Period(first, Interval.MONTH.around(last).end_date) if first and last else None


def first_months() -> dict[Pool, date]:
    """Return the first month in which each cluster had a job in each queue."""
    # Joining the owners in SQL would look one up for every row.
    months: dict[int, date] = dict(MonthlyUsage.objects.values_list("owner_id").annotate(Min("date")))
    found: dict[Pool, date] = {}
    for owner_id, cluster_id, queue in Owner.objects.values_list("pk", "cluster_id", "queue"):
        if month := months.get(owner_id):
            found[Pool(cluster_id, queue)] = min(month, found.get(Pool(cluster_id, queue), month))
    return found


def sums_between(
    *,
    cuts: Sequence[date],
    fields: Sequence[str],
    splits: Sequence[str],
    zone: ZoneInfo,
    owners: Collection[int] | None,
) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of `Sums.frames`, fresh from the database."""
    for frame in Sums(cuts, fields, splits, zone, owners=owners).frames(cached=False):
        yield from frame.iter_rows()


@dataclass(frozen=True)
class Sums:
    """A reader of sums, as frames with the columns `slice`, `whose`, the splits and the fields.

    Slice `n` runs from `cuts[n]` to the next cut. One key may come more than once.
    """

    cuts: Sequence[date]
    fields: Sequence[str]
    splits: Sequence[str]
    zone: ZoneInfo
    whose: str = "owner_id"  # or `cluster_id`, for the table of nodes
    # These two only save reading others' rows.
    clusters: Collection[int] | None = None
    owners: Collection[int] | None = None

    def frames(self, *, cached: bool) -> Iterator[pl.DataFrame]:
        """Yield the sums from the first cut to the last. With `cached`, whole months are remembered."""
        clusters, owners = self.clusters, self.owners
        if owners is not None and not owners:
            return
        tables = grains.MONTHLY if self.whose == "owner_id" else [grains.NODES]
        monthly = next((grain for grain in tables if grain.has(self.splits, self.fields)), None)
        months, rest = _whole_months(self.cuts) if monthly else ([], [Period(self.cuts[0], self.cuts[-1])])
        whose = _on_clusters(clusters) & (Q() if owners is None else Q(owner__in=owners))
        if monthly and months:
            yield from self._cached(monthly, months) if cached else [self._read(monthly, months, whose)]
        if not grains.DAILY.has(self.splits, self.fields):
            scope = "1 = 1" if clusters is None else f"cluster_id IN ({', '.join(map(str, [0, *clusters]))})"
            for days in rest:
                first, end = map(bulk.literal, days.midnights(self.zone))
                began = "COALESCE(submitted_at, started_at)"
                yield from self.of_runs(f"{scope} AND counted_until >= {first} AND {began} < {end}", days)
            return
        step = _SLICES_AT_ONCE if owners is None else len(self.cuts)
        for first_date, end_date in pairwise([*self.cuts[:-1:step], self.cuts[-1]]):
            parts = (Period(max(each.first_date, first_date), min(each.end_date, end_date)) for each in rest)
            if inside := [each for each in parts if each.first_date < each.end_date]:
                yield self._read(grains.DAILY, inside, whose)

    def of_runs(self, condition: str, days: Period) -> Iterator[pl.DataFrame]:
        """Sum the runs that meet an SQL condition. That is slow, and serves where no table has the grain."""
        edges = pl.Series([bulk.day_number(day) for day in self.cuts])
        inside = pl.col("date").is_between(bulk.day_number(days.first_date), bulk.day_number(days.last_date))
        key = [self.whose, *self.splits]
        fine = ["date", *(name for name in key if name != "node")]
        nothing = pl.DataFrame(schema=dict.fromkeys(self.fields, pl.Int64))
        with bulk.Bulk() as io:
            weighing = Weighing.applied(io)
            for runs in io.pages(Run, condition, rollup.RUN_COLUMNS):
                if "node" in key:
                    pieces = rollup.node_pieces(runs, self.zone, weighing, key=fine, sums=self.fields)
                else:
                    pieces = rollup.pieces(runs, self.zone, weighing)
                if pieces := [piece.filter(inside) for piece in pieces if set(key) <= set(piece.columns)]:
                    rows = pl.concat([*pieces, nothing], how="diagonal")
                    number = edges.search_sorted(rows["date"], "right").cast(pl.Int64) - 1
                    rows = rows.with_columns(slice=number)
                    yield rows.group_by("slice", *key).agg(pl.col(self.fields).sum()).drop_nulls()

    def _cached(self, grain: grains.Grain, stretches: Sequence[Period]) -> list[pl.DataFrame]:
        def read(missing: list[date]) -> dict[date, pl.DataFrame]:
            months = [Interval.MONTH.around(month) for month in missing]
            rows = replace(self, cuts=[*missing, months[-1].end_date])._read(grain, months, Q())
            return {month: rows.filter(slice=number) for number, month in enumerate(missing)}

        found = stamps.remembered_by_month((grain.model.__name__, self.fields, self.splits), stretches, read)
        numbered = [
            frame.with_columns(slice=pl.lit(bisect_right(self.cuts, month) - 1, pl.Int64))
            for month, frame in found.items()
        ]
        return [pl.concat(numbered)] if numbered else []

    def _read(self, grain: grains.Grain, stretches: Sequence[Period], whose: Q) -> pl.DataFrame:
        """Read one table, with no join. Monthly rows are so few that polars adds them up sooner than SQL."""
        key, last = ["slice", grain.whose, *self.splits], len(self.cuts) - 1
        number = Value(0) if last == 1 else RawSQL(_slice_sql(self.cuts, 0, last), [], IntegerField())
        during = (Q(date__gte=each.first_date, date__lt=each.end_date) for each in stretches)
        rows = grain.model.objects.filter(Q(*during, _connector=Q.OR), whose).annotate(slice=number)
        if grain.monthly:
            rows = rows.values_list(*key, *self.fields)
        else:
            totals = {f"total_{name}": Cast(Sum(name), BigIntegerField()) for name in self.fields}
            rows = rows.values_list(*key).annotate(**totals)
        # The ORM's converters would take a sixth of the report's time.
        with connection.cursor() as cursor:
            cursor.execute(*rows.query.sql_with_params())
            schema = pl.Schema({"slice": pl.Int64, **bulk.schema(grain.model, (*key[1:], *self.fields))})
            frame = pl.DataFrame(list(cursor.fetchall()), schema=schema, orient="row")
        return frame.group_by(key).sum() if grain.monthly else frame


def _whole_months(cuts: Sequence[date]) -> tuple[list[Period], list[Period]]:
    """Return the stretches of months that no cut falls into, and the remaining stretches."""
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


def _on_clusters(clusters: Collection[int] | None) -> Q:
    return Q() if clusters is None else Q(owner__in=Owner.objects.filter(cluster__in=clusters))


def _slice_sql(cuts: Sequence[date], low: int, high: int) -> str:
    """Spell a binary search as nested CASEs: a few comparisons a row, where date functions are slow."""
    if high - low == 1:
        return str(low)
    middle = (low + high) // 2
    return (
        f"CASE WHEN {connection.ops.quote_name('date')} < '{cuts[middle].isoformat()}'"
        f" THEN {_slice_sql(cuts, low, middle)} ELSE {_slice_sql(cuts, middle, high)} END"
    )
