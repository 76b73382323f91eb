"""The annual report as a download."""

import re

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from accounting.admin import parts
from accounting.admin.menu import REPORTS_PERMISSION
from accounting.common.files import file_response
from accounting.reporting.annual.figures import Question, annual_report
from accounting.reporting.annual.readers import Reader


def content(question: Question) -> bytes:
    # reportlab is slow to import, and most commands never need it.
    from accounting.reporting.annual.pdf import as_pdf

    return as_pdf(annual_report(**question.cleaned_data, reader=question.reader, now=timezone.now()))


def download(question: Question) -> HttpResponse:
    stem = re.sub(
        r"[^\w-]+",
        "_",
        "-".join(filter(None, ("computing", *question.cleaned_data.values()))),
        flags=re.ASCII,
    )
    return file_response(content(question), stem=stem, format="pdf")


def annual_page(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm(REPORTS_PERMISSION):
        raise PermissionDenied
    reader = Reader.of(request.user)
    if (question := Question(request.GET or None, reader=reader)).is_valid():
        return download(question)
    codes = [reader.only_unit(), *reader.units]
    units = [(code, reader.subject(code)) for code in dict.fromkeys(codes)]
    period = request.GET.get("period", timezone.localdate().year)
    response = parts.page(request, "annual", title="Annual report", form=question, units=units, period=period)
    response.status_code = 400 if question.errors else 200
    return response
