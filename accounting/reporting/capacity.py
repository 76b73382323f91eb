"""What became of each cluster's core and GPU time."""

from copy import copy
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pygal

from accounting.common import charts
from accounting.common.periods import Period
from accounting.common.tables import Column
from accounting.usage.capacity.availability import Availability, Pool, stored_availability
from accounting.usage.capacity.node_sizes import Hardware
from accounting.usage.models import Capacity
from accounting.usage.reports.columns import CORE_SECONDS, MEASURES, PERIOD, UTILIZATION, Measure
from accounting.usage.reports.query import Row, UsageQuery, usage_report
from scheduler.models import Cluster

CLUSTER, FLAG = Column("cluster", "Cluster"), Column("flag", "Flag")


class Layout:
    """The columns for cores, or those for GPUs."""

    def __init__(self, resource: Hardware, used: Measure, utilization: Measure) -> None:
        self.resource, self.measure, self.utilization = resource, used, utilization
        names = ("used", "idle", "down", "set_aside", "excess", "total")
        hours = [Column(f"{name}_{used.key}", name.replace("_", " ").capitalize(), 1, 3600) for name in names]
        *self.parts, self.excess, self.total = hours
        self.columns = (*hours, utilization)

    def fill(self, row: Row, usage: Row, total: int, planned: int, available: int) -> None:
        used = usage.get(self.measure.key, 0)
        idle, excess = max(available - used, 0), max(used - available, 0)
        hours: tuple[int | None, ...] = (used, idle, planned - available, total - planned, excess, total)
        percent = usage.get(self.utilization.key, Decimal(0) if available else None)
        if used and not total:
            hours = (used, *[None] * (len(hours) - 1))
        row |= {column.key: value for column, value in zip(self.columns, (*hours, percent), strict=True)}
        if self is CORES:
            row[FLAG.key] = _flag(used, available, planned, total, known=percent is not None)

    def applies(self, rows: list[Row]) -> bool:
        return any(row[self.total.key] or row[self.parts[0].key] for row in rows)


CORES = Layout("cores", CORE_SECONDS, UTILIZATION)
GPUS = Layout("gpus", MEASURES["gpu_seconds"], MEASURES["gpu_utilization_percent"])


def capacity_rows(*, query: UsageQuery, period: Period, now: datetime) -> dict[str, list[Row]]:
    """Return each cluster's rows, one for each period.

    The parts, less the excess, add up to the total. Without a capacity they are unknown.
    """
    report = usage_report(query=replace(query, by=("cluster",), measures=(GPUS.utilization.key,)), now=now)
    usage = {(row["cluster"], row[PERIOD.key]): row for row in report.rows}
    zone = ZoneInfo(report.time_zone)
    capacities = list(Capacity.objects.filter(first_date__lt=period.end_date))
    full = [copy(capacity) for capacity in capacities]
    for capacity in full:
        capacity.availability = Decimal(1)
    levels = [
        Availability(capacities=full, downtimes=[], zone=zone, now=now),
        Availability(capacities=capacities, downtimes=[], zone=zone, now=now),
        stored_availability(period, zone=zone, now=now),
    ]
    clusters = Cluster.objects.order_by("name")
    if "cluster" in query.filters:
        clusters = clusters.filter(name__in=query.filters["cluster"])
    found: dict[str, list[Row]] = {}
    for cluster in clusters:
        for part in period.split(query.interval):
            label = query.interval.label(part.first_date)
            row: Row = {CLUSTER.key: cluster.name, PERIOD.key: label}
            for layout in (CORES, GPUS):
                seconds = (round(level.seconds(Pool(cluster.pk), part, layout.resource)) for level in levels)
                layout.fill(row, usage.get((cluster.name, label), {}), *seconds)
            if CORES.applies([row]) or GPUS.applies([row]):
                found.setdefault(cluster.name, []).append(row)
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


def capacity_chart(rows: list[Row], *, look: charts.Look, layout: Layout) -> charts.Chart | None:
    if len(rows) > charts.MAX_BARS:
        return None
    bars = charts.over_time(pygal.StackedBar, [row[PERIOD.key] for row in rows], look=look)
    excess = layout.excess
    for part in layout.parts:
        is_used = part is layout.parts[0]
        values = [row[part.key] - (row[excess.key] or 0) if is_used else row[part.key] for row in rows]
        bars.add(part.heading, [value and value / part.per for value in values])
    if any(row[excess.key] for row in rows):
        bars.add("Used in excess", [row[excess.key] and row[excess.key] / excess.per for row in rows])
    return charts.finished(layout.measure.heading, bars, height=280, look=look)
