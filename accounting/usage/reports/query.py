"""The one usage report."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Q, QuerySet

from accounting.usage.availability import Availability, NominalAvailability, Resource
from accounting.usage.grouping import Grouping, stored_names
from accounting.usage.models import Capacity, Downtime, GroupAlias, RollupZone
from accounting.usage.periods import Interval, Period, midnight
from accounting.usage.reports import columns, sums
from accounting.usage.reports.cells import Cells, Names
from accounting.usage.reports.columns import BASIC, MEASURES, Basis, Cell, Measure
from accounting.usage.reports.utilization import Denominators
from accounting.usage.shapes import SHAPES
from scheduler.models import Cluster

MAX_PERIODS = 10_000

Row = dict[str, Any]


class TooManyPeriods(ValueError):
    pass


@dataclass(frozen=True, kw_only=True)
class UsageQuery:
    """`end_date` is exclusive. `filters` maps a dimension to the names to keep, as reports show them."""

    by: Names = ("group",)
    first_date: date | None = None
    end_date: date | None = None
    interval: Interval = Interval.MONTH
    basis: Basis = Basis.RUN
    filters: Mapping[str, Collection[str]] = field(default_factory=dict)
    # Keys of `columns.MEASURES`, beside the basic ones.
    measures: Names = ()
    with_hints: bool = True

    def all_measures(self) -> list[Measure]:
        return [MEASURES[key] for key in dict.fromkeys([*(measure.key for measure in BASIC), *self.measures])]


@dataclass(frozen=True, kw_only=True)
class UsageReport:
    """`totals` has one row for each period. `span` is None if neither the query nor any data gave one."""

    query: UsageQuery
    time_zone: str
    span: Period | None
    rows: list[Row]
    totals: list[Row]
    hints: list[str]


def usage_report(*, query: UsageQuery, now: datetime) -> UsageReport:
    zone = RollupZone.objects.values_list("name", flat=True).first() or settings.TIME_ZONE
    hints = []
    if zone != settings.TIME_ZONE:
        hints.append(
            f"These are the days of {zone}. For those of {settings.TIME_ZONE}, run: hpcreport rebuildusage"
        )
    clusters = Cluster.objects.all()
    if "cluster" in query.filters:
        clusters = clusters.filter(name__in=query.filters["cluster"])

    span = _span(query, clusters)
    rows: list[Row] = []
    totals: list[Row] = []
    if span is not None:
        calculation = _Calculation(query, span, clusters, ZoneInfo(zone), now)
        rows, totals, reasons = calculation.run()
        hints += reasons
    hints = hints if query.with_hints else []
    if not rows:
        hints.append("No usage matches this report.")
    return UsageReport(query=query, time_zone=zone, span=span, rows=rows, totals=totals, hints=hints)


def _span(query: UsageQuery, clusters: QuerySet[Cluster]) -> Period | None:
    if query.first_date and query.end_date:
        return Period(query.first_date, query.end_date)
    data = sums.months_with_usage(
        fields=[query.basis.field(name) for measure in BASIC for name in measure.sums],
        clusters=[cluster.pk for cluster in clusters] if "cluster" in query.filters else None,
    )
    if data is None:
        return None
    span = Period(query.first_date or data.first_date, query.end_date or data.end_date)
    return span if span.first_date < span.end_date else None


class _Calculation:
    def __init__(
        self, query: UsageQuery, span: Period, clusters: QuerySet[Cluster], zone: ZoneInfo, now: datetime
    ) -> None:
        self.query, self.today = query, now.astimezone(zone).date()
        self.periods = list(islice(span.split(query.interval), MAX_PERIODS + 1))
        if len(self.periods) > MAX_PERIODS:
            raise TooManyPeriods(f"A report has at most {MAX_PERIODS:,} periods. Choose a longer interval.")
        self.cluster_names = {cluster.pk: cluster.name for cluster in clusters}
        self.availability = _availability(query.basis, span, zone, now)
        self.measures = query.all_measures()
        self.cells = Cells(
            by=query.by,
            filters=query.filters,
            measures=self.measures,
            basis=query.basis,
            periods=self.periods,
            changes=self.availability.change_dates(),
            grouping=Grouping(clusters=clusters, aliases=GroupAlias.objects.all()),
            cluster_names=self.cluster_names,
            zone=zone,
        )

    def run(self) -> tuple[list[Row], list[Row], list[str]]:
        cells = self.cells
        cells.fill()
        denominators = Denominators(
            availability=self.availability,
            cluster_names=self.cluster_names,
            periods=self.periods,
            use=cells.use,
        )
        cluster_ids = {name: pk for pk, name in self.cluster_names.items()}

        @cache
        def available(
            index: int, cluster: str | None, queue: str | None, resource: Resource
        ) -> Fraction | None:
            return denominators.available(
                index,
                clusters=self.cluster_names if cluster is None else [cluster_ids[cluster]],
                queues=stored_names(self.query.filters.get("queue", ()) if queue is None else [queue]),
                resource=resource,
            )

        def row(index: int, names: Mapping[str, str], cell: Cell) -> Row:
            place = index, names.get("cluster"), names.get("queue")
            cell.available = {"cores": available(*place, "cores"), "gpus": available(*place, "gpus")}
            label = self.query.interval.label(self.periods[index].first_date)
            return {columns.PERIOD.key: label, **names, **{m.key: m.value(cell) for m in self.measures}}

        rows, totals, without_cores = [], [], []
        for index, period in enumerate(self.periods):
            if not cells.rows[index] and period.first_date > self.today:
                continue
            for key in sorted(cells.rows[index], key=self._order):
                cell = cells.rows[index][key]
                rows.append(row(index, dict(zip(self.query.by, key, strict=True)), cell))
                if cell.available["cores"] == 0:
                    without_cores.append(rows[-1][columns.PERIOD.key])
            total = row(index, {}, cells.totals[index])
            cores, gpus = cells.totals[index].available.values()
            total[columns.AVAILABLE_CORES.key] = round(cores) if cores else None
            total[columns.AVAILABLE_GPUS.key] = round(gpus) if cores and gpus is not None else None
            totals.append(total)
        hints = denominators.hints()
        if without_cores:
            hints.append(
                f"Utilization is unknown where no cores were available, first in {without_cores[0]}. "
                "Check the capacity and the downtime."
            )
        return rows, totals, hints

    def _order(self, key: Names) -> list[Any]:
        return [
            SHAPES[by].labels.index(name) if by in SHAPES else name
            for by, name in zip(self.query.by, key, strict=True)
        ]


def _availability(basis: Basis, span: Period, zone: ZoneInfo, now: datetime) -> Availability:
    capacities = Capacity.objects.filter(first_date__lt=span.end_date)
    if basis is Basis.SUBMISSION:
        return NominalAvailability(capacities=capacities, downtimes=[], zone=zone, now=now)
    downtimes = Downtime.objects.filter(
        Q(ended_at=None) | Q(ended_at__gt=midnight(span.first_date, zone)),
        started_at__lt=midnight(span.end_date, zone),
    )
    return Availability(capacities=capacities, downtimes=downtimes, zone=zone, now=now)
