"""Twelve months of usage in brief, for the site or one group. Whole months have sums of their own."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing.costing import heading, priced_report
from accounting.billing.rules.checks import units_in_use
from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.usage.reports import sums
from accounting.usage.reports.columns import CORE_SECONDS, MEASURES, UTILIZATION
from accounting.usage.reports.query import Row, UsageQuery, UsageReport, usage_report
from scheduler.models import Cluster

TOP_GROUPS, HEAVIEST = 8, 50
_MONTH = Column("period", "Month")
_MEAN, _GPUS = "wait_mean_seconds", "gpu_utilization_percent"
_WAITS = {"wait_median_seconds": "Median", "wait_p90_seconds": "90th percentile", _MEAN: "Mean"}
_EFFICIENCY = ("cpu_efficiency_percent", "idle_core_seconds", "waste_cost", "failure_percent")
_SUMMARY = ("core_seconds", "gpu_seconds", "cost", "runs", "active_users", _MEAN)
_SUMMARY_RATIOS = ("memory_efficiency_percent", "time_limit_use_percent", *_EFFICIENCY)


def unit_measures() -> tuple[str, ...]:
    """Return the key of the measure of service units, or no key where the site doesn't use them."""
    return ("units",) if units_in_use() else ()


def measure_columns(keys: Iterable[str]) -> list[Column]:
    """Return the measures as columns, with the currency in the headings of money."""
    return [replace(MEASURES[key], heading=heading(MEASURES[key])) for key in keys]


def figures(total: Row, keys: Iterable[str]) -> list[tuple[str, str]]:
    """Return the heading and the formatted value of each of these measures."""
    return [(each.heading, each.show(total[each.key])) for each in measure_columns(keys)]


def usage_by_month(monthly: UsageReport, keys: Iterable[str]) -> Table:
    return Table("Usage by month", [_MONTH, *measure_columns(keys)], monthly.totals[::-1])


def _twelve_months(now: datetime) -> Period:
    """Return the twelve months up to this one or, if all usage is older, up to the last with any."""

    def ending(day: date) -> Period:
        end = Interval.MONTH.around(day).end_date
        return Period(end.replace(year=end.year - 1), end)

    span = ending(timezone.localdate(now))
    data = sums.months_with_usage(fields=["core_seconds", "runs"], clusters=None)
    return ending(data.last_date) if data and data.end_date <= span.first_date else span


class _Summary:
    def __init__(self, visibility: Visibility, *, now: datetime) -> None:
        self._visibility, self._now = visibility, now
        self.span, self._units = _twelve_months(now), unit_measures()

    def _report(self, query: UsageQuery, span: Period | None = None) -> UsageReport:
        return priced_report(query=self._visibility.usage(query.during(span or self.span)), now=self._now)


class ClusterFigures(NamedTuple):
    name: str
    month: str
    last_used: str | None  # the last month with usage, if the latest has none
    year: str
    units: Decimal | None
    gpus: str


class SiteSummary(_Summary):
    """Each cluster's usage, as far as a user may see it. All but `monthly` needs some usage."""

    def __init__(self, visibility: Visibility, *, now: datetime) -> None:
        super().__init__(visibility, now=now)
        self._last = Interval.MONTH.around(self.span.last_date)
        self.month = Interval.MONTH.label(self.span.last_date)
        # With a row for each month, the chart has the idle months that the table has.
        self.monthly = self._report(UsageQuery(by=("cluster",), with_capacity=True))
        # Without a capacity there is no utilization, and the page would be blank.
        used = (row for row in self.monthly.rows if row[CORE_SECONDS.key])
        self.measure = UTILIZATION if any(row[UTILIZATION.key] is not None for row in used) else CORE_SECONDS

    @cached_property
    def _whole(self) -> dict[str, Row]:
        query = UsageQuery(by=("cluster",), measures=(_MEAN, _GPUS, *self._units), interval=Interval.TOTAL)
        return {row["cluster"]: row for row in self._report(query).rows}

    @cached_property
    def _latest(self) -> dict[str, Row]:
        # Percentiles are the slowest measures, so they are asked for one month only.
        query = UsageQuery(by=("cluster",), measures=tuple(_WAITS))
        return {row["cluster"]: row for row in self._report(query, self._last).rows}

    def clusters(self) -> list[ClusterFigures]:
        used = {
            row["cluster"]: row["period"] for row in self.monthly.rows if row[CORE_SECONDS.key] or row["runs"]
        }
        return [
            ClusterFigures(
                name=name,
                month=_core_usage(self._latest.get(name)),
                last_used=None if name in self._latest else used.get(name),
                year=_core_usage(row),
                units=row.get("units"),
                gpus=_gpu_usage(row),
            )
            for name, row in self._whole.items()
        ]

    def quiet_clusters(self) -> dict[str, str | None]:
        """Return the other clusters' last months with usage. A leader gets only those their groups used."""
        if not (names := Cluster.objects.exclude(name__in=self._whole).values_list("name", flat=True)):
            return {}
        query = self._visibility.usage(UsageQuery(by=("cluster",), filters={"cluster": set(names)}))
        used = {row["cluster"]: row["period"] for row in usage_report(query=query, now=self._now).rows}
        return {name: used.get(name) for name in names if name in used or not self._visibility.is_limited}

    def by_month(self) -> Table:
        measure = self.measure
        values = {(row["period"], row["cluster"]): row[measure.key] for row in self.monthly.rows}
        clusters = sorted({cluster for _, cluster in values})
        columns = [Column(str(n), name, measure.places, measure.per) for n, name in enumerate(clusters)]
        rows = [
            {"period": period} | {str(n): values.get((period, name)) for n, name in enumerate(clusters)}
            for period in (total["period"] for total in reversed(self.monthly.totals))
        ]
        return Table(f"{measure.heading} by month", [_MONTH, *columns], rows)

    def top_groups(self) -> Table:
        """Rank the groups, in service units where the site uses them."""
        measure = MEASURES["units"] if self._units else CORE_SECONDS
        query = UsageQuery(by=("group",), measures=self._units, interval=Interval.TOTAL)
        totals, latest = (
            Counter({row["group"]: row[measure.key] for row in self._report(query, span).rows})
            for span in (self.span, self._last)
        )
        columns = [
            Column("group", "Group"),
            Column("year", "12 months", 0, measure.per),
            Column("month", self.month, 0, measure.per),
        ]
        rows = [
            {"group": name, "year": used, "month": latest[name]}
            for name, used in totals.most_common(TOP_GROUPS)
        ]
        return Table(f"Top groups, in {measure.heading.lower()}", columns, rows)

    def waits(self) -> Table:
        columns = [Column(key, text, 1, 60) for key, text in (*_WAITS.items(), ("year", "Mean of 12 months"))]
        rows = [
            {"cluster": name, "year": row[_MEAN]} | self._latest.get(name, dict.fromkeys(_WAITS))
            for name, row in self._whole.items()
        ]
        return Table(f"Minutes of waiting in {self.month}", [Column("cluster", "Cluster"), *columns], rows)


