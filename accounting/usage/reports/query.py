"""The one usage report."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import QuerySet

from accounting.common.periods import Interval, Period
from accounting.usage.capacity.availability import Availability, NominalAvailability, stored_availability
from accounting.usage.capacity.node_sizes import Hardware
from accounting.usage.capacity.parts import PartAvailability
from accounting.usage.groups.organization import NAMED, FullNames
from accounting.usage.groups.owners import NO_NAME, stored_names
from accounting.usage.groups.renames import Renames
from accounting.usage.models import Capacity, RollupZone
from accounting.usage.reports import columns
from accounting.usage.reports.cells import Cells, check_size
from accounting.usage.reports.columns import BASIC, MEASURES, UNVALUED, Basis, Cell, Measure
from accounting.usage.reports.figures import Figures, Values, figures_of, values
from accounting.usage.reports.idle_parts import IdleParts
from accounting.usage.reports.sums import first_months, months_with_usage
from accounting.usage.reports.targets import Costing, Names, Targets
from accounting.usage.reports.utilization import Available, Denominators, Hint, percent
from accounting.usage.runs import shards
from accounting.usage.sums import formulas, stamps, unit_limit
from accounting.usage.sums.grains import SHAPES
from scheduler.models import Cluster

MAX_PERIODS = 10_000
# The most values in a bounded report. A row's names and its own memory count as so many values.
MAX_VALUES, _VALUES_BESIDE = 1_000_000, 6
_PARTS = frozenset({"node", "gpu_type"})
_USED: dict[Hardware, str] = {"cores": "core_seconds", "gpus": "gpu_seconds"}

# The period and dimensions as text, and each measure's value. The query decides which keys it has.
Row = dict[str, Any]


class TooManyPeriods(ValueError):
    pass


@dataclass(frozen=True, kw_only=True)
class UsageQuery:
    """A request for a usage report.

    `end_date` is exclusive. `filters` maps a dimension to the names to keep, as reports show them.
    """

    by: Names = ("group",)
    first_date: date | None = None
    end_date: date | None = None
    interval: Interval = Interval.MONTH
    basis: Basis = Basis.RUN
    filters: Mapping[str, Collection[str]] = field(default_factory=dict)
    # Keys of `columns.MEASURES`, beside the basic ones.
    measures: Names = ()
    with_hints: bool = True
    with_names: bool = False
    # Every name has a row in every period, with the seconds that were available to it.
    with_capacity: bool = False
    # A queue without a capacity of its own is measured against its cluster. Otherwise it is unknown.
    queues_borrow: bool = True
    # The report answers a request, and so must leave time and memory for others.
    is_bounded: bool = False
    # What the report is to say of how its filters were read.
    notes: tuple[str, ...] = ()

    def following(self, renames: Renames) -> "UsageQuery":
        """Return the query with today's names of the groups that it asks for."""
        groups = self.filters.get("group", ())
        if not (notes := renames.notes(*sorted(groups))):
            return self
        filters = {**self.filters, "group": frozenset(map(renames.today, groups))}
        return replace(self, filters=filters, notes=tuple(notes))

    @property
    def name_keys(self) -> dict[str, str]:
        """Return, by dimension, the key of its full name in a row."""
        return {each: f"{each}_name" for each in self.by if self.with_names and each in NAMED}

    @property
    def sorted_filters(self) -> list[tuple[str, list[str]]]:
        """Return the filters in one spelling, for the key of a remembered result."""
        return sorted((name, sorted(kept)) for name, kept in self.filters.items())

    @property
    def dimensions(self) -> set[str]:
        return {*self.by, *self.filters}

    @property
    def is_about_queues(self) -> bool:
        return "queue" in self.by or "queue" in self.filters

    @property
    def needs_costing(self) -> bool:
        return "cost_centre" in self.dimensions or any(each.is_money for each in self.all_measures())

    def during(self, period: Period) -> "UsageQuery":
        return replace(self, first_date=period.first_date, end_date=period.end_date)

    def all_measures(self) -> list[Measure]:
        keys = dict.fromkeys([*(measure.key for measure in BASIC), *self.measures])
        return [UNVALUED.get(key) or MEASURES[key] for key in keys]


