"""What became of each cluster's core time."""

from copy import copy
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pygal
from django.db.models import Q

from accounting.usage.availability import Availability, Pool
from accounting.usage.models import Capacity, Downtime
from accounting.usage.periods import Period, midnight
from accounting.usage.reports import chart
from accounting.usage.reports.columns import CORE_SECONDS, PERIOD, UTILIZATION
from accounting.usage.reports.query import Row, UsageQuery, usage_report
from accounting.usage.tables import Column
from scheduler.models import Cluster


def _hours(name: str, heading: str) -> Column:
    return Column(f"{name}_core_seconds", heading, 1, 3600)


PARTS = USED, IDLE, DOWN, SET_ASIDE = (
    _hours("used", "Used"),
    _hours("idle", "Idle"),
    _hours("down", "Down"),
    _hours("set_aside", "Set aside"),
)
EXCESS, TOTAL = _hours("excess", "Excess"), _hours("total", "Total")
CLUSTER, FLAG = Column("cluster", "Cluster"), Column("flag", "Flag")
COLUMNS = (PERIOD, *PARTS, EXCESS, TOTAL, UTILIZATION)


def capacity_rows(*, query: UsageQuery, period: Period, now: datetime) -> dict[str, list[Row]]:
    """By cluster. In each row the parts, less the excess, add up to the total."""
    report = usage_report(query=replace(query, by=("cluster",)), now=now)
    usage = {(row["cluster"], row[PERIOD.key]): row for row in report.rows}
    zone = ZoneInfo(report.time_zone)
    capacities = list(Capacity.objects.filter(first_date__lt=period.end_date))
    downtimes = Downtime.objects.filter(
        Q(ended_at=None) | Q(ended_at__gt=midnight(period.first_date, zone)),
        started_at__lt=midnight(period.end_date, zone),
    )
    full = [copy(capacity) for capacity in capacities]
    for capacity in full:
        capacity.availability = Decimal(1)
    levels = [
        Availability(capacities=full, downtimes=[], zone=zone, now=now),
        Availability(capacities=capacities, downtimes=[], zone=zone, now=now),
        Availability(capacities=capacities, downtimes=downtimes, zone=zone, now=now),
    ]
    clusters = Cluster.objects.order_by("name")
    if "cluster" in query.filters:
        clusters = clusters.filter(name__in=query.filters["cluster"])
    found: dict[str, list[Row]] = {}
    for cluster in clusters:
        for part in period.split(query.interval):
            label = query.interval.label(part.first_date)
            total, planned, available = (round(level.seconds(Pool(cluster.pk), part)) for level in levels)
            row = usage.get((cluster.name, label), {})
            used = row.get(CORE_SECONDS.key, 0)
            if not (total or used):
                continue
            percent = row.get(UTILIZATION.key, Decimal(0) if available else None)
            found.setdefault(cluster.name, []).append(
                {
                    CLUSTER.key: cluster.name,
                    PERIOD.key: label,
                    USED.key: used,
                    IDLE.key: max(available - used, 0),
                    DOWN.key: planned - available,
                    SET_ASIDE.key: total - planned,
                    EXCESS.key: max(used - available, 0),
                    TOTAL.key: total,
                    UTILIZATION.key: percent,
                    FLAG.key: _flag(used, available, planned, total, known=percent is not None),
                }
            )
    return found


def _flag(used: int, available: int, planned: int, total: int, *, known: bool) -> str:
    if used and not known and (available or not total):
        return "There is usage on days without a capacity. Add one under Capacities, or start it earlier."
    if used <= available:
        return ""
    if used <= planned:
        cause = "jobs ran during recorded downtime. Check its times and cores."
    elif used <= total:
        cause = "jobs ran in time that the capacity's availability sets aside. Raise that share."
    elif used <= 1.25 * total:
        cause = "the capacity is too low or out of date, as after nodes were added."
    elif used <= 2 * total:
        cause = (
            "the scheduler counts hyperthreads as cores and the capacity does not. "
            "Otherwise the capacity is out of date."
        )
    else:
        cause = "slots are oversubscribed, so that jobs share cores. Otherwise the capacity is far too low."
    return f"Over 100%. Likely cause: {cause}"


def capacity_chart(rows: list[Row], *, look: chart.Look) -> chart.Chart | None:
    if len(rows) > chart.MAX_BARS:
        return None
    bars = chart.over_time(pygal.StackedBar, [row[PERIOD.key] for row in rows], look=look)
    for part in PARTS:
        values = [row[part.key] - (row[EXCESS.key] if part is USED else 0) for row in rows]
        bars.add(part.heading, [value / part.per for value in values])
    if any(row[EXCESS.key] for row in rows):
        bars.add("Used in excess", [row[EXCESS.key] / EXCESS.per for row in rows])
    return chart.finished(CORE_SECONDS.heading, bars, height=280, look=look)
