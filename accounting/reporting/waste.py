"""The users and runs whose idle cores, GPUs and memory cost most."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Case, F, FloatField, Manager, Q, QuerySet, When
from django.db.models.functions import Cast, Coalesce, Greatest
from django.utils.text import Truncator

from accounting.billing.costing import CurrentCosting, priced_report
from accounting.billing.pricing.present import Present
from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.reporting.summaries import measure_columns
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import AnyOwner, OwnerRow, owner_rows, stored_names
from accounting.usage.models import DailyUsage, IdleRun, Owner, Run
from accounting.usage.reports.columns import MEASURES, UNVALUED, Measure, service_units
from accounting.usage.reports.idling import UNPRICED_GPUS, UNWEIGHED_GPUS, WASTED_UNITS, Idling, wasted
from accounting.usage.reports.query import Row, UsageQuery, UsageReport
from accounting.usage.reports.single_runs import measures_in, sums_of
from accounting.usage.reports.targets import Names
from accounting.usage.resources import Resource
from accounting.usage.runs.queries import on_nodes, runs_with_ids, with_gpu_types
from accounting.usage.sums import rollup

TOP = 20
CANDIDATES = 1_000
# Beyond so many, a condition for each day costs more than it saves.
MOST_DAYS = 300
COST, UNITS = MEASURES["waste_cost"], MEASURES["waste_units"]
_IDLE = ("wasted_core_seconds", "idle_gpu_seconds", "idle_memory_mib_seconds")
_SHOWN = (*_IDLE, "cpu_efficiency_percent", "gpu_efficiency_percent")
_ONLY_IN_FILES = ("idle_core_seconds", "idle_cost")
_USER, _GROUP = Column("user", "User"), Column("group", "Group")
_CLUSTER, _TYPE = Column("cluster", "Cluster"), Column("gpu_type", "GPU type")
# Centres that price both charge some tens of core-hours for a GPU-hour.
_CORES_A_GPU = 32


def waste_report(*, query: UsageQuery, now: datetime, by: Names = ("user", "group")) -> UsageReport:
    measures = (COST.key, UNITS.key, *_SHOWN, *_ONLY_IN_FILES, *UNVALUED)
    return priced_report(query=replace(query, by=by, interval=Interval.TOTAL, measures=measures), now=now)


def yardstick(report: UsageReport) -> Measure:
    """Return the measure to rank by: money where any waste has a price, and else service units."""
    return COST if any(row[COST.key] for row in report.totals) else UNITS


def ranking_note(report: UsageReport) -> str:
    """Say why the order is not that of the first column, if it isn't."""
    column = _unvalued(report)
    if not (seconds := sum(row[column.key] for row in report.totals)):
        return ""
    value = "price" if yardstick(report) is COST else "weight"
    return (
        f"{column.show(seconds)} idle GPU-hours have no {value}, and add nothing to the first figure. They "
        f"are ranked as if each had that of the dearest GPU or, if no GPU has one, of {_CORES_A_GPU} cores."
    )


def columns_of(report: UsageReport, *, in_file: bool = False) -> list[Column]:
    keys = (*_ONLY_IN_FILES, COST.key, UNITS.key) if in_file else (yardstick(report).key,)
    return measure_columns((*keys, *_SHOWN))


def users_table(report: UsageReport, *, in_file: bool = False) -> Table:
    columns = [_USER, *columns_of(report, in_file=in_file), _GROUP, MEASURES["runs"]]
    return Table("Users", columns, _Ranking(report).of(report.rows))


def types_table(report: UsageReport, *, now: datetime, in_file: bool = False) -> Table:
    """Return the waste of the runs that held each type of GPU, the most idle GPU-hours first."""
    rows: list[Row] = []
    if any(row["gpu_seconds"] or row["idle_gpu_seconds"] for row in report.totals):
        by_type = waste_report(query=report.query, now=now, by=("cluster", "gpu_type"))
        rows += (row for row in by_type.rows if row["gpu_seconds"] or row["idle_gpu_seconds"])
    rows.sort(key=lambda row: (row["idle_gpu_seconds"] is None, -(row["idle_gpu_seconds"] or 0)))
    columns = [_TYPE, *columns_of(report, in_file=in_file), _CLUSTER, MEASURES["gpu_seconds"]]
    return Table("GPU types", columns, rows)


def runs_table(report: UsageReport, *, period: Period, in_file: bool = False) -> Table:
    """Return the top runs under the report's filters on cluster, group, GPU type and node."""
    asked = "waste", report.query.sorted_filters, report.span, period, yardstick(report).key
    top = Present().remembered(asked, lambda: _Search(report, period).top())
    rows, grouping = [], Grouping.load()
    for run in runs_with_ids(top):
        about = {"job_id": run.job_id, "name": run.name, "cluster": run.cluster.name, "cores": run.cores}
        nodes = run.hosts if in_file else Truncator(run.hosts or "").chars(24)
        about |= {"gpu_type": run.owner.gpu_type or None, "nodes": nodes or None}
        group = grouping.group(run.owner, top[run.pk]["ended"])
        rows.append(top[run.pk] | about | {"user": run.owner.user, "group": group})
    more = [_GROUP, Column("cores", "Cores", 0), _CLUSTER, Column("ended", "Ended"), Column("name", "Name")]
    columns = [Column("job_id", "Job"), *columns_of(report, in_file=in_file), _USER]
    return Table("Runs", [*columns, *(more if in_file else ()), _TYPE, Column("nodes", "Nodes")], rows)


