"""The usage report as a page, with every filter of the command."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from accounting.access.visibility import VIEW_REPORTS, Visibility
from accounting.admin.base import PagesAdmin, route, with_remedies
from accounting.admin.tables import shown
from accounting.billing.costing import priced_report
from accounting.common import charts
from accounting.common.tables import TooManyRows
from accounting.operating.busy import turn_of
from accounting.usage.filters import UsageFilterSet, without_blanks
from accounting.usage.models import Utilization
from accounting.usage.reports import chart, render
from accounting.usage.reports.query import TooManyPeriods, UsageQuery, UsageReport
from accounting.usage.reports.render import download
from scheduler.filters import MAX_PAGE_SIZE, error_texts
from scheduler.web.admin import ReadOnlyAdmin

_MAIN_FILTERS = ["period", "from", "to", "interval", "cluster", "group", "user"]


@admin.register(Utilization)
class UtilizationAdmin(PagesAdmin, ReadOnlyAdmin):
    template_folder = "reports"
    has_djangos_pages = False

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm(VIEW_REPORTS)

    @route("", "changelist")
    def report_view(self, request: HttpRequest) -> HttpResponse:
        data, default = without_blanks(request.GET), UsageQuery()
        data.setlistdefault("by", list(default.by))
        data.setdefault("interval", default.interval)
        filterset = UsageFilterSet(data, Utilization.objects.none())
        errors = error_texts(filterset.errors)
        context = _form_context(filterset)
        if not errors:
            try:
                query = Visibility.of(request.user).usage(filterset.query())
                with turn_of(request.user):
                    report = priced_report(query=query, now=timezone.now())
                if "format" in data:
                    return download(report, format=filterset.form.cleaned_data["format"])
                context |= _report_context(report) | {"hints": with_remedies(report.hints, request.user)}
            except (TooManyPeriods, TooManyRows) as error:
                errors = [str(error)]
        context |= {"title": "Utilization", "errors": errors, "parameters": data.urlencode()}
        return self.page(request, "utilization", status=400 if errors else 200, **context)


def _form_context(filterset: UsageFilterSet) -> dict[str, object]:
    form = filterset.labelled_form()
    more = [field for field in form if field.name not in {*_MAIN_FILTERS, "by", "format"}]
    return {
        "form": form,
        "main_fields": [form[name] for name in _MAIN_FILTERS],
        "more_fields": more,
        "more_open": any(field.data and field.data != UsageQuery.basis for field in more),
    }


def _report_context(report: UsageReport) -> dict[str, object]:
    return {
        "report": report,
        "caption": render.caption(report),
        "chart": chart.usage_chart(report),
        "max_bars": charts.MAX_BARS,
        "tables": [
            shown(table(report), limit=MAX_PAGE_SIZE) for table in (render.totals_table, render.usage_table)
        ],
    }
