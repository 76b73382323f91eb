from django.http import HttpResponse
from django.utils.http import content_disposition_header

from accounting.usage.reports.query import UsageReport
from accounting.usage.reports.render import render

FILE_TYPES = {
    "table": ("txt", "text/plain; charset=utf-8"),
    "csv": ("csv", "text/csv; charset=utf-8"),
    "json": ("json", "application/json"),
    "xlsx": ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}


def download(report: UsageReport, *, format: str) -> HttpResponse:
    suffix, content_type = FILE_TYPES[format]
    days = f"_{report.span.first_date}_{report.span.last_date}" if report.span else ""
    return attachment(render(report, format=format), name=f"usage{days}.{suffix}", content_type=content_type)


def attachment(content: str | bytes, *, name: str, content_type: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=name)
    return HttpResponse(content, content_type=content_type, headers={"Content-Disposition": disposition})
