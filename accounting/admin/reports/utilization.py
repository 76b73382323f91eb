from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone

from accounting.access.turns import turn_of
from accounting.access.visibility import Visibility
from accounting.admin.tables import shown
from accounting.billing.costing import priced_report
from accounting.common.tables import TooManyRows
from accounting.usage.filters import UsageFilterSet, without_blanks
from accounting.usage.models import Utilization
from accounting.usage.reports import chart, render
from accounting.usage.reports.query import TooManyPeriods, UsageQuery, UsageReport
from accounting.usage.reports.render import download
from scheduler.web.admin import ReadOnlyAdmin
from scheduler.web.api import MAX_PAGE_SIZE

_MAIN_FILTERS = ["period", "from", "to", "interval", "cluster", "group", "user"]


@admin.register(Utilization)
class UtilizationAdmin(ReadOnlyAdmin):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("accounting.view_dailyusage")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.report_view)
        return [path("", view, name="accounting_utilization_changelist")]

    def report_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        data, default = without_blanks(request.GET), UsageQuery()
        data.setlistdefault("by", list(default.by))
        data.setdefault("interval", default.interval)
        filterset = UsageFilterSet(data, Utilization.objects.none())
        errors = [f"{name}: {' '.join(messages)}" for name, messages in filterset.errors.items()]
        context = {**self.admin_site.each_context(request), **_form_context(filterset), "opts": self.opts}
        if not errors:
            try:
                query = Visibility.of(request.user).usage(filterset.query())
                with turn_of(request.user):
                    report = priced_report(query=query, now=timezone.now())
                if "format" in data:
                    return download(report, format=filterset.form.cleaned_data["format"])
                context |= _report_context(report)
            except (TooManyPeriods, TooManyRows) as error:
                errors = [str(error)]
        context |= {"title": "Utilization", "errors": errors, "parameters": data.urlencode()}
        return TemplateResponse(
            request, "admin/accounting/utilization.html", context, status=400 if errors else 200
        )


def _form_context(filterset: UsageFilterSet) -> dict[str, Any]:
    form = filterset.labelled_form()
    more = [field for field in form if field.name not in {*_MAIN_FILTERS, "by", "format"}]
    return {
        "form": form,
        "main_fields": [form[name] for name in _MAIN_FILTERS],
        "more_fields": more,
        "more_open": any(field.data and field.data != UsageQuery.basis for field in more),
    }


def _report_context(report: UsageReport) -> dict[str, Any]:
    return {
        "report": report,
        "caption": render.caption(report),
        "chart": chart.usage_chart(report),
        "max_bars": chart.MAX_BARS,
        "tables": [
            shown(table(report), limit=MAX_PAGE_SIZE) for table in (render.totals_table, render.usage_table)
        ],
    }