def _unvalued(report: UsageReport) -> Measure:
    return UNVALUED[UNPRICED_GPUS if yardstick(report) is COST else UNWEIGHED_GPUS]


class _Ranking:
    """Ranks by the yardstick, with a stand-in price for the idle GPUs that it counts as nothing."""

    def __init__(self, report: UsageReport) -> None:
        self._report, self._measure, self._unvalued = report, yardstick(report), _unvalued(report).key

    def of(self, rows: list[Row]) -> list[Row]:
        idle = (row for row in rows if any(row[key] for key in _IDLE))
        return sorted(
            idle, key=lambda row: [-self.value(row), *(-(row[key] or 0) for key in (UNITS.key, *_IDLE))]
        )

    def value(self, row: Row) -> float:
        unvalued = row[self._unvalued] and row[self._unvalued] * self.highest[Resource.GPU]
        return float(row[self._measure.key] or 0) + float(unvalued)

    @cached_property
    def highest(self) -> dict[Resource, float]:
        """Return each resource's highest price of one idle second."""
        bounds = CurrentCosting(at_most=True)
        alike = attrgetter("cluster_id", "queue", "qos", "gpu_type", *bounds.owner_fields)
        owners = {(alike(each), self.grouping.native(each)): each for each in self.owners}
        kinds = {bounds.terms(owner, day): (owner, day) for owner in owners.values() for day in self._eras}
        found = {
            resource: max((self.price(bounds, resource, *kind) for kind in kinds.values()), default=0)
            for resource in rollup.NOTABLY_IDLE
        }
        # Where not even cores have a price, no stand-in can be derived, and GPUs come first.
        found[Resource.GPU] = found[Resource.GPU] or _CORES_A_GPU * found[Resource.CORE] or 1
        found[Resource.CORE] = found[Resource.CORE] or 1e-12
        return found

    def price(
        self,
        prices: CurrentCosting,
        resource: Resource,
        owner: AnyOwner,
        day: date,
        outcome: str = "completed",
        held: int = 0,
    ) -> float:
        units = self.idling.units_per_second(owner, day)[resource.column]
        if self._measure is UNITS:
            return units / Resource.UNIT.per_hour
        payers = prices.payers(owner, outcome, held, day)
        own, unit = (sum(each.cost({r.column: 1}) for each in payers) for r in (resource, Resource.UNIT))
        return float(own) + float(unit) * units

    @cached_property
    def owners(self) -> list[OwnerRow]:
        """Return the owners that the filters may select."""
        owners, groups = owner_rows(self._placed), self._report.query.filters.get("group")
        if groups is None:
            return owners
        return [
            each for each in owners if any(self.grouping.group(each, day) in groups for day in self._eras)
        ]

    @cached_property
    def _placed(self) -> QuerySet[Owner]:
        """Return the owners on the chosen clusters and types of GPU."""
        filters, owners = self._report.query.filters, Owner.objects.all()
        if "cluster" in filters:
            owners = owners.filter(cluster__name__in=filters["cluster"])
        return with_gpu_types(owners, filters["gpu_type"]) if "gpu_type" in filters else owners

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping.load()

    @cached_property
    def prices(self) -> CurrentCosting:
        return CurrentCosting()

    @cached_property
    def idling(self) -> Idling:
        return Idling()

    @cached_property
    def _eras(self) -> set[date]:
        if not (span := self._report.span):
            return set()
        changes = {*self.grouping.change_dates(), *self.prices.change_dates, *self.idling.change_dates()}
        return {span.first_date, *(day for day in changes if span.first_date < day < span.end_date)}


