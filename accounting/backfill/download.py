from django.http import HttpResponse

from accounting.backfill.render import render
from accounting.backfill.report import BackfillReport
from accounting.usage.reports.download import FILE_TYPES


def download(report: BackfillReport, *, format: str) -> HttpResponse:
    suffix, content_type = FILE_TYPES[format]
    headers = {"Content-Disposition": f'attachment; filename="backfill.{suffix}"'}
    return HttpResponse(render(report, format=format), content_type=content_type, headers=headers)