@dataclass(frozen=True, kw_only=True)
class UsageReport:
    """The answer to a `UsageQuery`.

    `totals` has one row for each period. `span` is None if neither the query nor any data gave one.
    """

    query: UsageQuery
    time_zone: str
    span: Period | None
    rows: list[Row]
    totals: list[Row]
    hints: list[str]
    currency: str = ""  # if it has costs


def usage_report(*, query: UsageQuery, now: datetime, costing: Costing | None = None) -> UsageReport:
    """Report usage and utilization.

    Raise ValueError for costs or cost centres without a `costing`: `priced_report` gives those.
    """
    if query.needs_costing and costing is None:
        raise ValueError("For costs and cost centres, call accounting.billing.costing.priced_report.")
    zone = RollupZone.current().key
    hints: list[str] = []
    if zone != settings.TIME_ZONE:
        text = f"These are the days of {zone}. For those of {settings.TIME_ZONE}, run"
        hints.append(Hint(text, command="rebuildusage"))
    if {"units", "cost"}.intersection(query.measures) and formulas.outdated_clusters():
        text = "The units have yet to follow a change of weights. If this lasts, run"
        hints.append(Hint(text, command="reweigh"))
    clusters = Cluster.objects.all()
    if "cluster" in query.filters:
        clusters = clusters.filter(name__in=query.filters["cluster"])

    rows: list[Row] = []
    totals: list[Row] = []
    has_usage = False
    if span := _span(query, clusters):
        calculation = _Calculation(query, span, clusters, ZoneInfo(zone), now, costing)
        rows, totals, reasons = calculation.run()
        hints += reasons
        has_usage = calculation.has_usage
        if query.with_hints:
            hints += shards.unsized_hints(calculation.cluster_names, span)
            hints += unit_limit.reached(calculation.cluster_names, span)
    names = FullNames()
    for dimension, key in query.name_keys.items():
        for row in rows:
            row[key] = names.of(dimension, row[dimension])
    hints = [*query.notes, *(hints if query.with_hints else ())]
    if not rows and not query.with_hints and (query.is_about_queues or query.filters.keys() & _PARTS):
        totals = []  # Their capacity would show where other people's queues and nodes are.
    if not has_usage:
        hints.append("No usage matches this report.")
    return UsageReport(
        query=query,
        time_zone=zone,
        span=span,
        rows=rows,
        totals=totals,
        hints=hints,
        currency=costing.currency if costing else "",
    )


def periods_of(span: Period, interval: Interval) -> list[Period]:
    periods = list(islice(span.split(interval), MAX_PERIODS + 1))
    if len(periods) > MAX_PERIODS:
        raise TooManyPeriods(f"A report has at most {MAX_PERIODS:,} periods. Choose a longer interval.")
    return periods


def _span(query: UsageQuery, clusters: QuerySet[Cluster]) -> Period | None:
    if query.first_date and query.end_date:
        return Period(query.first_date, query.end_date)
    data = months_with_usage(
        fields=[query.basis.field(name) for measure in BASIC for name in measure.sums],
        clusters=[cluster.pk for cluster in clusters] if "cluster" in query.filters else None,
    )
    if data is None:
        return None
    span = Period(query.first_date or data.first_date, query.end_date or data.end_date)
    return span if span.first_date < span.end_date else None


