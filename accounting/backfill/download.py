from django.http import HttpResponse

from accounting.backfill.render import render
from accounting.backfill.report import BackfillReport
from accounting.usage.reports.download import FILE_TYPES, attachment


def download(report: BackfillReport, *, format: str) -> HttpResponse:
    suffix, content_type = FILE_TYPES[format]
    return attachment(render(report, format=format), name=f"backfill.{suffix}", content_type=content_type)