def _core_usage(row: Row | None) -> str:
    if row is None:
        return "no usage"
    if row[UTILIZATION.key] is None:
        return f"{CORE_SECONDS.show(row[CORE_SECONDS.key])} core-hours"
    return f"{UTILIZATION.show(row[UTILIZATION.key])}%"


def _gpu_usage(row: Row) -> str:
    if row[_GPUS] is not None:
        return f"{MEASURES[_GPUS].show(row[_GPUS])}%"
    return f"{CORE_SECONDS.show(row['gpu_seconds'])} hours" if row["gpu_seconds"] else ""


class GroupSummary(_Summary):
    """One group's usage. Each part is read when it is asked for, and the tables need some usage."""

    def __init__(self, name: str, visibility: Visibility, *, now: datetime) -> None:
        super().__init__(visibility, now=now)
        self._query = UsageQuery(filters={"group": [name]}, interval=Interval.TOTAL)
        self._keys = (*self._units, *_SUMMARY, *_SUMMARY_RATIOS)
        self._by_month = replace(self._query, by=("cluster",), interval=Interval.MONTH)

    @cached_property
    def hours(self) -> UsageReport:
        """Return the months without their costs, which take longer."""
        return self._report(self._by_month)

    @cached_property
    def monthly(self) -> UsageReport:
        return self._report(replace(self._by_month, measures=(*self._units, "cost")))

    @cached_property
    def _by_user(self) -> UsageReport:
        return self._report(replace(self._query, by=("user",), measures=self._keys))

    def figures(self) -> list[tuple[str, str]]:
        """Return the totals that are not zero. One that nothing has measured is unknown, and stays."""
        total = self._by_user.totals[0]
        return figures(total, (key for key in self._keys if total[key] != 0))

    def by_month(self) -> Table:
        """Return the months with usage, in the measures that the group has any of."""
        used = [
            row for row in self.monthly.totals if row["core_seconds"] or row["gpu_seconds"] or row["runs"]
        ]
        keys = ("core_seconds", "gpu_seconds", *self._units, "cost")
        kept = (key for key in keys if any(row[key] != 0 for row in used))
        return replace(usage_by_month(self.monthly, kept), rows=used[::-1])

    def users(self) -> Table:
        return _heaviest("Users", self._by_user, (*self._units, *_EFFICIENCY))

    def queues(self) -> Table:
        keys = (_MEAN, "expansion_factor")
        return _heaviest("Queues", self._report(replace(self._query, by=("queue",), measures=keys)), keys)


def _heaviest(title: str, report: UsageReport, keys: Iterable[str]) -> Table:
    (by,) = report.query.by
    if len(report.rows) > HEAVIEST:
        title += f": the heaviest {HEAVIEST} of {len(report.rows):,}"
    columns = [Column(by, by.capitalize()), *measure_columns(("core_seconds", "runs", *keys))]
    return Table(title, columns, sorted(report.rows, key=lambda row: -row[CORE_SECONDS.key])[:HEAVIEST])
