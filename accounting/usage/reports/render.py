"""A usage report as tables, JSON or a file's content."""

import json
from dataclasses import replace
from decimal import Decimal
from typing import Any

from accounting.usage import tables
from accounting.usage.reports import columns
from accounting.usage.reports.query import Row, UsageReport
from accounting.usage.tables import Column, Table

FORMATS = ("table", "csv", "json", "xlsx")


def usage_table(report: UsageReport) -> Table:
    dimensions = [Column(name, columns.DIMENSIONS[name]) for name in report.query.by]
    return Table("Usage", [columns.PERIOD, *dimensions, *report.query.all_measures()], report.rows)


def totals_table(report: UsageReport) -> Table:
    shown: list[Column] = [columns.PERIOD, *report.query.all_measures()]
    shown.insert(shown.index(columns.UTILIZATION), columns.AVAILABLE_CORES)
    return Table("Totals", shown, report.totals)


def caption(report: UsageReport) -> str:
    days = f" from {report.span.first_date} to {report.span.last_date}" if report.span else ""
    basis = ", by day of submission" if report.query.basis is columns.Basis.SUBMISSION else ""
    return f"Usage{days} ({report.time_zone}){basis}"


def as_data(report: UsageReport) -> dict[str, Any]:
    return {
        "time_zone": report.time_zone,
        "from": report.span.first_date.isoformat() if report.span else None,
        "to": report.span.last_date.isoformat() if report.span else None,
        "rows": [_plain(row) for row in report.rows],
        "totals": [_plain(row) for row in report.totals],
        "hints": report.hints,
    }


def _plain(row: Row) -> Row:
    """Money is a string, so that no reader turns it into a float."""
    return {
        key: (str if columns.MEASURES[key].is_money else float)(value)
        if isinstance(value, Decimal)
        else value
        for key, value in row.items()
    }


def render(report: UsageReport, *, format: str) -> str | bytes:
    usage, totals = usage_table(report), totals_table(report)
    if format == "json":
        return json.dumps(as_data(report), indent=2) + "\n"
    if format == "csv":
        return tables.as_csv(usage)
    if format == "xlsx":
        return tables.as_xlsx(usage, totals)
    return tables.as_text(replace(usage, title=caption(report)), totals)