class _Calculation:
    def __init__(
        self,
        query: UsageQuery,
        span: Period,
        clusters: QuerySet[Cluster],
        zone: ZoneInfo,
        now: datetime,
        costing: Costing | None,
    ) -> None:
        self.query, self.today = query, now.astimezone(zone).date()
        self.periods = periods_of(span, query.interval)
        self.cluster_names = {cluster.pk: cluster.name for cluster in clusters}
        self.availability = _availability(query.basis, span, zone, now)
        self.parts = PartAvailability(self.availability)
        self.about_parts = not _PARTS.isdisjoint(query.dimensions)
        self.part_hints: set[str] = set()
        self.measures = query.all_measures()
        self.most_rows = MAX_VALUES // (len(self.measures) + _VALUES_BESIDE) if query.is_bounded else None
        self.figures = self._figures(clusters, zone, costing)
        self.nothing = values(Cell(), self.measures)
        self.has_usage = any(each.rows for each in self.figures)
        self.denominators = Denominators(
            availability=self.availability,
            cluster_names=self.cluster_names,
            periods=self.periods,
            use=[each.use for each in self.figures],
            first_months=stamps.remembered("first months", first_months) if query.is_about_queues else {},
            queues_borrow=query.queues_borrow,
        )
        self.labels = [query.interval.label(period.first_date) for period in self.periods]

    def _figures(self, clusters: QuerySet[Cluster], zone: ZoneInfo, costing: Costing | None) -> list[Figures]:
        query, measures, changes = self.query, self.measures, self.availability.change_dates()
        if "gpu_type" in query.dimensions:
            changes |= self.parts.type_change_dates()

        def cells_of(periods: Sequence[Period]) -> Cells:
            return Cells(
                Targets(query.by, query.filters, clusters, measures, costing),
                measures=measures,
                basis=query.basis,
                periods=periods,
                changes=changes,
                zone=zone,
                most_rows=self.most_rows,
            )

        def mark() -> object:
            places = [(each.pk, each.name, each.group_field) for each in clusters]
            asked = query.by, query.sorted_filters, query.measures, query.basis, sorted(changes), zone
            return asked, places, Targets.mark(query.dimensions, measures, costing)

        figures = figures_of(self.periods, cells_of, mark=mark, today=self.today)
        check_size(sum(len(each.rows) for each in figures), self.most_rows)
        return figures

    def run(self) -> tuple[list[Row], list[Row], list[str]]:
        query, figures = self.query, self.figures
        cluster_ids = {name: pk for pk, name in self.cluster_names.items()}
        keys = [measure.key for measure in self.measures]
        shares = [(each.key, *each.share_of) for each in self.measures if each.share_of]
        is_about_queues, used = query.is_about_queues, columns.CORE_SECONDS.key
        without_cores: list[str] = []

        def clusters(name: str | None) -> Collection[int]:
            return self.cluster_names if name is None else [cluster_ids[name]]

        @cache
        def available(index: int, cluster: str | None, queue: str | None) -> Available:
            queues = query.filters.get("queue", ()) if queue is None else [queue]
            return self.denominators.available(index, clusters(cluster), stored_names(queues))

        def rows_of(index: int, by: Names, found: Iterable[tuple[Names, Values]]) -> Iterator[Row]:
            heads, label = (columns.PERIOD.key, *by, *keys), self.labels[index]
            for names, own in found:
                row: Row = dict(zip(heads, (label, *names, *own), strict=True))
                seconds, share_of = available(index, row.get("cluster"), row.get("queue"))
                if self.about_parts:
                    seconds = seconds | self._of_parts(index, clusters(row.get("cluster")), row)
                for key, part, resource in shares:
                    row[key] = percent(row[part], seconds[resource])
                if is_about_queues:
                    row[columns.SHARE_OF.key] = share_of
                if query.with_capacity or not names:
                    cores, gpus = seconds.values()
                    row[columns.AVAILABLE_CORES.key] = round(cores) if cores else None
                    row[columns.AVAILABLE_GPUS.key] = round(gpus) if gpus or (cores and gpus == 0) else None
                if (
                    row[columns.UTILIZATION.key] is None
                    and by == query.by
                    and row[used]
                    and seconds["cores"] == 0
                ):
                    without_cores.append(label)
                yield row

        self._add_idle_parts()
        everyone = {key for each in figures for key in each.rows} if query.with_capacity else set()
        rows, totals = list[Row](), list[Row]()
        order = self._order if SHAPES.keys() & set(query.by) else None
        for index, (period, (own, total, *_)) in enumerate(zip(self.periods, figures, strict=True)):
            if own or period.first_date <= self.today:
                listed = sorted(everyone or own, key=order)
                rows += rows_of(index, query.by, ((key, own.get(key, self.nothing)) for key in listed))
                totals += rows_of(index, (), [((), total)])
        hints = self.denominators.hints() + sorted(self.part_hints)
        if without_cores:
            hints.append(
                f"Utilization is unknown where no cores were available, first in {without_cores[0]}. "
                "Check the capacity and the downtime."
            )
        return rows, totals, hints

    def _of_parts(self, index: int, clusters: Collection[int], row: Row) -> dict[str, Fraction | None]:
        """Measure a node against its own size, and the GPUs of a type against their own number."""
        nodes, types = (
            [row[name]] if name in row else self.query.filters.get(name, ()) for name in ("node", "gpu_type")
        )
        found: dict[str, Fraction | None] = {}
        period = self.periods[index]
        # Time before a part existed has no usage, and needs no hint.
        hints = self.part_hints if row[columns.CORE_SECONDS.key] else set()
        if nodes:
            for resource, used in _USED.items():
                seconds = self.parts.of_nodes(clusters, nodes, period, resource)
                # Usage beyond a size that no list of that time gives shows that the size was another.
                is_over = seconds is not None and row[used] > seconds
                found[resource] = (
                    None if is_over and not self.parts.are_listed(clusters, nodes, period) else seconds
                )
            if found["cores"] is None and NO_NAME not in nodes:
                hints.add(
                    "A node's utilization is unknown until a list of nodes gives its size at that time. Load "
                    "one, such as that of scontrol show node, qhost -xml or pbsnodes -a, with --observed-at."
                )
        elif types and NO_NAME not in types:
            is_known = all(
                self.parts.has_type(pk, name, day)
                for pk, name, day in self.figures[index].gpu_use
                if pk in clusters and name in types
            )
            found["gpus"] = self.parts.of_types(clusters, types, period) if is_known else None
            if found["gpus"] is None and "gpu_utilization_percent" in self.query.measures:
                text = "A GPU type's utilization is unknown where it has usage on days without a capacity."
                command = "setcapacity CLUSTER --gpu-type TYPE --gpus N --from DATE"
                hints.add(Hint(text, command=command, form="gpucapacity"))
        return found

    def _add_idle_parts(self) -> None:
        """Give a row to each part that ran nothing, in a report on everyone's use of the hardware."""
        by, filters = self.query.by, self.query.filters
        dimension, *others = sorted(self.query.dimensions - {"cluster"}) or [""]
        wanted = {"", "queue", *_PARTS} if self.query.with_capacity else _PARTS
        if not others and dimension in wanted and dimension in ("", *by) and self.query.with_hints:
            begun = [period for period in self.periods if period.first_date <= self.today]
            idle = IdleParts(self.figures, self.nothing, self.most_rows, begun, self.parts, self.part_hints)
            idle.add_rows(dimension, by, filters, self.cluster_names)

    def _order(self, key: Names) -> list[int | str]:
        return [
            SHAPES[by].labels.index(name) if by in SHAPES else name
            for by, name in zip(self.query.by, key, strict=True)
        ]


def _availability(basis: Basis, span: Period, zone: ZoneInfo, now: datetime) -> Availability:
    if basis is Basis.RUN:
        return stored_availability(span, zone=zone, now=now)
    capacities = Capacity.objects.filter(first_date__lt=span.end_date)
    return NominalAvailability(capacities=capacities, downtimes=[], zone=zone, now=now)
