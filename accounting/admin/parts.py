"""What the first page and the pages of groups and runs share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.admin.base import address
from accounting.admin.tables import shown
from accounting.billing import budgets
from accounting.billing.costing import heading, priced_report
from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.usage.models import Run
from accounting.usage.reports import chart, sums
from accounting.usage.reports.columns import CORE_SECONDS, MEASURES
from accounting.usage.reports.query import UsageQuery, UsageReport
from accounting.usage.run_queries import latest_ids, runs_with_ids

Shown = dict[str, Any]


def page(request: HttpRequest, template: str, /, **context: Any) -> TemplateResponse:
    return TemplateResponse(
        request, f"admin/pages/{template}.html", admin.site.each_context(request) | context
    )


def link(route: str, **parameters: Any) -> str:
    return f"{reverse(f'admin:{route}')}?{urlencode(parameters)}"


def days(span: Period) -> dict[str, date]:
    return {"from": span.first_date, "to": span.last_date}


def may_view(request: HttpRequest, model: type[Model]) -> bool:
    return admin.site.get_model_admin(model).has_view_permission(request)


def twelve_months(now: datetime) -> Period:
    """Up to this month or, if all usage is older than those twelve, up to the last month with any."""

    def ending(day: date) -> Period:
        end = Interval.MONTH.around(day).end_date
        return Period(end.replace(year=end.year - 1), end)

    span = ending(timezone.localdate(now))
    data = sums.months_with_usage(fields=["core_seconds", "runs"], clusters=None)
    return ending(data.last_date) if data and data.end_date <= span.first_date else span


def report(request: HttpRequest, span: Period, *, now: datetime, **options: Any) -> UsageReport:
    query = UsageQuery(first_date=span.first_date, end_date=span.end_date, **options)
    return priced_report(query=Visibility.of(request.user).usage(query), now=now)


def charts(report: UsageReport, measure: str) -> list[chart.Chart | None]:
    """One that leaves room for its table, and one for a phone."""
    looks = replace(chart.PAGE, width=620, labels=6), chart.PHONE
    return [chart.series_chart(report, measure, look=look) for look in looks]


def measures(keys: Iterable[str]) -> list[Column]:
    return [replace(measure, heading=heading(measure)) for measure in (MEASURES[key] for key in keys)]


def texts(**headings: str) -> list[Column]:
    return [Column(key, heading) for key, heading in headings.items()]


def moment(value: datetime | None) -> str | None:
    return None if value is None else f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S}"


def runs_table(request: HttpRequest, title: str, runs: QuerySet[Run], *, limit: int) -> Shown:
    """The latest of them that the user may see."""
    found = runs_with_ids(latest_ids(Visibility.of(request.user).runs(runs), limit))
    columns = texts(job_id="Job", cluster="Cluster", user="User", name="Name", outcome="Outcome")
    columns += [Column("until", "Counted until"), Column("cores", "Cores", 0), CORE_SECONDS]
    rows = [
        vars(run)
        | {"cluster": run.cluster, "user": run.owner.user, "outcome": run.get_outcome_display()}
        | {"until": moment(run.counted_until), "core_seconds": run.core_seconds}
        for run in found
    ]
    return shown(Table(title, columns, rows), [{"job_id": address("run", run.pk)} for run in found])


def budgets_table(title: str, statuses: Sequence[budgets.Status]) -> Shown:
    columns = [*texts(holder="For", until="Until", spent="Spent"), Column("percent", "Used %", 1)]
    rows = [
        {
            "holder": status.budget.group or f"Cost centre {status.budget.cost_centre}",
            "until": status.budget.last_date,
            "spent": f"{status.shown('spent')} of {status.limit:,} {status.unit}",
            "percent": status.percent,
            "outlook": status.outlook,
        }
        for status in statuses
    ]
    links = [{"holder": address("budget", status.budget.pk)} for status in statuses]
    return shown(Table(title, [*columns, Column("outlook", "Outlook")], rows), links)
