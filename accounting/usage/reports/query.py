"""The one usage report."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from fractions import Fraction
from functools import cache
from itertools import islice
from operator import add
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Q, QuerySet

from accounting.usage.availability import Availability, NominalAvailability, Pool, Resource
from accounting.usage.grouping import NO_NAME, Grouping, stored_names
from accounting.usage.models import Capacity, DailyUsage, Downtime, GroupAlias, Owner, RollupZone
from accounting.usage.periods import Interval, Period, midnight
from accounting.usage.reports import columns, sums
from accounting.usage.reports.columns import MEASURES, OWNER_DIMENSIONS, Basis
from accounting.usage.reports.utilization import Denominators, percent
from scheduler.models import Cluster

MAX_PERIODS = 10_000

Row = dict[str, Any]
Names = tuple[str, ...]

_CORE_SECONDS = MEASURES.index(columns.CORE_SECONDS)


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
    clusters, days = Cluster.objects.all(), DailyUsage.objects.all()
    if "cluster" in query.filters:
        clusters = clusters.filter(name__in=query.filters["cluster"])
        days = days.filter(owner__in=Owner.objects.filter(cluster__in=clusters))

    span = _span(query, days)
    rows: list[Row] = []
    totals: list[Row] = []
    if span is not None:
        calculation = _Calculation(query, span, clusters, ZoneInfo(zone), now)
        rows, totals, reasons = calculation.run(days)
        hints += reasons
    if not rows:
        hints.append("No usage matches this report.")
    return UsageReport(query=query, time_zone=zone, span=span, rows=rows, totals=totals, hints=hints)


def _span(query: UsageQuery, days: QuerySet[DailyUsage]) -> Period | None:
    if query.first_date and query.end_date:
        return Period(query.first_date, query.end_date)
    data = sums.months_with_usage(days, basis=query.basis)
    if data is None:
        return None
    span = Period(query.first_date or data.first_date, query.end_date or data.end_date)
    return span if span.first_date < span.end_date else None


class _Calculation:
    """Cuts the span into slices within which no period, alias or presence of capacity changes."""

    def __init__(
        self, query: UsageQuery, span: Period, clusters: QuerySet[Cluster], zone: ZoneInfo, now: datetime
    ) -> None:
        self.query, self.today = query, now.astimezone(zone).date()
        self.periods = list(islice(span.split(query.interval), MAX_PERIODS + 1))
        if len(self.periods) > MAX_PERIODS:
            raise TooManyPeriods(f"A report has at most {MAX_PERIODS:,} periods. Choose a longer interval.")
        self.cluster_names = {cluster.pk: cluster.name for cluster in clusters}
        self.grouping = Grouping(clusters=clusters, aliases=GroupAlias.objects.all())
        self.availability = _availability(query.basis, span, zone, now)
        self.needed = {*query.by, *query.filters}
        self.regroupings = sorted(self.grouping.change_dates()) if "group" in self.needed else []
        changes = {*self.regroupings, *self.availability.change_dates()}
        self.cuts = sorted(
            {period.first_date for period in self.periods}
            | {day for day in changes if span.first_date < day < span.end_date}
            | {span.end_date}
        )

    def run(self, days: QuerySet[DailyUsage]) -> tuple[list[Row], list[Row], list[str]]:
        cells, use = self._add_up(days)
        denominators = Denominators(
            availability=self.availability, cluster_names=self.cluster_names, periods=self.periods, use=use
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

        rows, totals, without_cores = [], [], []
        for index, period in enumerate(self.periods):
            if not cells[index] and period.first_date > self.today:
                continue
            label = self.query.interval.label(period.first_date)
            for key, values in sorted(cells[index].items()):
                names = dict(zip(self.query.by, key, strict=True))
                cores = available(index, names.get("cluster"), names.get("queue"), "cores")
                rows.append(_row(label, names, values, cores))
                if cores == 0:
                    without_cores.append(label)
            values = [sum(cell[n] for cell in cells[index].values()) for n in range(len(MEASURES))]
            cores, gpus = available(index, None, None, "cores"), available(index, None, None, "gpus")
            totals.append(
                {
                    **_row(label, {}, values, cores),
                    columns.AVAILABLE_CORES.key: round(cores) if cores else None,
                    columns.AVAILABLE_GPUS.key: round(gpus) if cores and gpus is not None else None,
                }
            )
        hints = denominators.hints()
        if without_cores:
            hints.append(
                f"Utilization is unknown where no cores were available, first in {without_cores[0]}. "
                "Check the capacity and the downtime."
            )
        return rows, totals, hints

    def _add_up(
        self, days: QuerySet[DailyUsage]
    ) -> tuple[list[dict[Names, Sequence[int]]], list[dict[Pool, set[date]]]]:
        """Filters apply here and not in SQL, since everyone's usage decides where capacity is missing."""
        found = sums.sums_between(
            days,
            cuts=self.cuts,
            fields=[measure.field(self.query.basis) for measure in MEASURES],
            by_outcome="outcome" in self.needed,
        )
        fields = ["id", "cluster_id", "default_group", *OWNER_DIMENSIONS]
        # Read after the sums, so that an import in between can't bring rows without an owner.
        owners = {
            owner[0]: owner
            for owner in Owner.objects.filter(cluster__in=self.cluster_names).values_list(*fields, named=True)
        }
        starts = [period.first_date for period in self.periods]
        period_of = [bisect_right(starts, day) - 1 for day in self.cuts]
        era_of = [bisect_right(self.regroupings, day) for day in self.cuts]
        cells: list[dict[Names, Sequence[int]]] = [{} for _ in self.periods]
        keys: dict[tuple[int, str, int], Names | None] = {}
        used = set()
        for number, owner_id, outcome, *values in found:
            owner: Any = owners.get(owner_id)
            if owner is None or not any(values):
                continue
            if values[_CORE_SECONDS]:
                used.add((number, owner.cluster_id, owner.queue))
            identity = owner_id, outcome, era_of[number]
            if identity not in keys:
                keys[identity] = self._key(owner, outcome, self.cuts[number])
            if (key := keys[identity]) is not None:
                cell = cells[period_of[number]]
                cell[key] = list(map(add, cell[key], values)) if key in cell else values
        use: list[dict[Pool, set[date]]] = [defaultdict(set) for _ in self.periods]
        for number, cluster_id, queue in used:
            use[period_of[number]][Pool(cluster_id, queue)].add(self.cuts[number])
        return cells, use

    def _key(self, owner: Any, outcome: str, day: date) -> Names | None:
        """The names of the row that this usage goes to; None if a filter leaves it out."""
        names = {name: getattr(owner, name) or NO_NAME for name in self.needed if name in OWNER_DIMENSIONS}
        names["cluster"] = self.cluster_names[owner.cluster_id]
        names["group"] = self.grouping.group(owner, day)
        names["outcome"] = outcome
        for dimension, wanted in self.query.filters.items():
            if names[dimension] not in wanted:
                return None
        return tuple([names[dimension] for dimension in self.query.by])


def _availability(basis: Basis, span: Period, zone: ZoneInfo, now: datetime) -> Availability:
    capacities = Capacity.objects.filter(first_date__lt=span.end_date)
    if basis is Basis.SUBMISSION:
        return NominalAvailability(capacities=capacities, downtimes=[], zone=zone, now=now)
    downtimes = Downtime.objects.filter(
        Q(ended_at=None) | Q(ended_at__gt=midnight(span.first_date, zone)),
        started_at__lt=midnight(span.end_date, zone),
    )
    return Availability(capacities=capacities, downtimes=downtimes, zone=zone, now=now)


def _row(label: str, names: Mapping[str, str], values: Sequence[int], cores: Fraction | None) -> Row:
    return {
        columns.PERIOD.key: label,
        **names,
        **{measure.key: int(value) for measure, value in zip(MEASURES, values, strict=True)},
        columns.UTILIZATION.key: percent(int(values[_CORE_SECONDS]), cores),
    }
