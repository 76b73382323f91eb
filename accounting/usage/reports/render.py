"""A usage report as tables, JSON or a file's content."""

from decimal import Decimal

from django.http import HttpResponse

from accounting.common.files import as_format, file_response
from accounting.common.tables import Column, Table
from accounting.usage.reports import columns
from accounting.usage.reports.query import Row, UsageReport

FORMATS = ("table", "csv", "json", "xlsx")


def usage_table(report: UsageReport) -> Table:
    labels, dimensions = columns.dimension_labels(), []
    for name in report.query.by:
        dimensions.append(Column(name, labels[name]))
        if key := report.query.name_keys.get(name):
            dimensions.append(Column(key, "Name"))
    return Table("Usage", [columns.PERIOD, *dimensions, *_figures(report)], report.rows)


def totals_table(report: UsageReport) -> Table:
    shown = [columns.PERIOD, *_figures(report)]
    shown.insert(shown.index(columns.UTILIZATION), columns.AVAILABLE_CORES)
    return Table("Totals", shown, report.totals)


def _figures(report: UsageReport) -> list[Column]:
    return [*report.query.all_measures(), *([columns.SHARE_OF] if report.query.is_about_queues else [])]


def caption(report: UsageReport) -> str:
    days = f" from {report.span.first_date} to {report.span.last_date}" if report.span else ""
    basis = ", by day of submission" if report.query.basis is columns.Basis.SUBMISSION else ""
    return f"Usage{days} ({report.time_zone}){basis}"


def as_data(report: UsageReport) -> dict[str, object]:
    measures = (each for each in report.query.all_measures() if each.is_decimal or not each.additive)
    kinds = [(each.key, str if each.is_decimal else float) for each in measures]

    def plain(row: Row) -> Row:
        """Turn money and units into strings, so that no reader makes floats of them."""
        row = row.copy()
        for key, kind in kinds:
            if isinstance(value := row[key], Decimal):
                row[key] = kind(value)
        return row

    return {
        "time_zone": report.time_zone,
        "from": report.span.first_date.isoformat() if report.span else None,
        "to": report.span.last_date.isoformat() if report.span else None,
        "rows": list(map(plain, report.rows)),
        "totals": list(map(plain, report.totals)),
        "hints": report.hints,
    }


def render(report: UsageReport, *, format: str) -> str | bytes:
    tables = usage_table(report), totals_table(report)
    return as_format(format, *tables, data=lambda: as_data(report), caption=caption(report))


def download(report: UsageReport, *, format: str) -> HttpResponse:
    days = f"_{report.span.first_date}_{report.span.last_date}" if report.span else ""
    return file_response(render(report, format=format), stem=f"usage{days}", format=format)