class _Search(_Ranking):
    """Finds the worst runs without reading all. SQL ranks by a bound: idle time at the highest prices."""

    def __init__(self, report: UsageReport, period: Period) -> None:
        super().__init__(report)
        self._zone, filters = ZoneInfo(report.time_zone), report.query.filters
        first, end = period.midnights(self._zone)
        self._runs = Run.objects.filter(
            started_at__isnull=False, ended_at__isnull=False, counted_until__gte=first, counted_until__lt=end
        )
        self._wanted = Q(date__gte=period.first_date, date__lt=period.end_date)
        whose = Q(owner__in=self._placed) if filters.keys() & {"cluster", "gpu_type"} else Q()
        if "group" in filters:
            self._runs = self._runs.filter(self.grouping.runs_of(filters["group"], zone=self._zone))
            self._wanted &= Q(owner__in=[owner.id for owner in self.owners])
        else:
            self._wanted &= whose
        if "node" in filters:
            self._runs = on_nodes(self._runs.filter(whose), stored_names(filters["node"]))
        has_idle_gpus = any(row["idle_gpu_seconds"] for row in report.totals)
        self._bounding = self.highest | ({} if has_idle_gpus else {Resource.GPU: 0})
        measured = {
            (each.cluster_id, each.gpu_type)
            for each in self.owners
            if self.idling.measures_gpus(each, period.last_date)
        }
        kinds = (Q(cluster=cluster_id, gpu_type=gpu_type) for cluster_id, gpu_type in measured)
        self._measured_owners = Owner.objects.filter(Q(Q(pk=0), *kinds, _connector=Q.OR))

    def top(self) -> dict[int, Row]:
        """Return the worst runs. On a busy cluster, they are among those listed as notably idle.

        Else the daily sums say where to look, as no run idles more than its owner did on its last day.
        """
        if "node" in self._report.query.filters:
            return self._worst(Q())  # No sums say where a node's worst runs are.
        notable = self._by_bound(IdleRun.objects).values_list("run_id", flat=True)[:CANDIDATES]
        top = self._worst(Q(pk__in=list(notable)))
        if self._bar(top) < self._bound(rollup.NOTABLY_IDLE):
            places = self._by_bound(DailyUsage.objects).filter(bound__gt=0).values_list("owner_id", "date")
            top = self._worst(Q(pk__in=top) | self._on_days(list(places[:TOP])))
            reaching = places.filter(bound__gte=self._bar(top))
            few = list(reaching[: MOST_DAYS + 1])
            others = Q(owner__in=reaching.order_by().values("owner_id"))
            top = self._worst(Q(pk__in=top) | (self._on_days(few) if len(few) <= MOST_DAYS else others))
        return top

    def _bound(self, idle: Mapping[Resource, Any]) -> Any:
        first, *rest = (idle[resource] * price for resource, price in self._bounding.items() if price)
        return sum(rest, first)

    def _if_measured(self, idle: Mapping[Resource, Any]) -> dict[Resource, Any]:
        """Count only measured GPUs as idle, or the others would crowd idle runs out of the candidates."""
        gpus = Case(When(owner__in=self._measured_owners, then=idle[Resource.GPU]), default=0.0)
        return {**idle, Resource.GPU: gpus}

    def _by_bound(self, sums: Manager[Any]) -> QuerySet[Any]:
        bound = self._bound(self._if_measured(rollup.left_idle(lambda name: Cast(name, FloatField()))))
        return sums.filter(self._wanted).annotate(bound=bound).order_by("-bound")

    def _bar(self, top: dict[int, Row]) -> float:
        return self.value([*top.values()][-1]) if len(top) == TOP else 0

    def _worst(self, selected: Q) -> dict[int, Row]:
        seconds = Cast("elapsed", FloatField())
        idle = {
            Resource.CORE: seconds * F("cores") - F("cpu_seconds"),
            Resource.GPU: seconds * F("gpus") - F("gpu_busy_seconds"),
            Resource.MEMORY: seconds * (F("memory") - F("peak_memory") * F("nodes")),
        }
        known = {each: Greatest(Coalesce(seconds, 0.0), 0.0) for each, seconds in idle.items()}
        bound = self._bound(self._if_measured(known))
        runs = self._runs.filter(selected).annotate(bound=bound).order_by("-bound", "pk")
        candidates, top = list(runs.values_list("pk", "bound")[:CANDIDATES]), dict[int, Row]()
        while candidates and candidates[0][1] >= self._bar(top):
            next_ones, candidates = dict(candidates[: 5 * TOP]), candidates[5 * TOP :]
            rows = [*top.values(), *map(self._row, sums_of(next_ones, self.idling).values())]
            top = {row["id"]: row for row in self.of(rows)[:TOP]}
        return top

    def _row(self, sums: dict[str, Any]) -> Row:
        row, owner, day = measures_in(sums, (*_SHOWN, "idle_core_seconds")), sums["owner"], sums["day"]
        payers = [p for p in self.prices.payers(owner, sums["outcome"], sums["held"], day) if p.prices]
        charged = [] if sums["id"] in self.prices.waived_runs else payers
        idle_cores = {"core_seconds": int(row["idle_core_seconds"] or 0)}
        unit = Decimal(1).scaleb(-self.prices.money_places)
        for key, amounts in ((COST.key, wasted(sums)), ("idle_cost", idle_cores)):
            cost = sum((payer.cost(amounts) for payer in charged), Decimal(0))
            row[key] = MEASURES[key].known(cost.quantize(unit, ROUND_HALF_UP), sums) if payers else None
        row[UNITS.key] = UNITS.known(service_units(sums[WASTED_UNITS]), sums)
        is_valued = self.price(self.prices, Resource.GPU, owner, day, sums["outcome"], sums["held"])
        row[self._unvalued] = 0 if is_valued else row["idle_gpu_seconds"] or 0
        return row | {"id": sums["id"], "ended": day}

    def _on_days(self, days: list[tuple[int, date]]) -> Q:
        spans = ((owner, *Interval.DAY.around(day).midnights(self._zone)) for owner, day in days)
        each = (Q(owner=pk, counted_until__gte=first, counted_until__lt=end) for pk, first, end in spans)
        return Q(Q(pk__in=[]), *each, _connector=Q.OR)
