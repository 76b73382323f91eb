"""The users and runs that left most allocated core time idle."""

from dataclasses import replace
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import F, FloatField, Q, QuerySet
from django.db.models.expressions import ExpressionWrapper

from accounting.usage.grouping import Grouping
from accounting.usage.models import DailyUsage, IdleRun, Owner, Run
from accounting.usage.periods import DAY, Interval, Period, midnight
from accounting.usage.reports import chart, costing
from accounting.usage.reports.columns import MEASURES
from accounting.usage.reports.query import UsageQuery, UsageReport, usage_report
from accounting.usage.reports.utilization import percent
from accounting.usage.run_queries import runs_with_ids
from accounting.usage.tables import Column, Table

TOP = 20
# Beyond so many, a condition for each day costs more than it saves.
_MOST_DAYS = 300
IDLE, COST, EFFICIENCY = (
    MEASURES[key] for key in ("idle_core_seconds", "idle_cost", "cpu_efficiency_percent")
)
_USER, _GROUP = Column("user", "User"), Column("group", "Group")


def figures() -> list[Column]:
    return [IDLE, replace(COST, heading=chart.heading(COST)), EFFICIENCY]


def waste_report(*, query: UsageQuery, now: datetime) -> UsageReport:
    measures = (IDLE.key, COST.key, EFFICIENCY.key)
    query = replace(query, by=("user", "group"), interval=Interval.TOTAL, measures=measures)
    return usage_report(query=query, now=now)


def users_table(report: UsageReport) -> Table:
    rows = sorted((row for row in report.rows if row[IDLE.key]), key=lambda row: -row[IDLE.key])
    return Table("Users", [_USER, *figures(), _GROUP, MEASURES["runs"]], rows)


def runs_table(report: UsageReport, *, period: Period) -> Table:
    """The top runs under the report's filters on cluster and group."""
    zone, grouping, prices = ZoneInfo(report.time_zone), Grouping.load(), costing.current()
    rows = []
    for run in runs_with_ids(_top_runs(report.query, period, grouping, zone)):
        cpu, day = (
            run.cpu_seconds or 0,
            (run.ended_at or midnight(period.first_date, zone)).astimezone(zone).date(),
        )
        idle = run.core_seconds - round(cpu)
        rows.append(
            {
                "id": run.pk,
                "job_id": run.job_id,
                "name": run.name,
                "cluster": run.cluster.name,
                "user": run.owner.user,
                "group": grouping.group(run.owner, day),
                "ended": day,
                "cores": run.cores,
                IDLE.key: idle,
                COST.key: _cost(prices, run, idle, day),
                EFFICIENCY.key: percent(round(cpu * 1000), Fraction(run.core_seconds * 1000)),
            }
        )
    about = [Column(key, key.capitalize()) for key in ("cluster", "ended", "name")]
    return Table(
        "Runs",
        [Column("job_id", "Job"), *figures(), _USER, _GROUP, Column("cores", "Cores", 0), *about],
        rows,
    )


def _cost(prices: costing.Costing, run: Run, idle: int, day: date) -> Decimal | None:
    rates = [payer.prices[0] for payer in prices.payers(run.owner, run.outcome, day) if payer.prices]
    if not rates:
        return None
    cost = Decimal(0) if run.pk in prices.waived_runs else sum(rates, Decimal(0)) * idle
    return cost.quantize(Decimal(1).scaleb(-prices.money_places), ROUND_HALF_UP)


def _top_runs(query: UsageQuery, period: Period, grouping: Grouping, zone: ZoneInfo) -> list[int]:
    """On a busy cluster, they are among the runs listed as notably idle.

    Else the daily sums say where to look, as no run idles more than its owner did on its last day. The runs
    of the worst days set a bar, and only days that reach it can hold a worse run.
    """
    filters = query.filters
    owners = Owner.objects.all()
    if "cluster" in filters:
        owners = owners.filter(cluster__name__in=filters["cluster"])
    runs = Run.objects.filter(
        started_at__isnull=False,
        ended_at__isnull=False,
        cpu_seconds__gt=0,
        counted_until__gte=midnight(period.first_date, zone),
        counted_until__lt=midnight(period.end_date, zone),
    ).annotate(idle=ExpressionWrapper(F("elapsed") * F("cores") - F("cpu_seconds"), FloatField()))
    wanted = Q(date__gte=period.first_date, date__lt=period.end_date)
    if "group" in filters:
        runs = runs.filter(grouping.runs_of(filters["group"], zone=zone))
        eras = {period.first_date, *grouping.change_dates()}
        members = [o.pk for o in owners if any(grouping.group(o, day) in filters["group"] for day in eras)]
        wanted &= Q(owner__in=members)
    elif "cluster" in filters:
        wanted &= Q(owner__in=owners)

    def worst(selected: Q) -> list[Any]:
        found = runs.filter(selected, idle__gt=0.5).order_by("-idle", "pk")
        return list(found.values_list("pk", "idle")[:TOP])

    def first(rows: QuerySet[DailyUsage], count: int) -> list[tuple[int, date]]:
        return list(rows.order_by("-idle_core_seconds").values_list("owner_id", "date")[:count])

    notable = IdleRun.objects.filter(wanted).order_by("-idle_core_seconds").values_list("run_id", flat=True)
    if len(top := worst(Q(pk__in=list(notable[: 10 * TOP])))) == TOP:
        return [pk for pk, _ in top]
    days = DailyUsage.objects.filter(wanted)
    sample = worst(_on_days(first(days.filter(idle_core_seconds__gt=0), TOP), zone))
    reaching = days.filter(idle_core_seconds__gte=max(int(sample[-1][1]), 1) if len(sample) == TOP else 1)
    few = first(reaching, _MOST_DAYS + 1)
    selected = _on_days(few, zone) if len(few) <= _MOST_DAYS else Q(owner__in=reaching.values("owner_id"))
    return [pk for pk, _ in worst(selected)]


def _on_days(days: list[tuple[int, date]], zone: ZoneInfo) -> Q:
    each = (
        Q(owner=owner, counted_until__gte=midnight(day, zone), counted_until__lt=midnight(day + DAY, zone))
        for owner, day in days
    )
    return Q(Q(pk__in=[]), *each, _connector=Q.OR)
