"""Each node's usage and failures, as a list and as a heat map over time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.utils import timezone

from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.usage.reports.columns import CORE_SECONDS, MEASURES, PERIOD, UTILIZATION, Measure
from accounting.usage.reports.query import UsageQuery, UsageReport, usage_report
from scheduler.reading.hostlist import natural_order

_FURTHER = ("gpu_utilization_percent", "hosted_runs", "hosted_failure_percent", "hosted_node_failures")
FIGURES = {key: MEASURES[key] for key in (CORE_SECONDS.key, UTILIZATION.key, "gpu_seconds", *_FURTHER)}
MAPPED_NODES, MAPPED_PERIODS = 100, 62


def node_report(query: UsageQuery, *, now: datetime, interval: Interval = Interval.TOTAL) -> UsageReport:
    query = replace(query, by=("cluster", "node"), interval=interval, measures=_FURTHER)
    return usage_report(query=query, now=now)


def nodes_table(report: UsageReport, *, sort: str) -> Table:
    """List the nodes by name, by a figure with the highest first, or after a minus with the lowest first."""
    rows = sorted(report.rows, key=lambda row: (row["cluster"], natural_order(row["node"])))
    if (key := sort.removeprefix("-")) in FIGURES:
        rows.sort(key=lambda row: (row[key] is None, (row[key] or 0) * (-1 if key == sort else 1)))
    return Table("Nodes", [Column("node", "Node"), Column("cluster", "Cluster"), *FIGURES.values()], rows)


def heat_map(
    query: UsageQuery, listed: Sequence[Mapping[str, Any]], *, sort: str, now: datetime
) -> dict[str, object] | None:
    """Map the list's first nodes in the figure that it is sorted by, unless periods are too many."""
    listed = listed[:MAPPED_NODES]
    if query.first_date and query.end_date:
        parts = Period(query.first_date, query.end_date).split(query.interval)
        if len([part for part in parts if part.first_date <= timezone.localdate(now)]) > MAPPED_PERIODS:
            return None
    known = any(row[UTILIZATION.key] is not None for row in listed)
    measure: Measure = FIGURES.get(sort.removeprefix("-"), UTILIZATION if known else CORE_SECONDS)
    query = replace(query, filters={**query.filters, "node": {row["node"] for row in listed}})
    report = node_report(query, now=now, interval=query.interval)
    periods = [row[PERIOD.key] for row in report.totals]
    values = {(row["cluster"], row["node"], row[PERIOD.key]): row[measure.key] for row in report.rows}
    most = 100 if "utilization" in measure.key else max(filter(None, values.values()), default=1)

    def cell(row: Mapping[str, Any], period: str) -> dict[str, object]:
        value = values.get((row["cluster"], row["node"], period), 0 if measure.additive else None)
        return {
            "period": period,
            "text": measure.show(value),
            "heat": round(min((value or 0) / most, 1) * 100),
        }

    return {
        "heading": measure.heading,
        "most": measure.show(most),
        "periods": periods,
        "rows": [(row, [cell(row, period) for period in periods]) for row in listed],
    }
