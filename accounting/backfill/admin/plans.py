"""The report, and the page of one job."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils import timezone

from accounting.backfill import charts, render
from accounting.backfill.admin.base import BackfillAdmin
from accounting.backfill.download import download
from accounting.backfill.filters import BackfillFilterSet
from accounting.backfill.jobs import job_of
from accounting.backfill.models import Plan, Snapshot
from accounting.backfill.queries import first_plan_of
from accounting.backfill.report import backfill_report
from accounting.usage.filters import without_blanks
from accounting.usage.periods import DAY, Interval
from accounting.usage.tables import Column, Table
from scheduler.models import SlurmJob
from scheduler.web.api import MAX_PAGE_SIZE

_PAGE_SIZE = 100


@admin.register(Plan)
class PlanAdmin(BackfillAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.report_view, "changelist"),
            self.route("<int:pk>/", self.job_view, "change"),
            self.route("of-record/<int:pk>/", self.record_view, "of_record"),
        ]

    def report_view(self, request: HttpRequest) -> HttpResponse:
        data = without_blanks(request.GET)
        number = data.pop("page", ["1"])[-1]
        latest = _add_defaults(data)
        filterset = BackfillFilterSet(data, Plan.objects.none())
        # A period can't be combined with the days, which are filled in by default.
        hidden = {"format"} if "period" in data else {"format", "period"}
        context: dict[str, Any] = {
            "title": "Backfill report",
            "fields": [field for field in filterset.form if field.name not in hidden],
            "parameters": data.urlencode(),
            "latest": latest,
        }
        if filterset.errors:
            return self.page(request, "report", errors=filterset.errors, **context)
        report = backfill_report(query=filterset.query())
        if "format" in data:
            return download(report, format=filterset.form.cleaned_data["format"])
        jobs = render.jobs_table(report)
        page = Paginator(report.rows, _PAGE_SIZE).get_page(number)
        tables = [_shown(table, table.rows[:MAX_PAGE_SIZE]) for table in render.summary_tables(report)]
        context |= {"summaries": tables, "jobs": _shown(jobs, list(page)), "page": page}
        return self.page(request, "report", charts=charts.report_charts(report), **context)

    def job_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        plan = get_object_or_404(Plan, pk=pk)
        job = job_of(plan)
        return self.page(
            request,
            "job",
            title=f"Job {job.job_id if job.plans else plan.printed_id} on {job.cluster}",
            plan=plan,
            job=job,
            minutes_late=Column("", "", places=1, per=60).show(job.start_error),
            page=Paginator(job.plans, _PAGE_SIZE).get_page(request.GET.get("page")),
            chart=charts.job_chart(job),
            snapshot=Snapshot.objects.filter(cluster=job.cluster, observed_at__lte=plan.last_seen_at).first(),
        )

    def record_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        record = get_object_or_404(SlurmJob, pk=pk)
        if plan := first_plan_of(record):
            return redirect("admin:accounting_plan_change", plan.pk)
        return self.page(request, "job", title=f"Job {record.printed_id} on {record.cluster}")


def _add_defaults(data: QueryDict) -> Snapshot | None:
    """Day by day, for the week up to the latest snapshot, which it gives."""
    snapshots = Snapshot.objects.select_related("cluster")
    if "cluster" in data:
        snapshots = snapshots.filter(cluster__name=data["cluster"])
    latest = snapshots.first()
    if latest and not data.keys() & {"period", "from", "to"}:
        last = timezone.localdate(latest.observed_at)
        data["from"], data["to"] = str(last - 6 * DAY), str(last)
    data.setdefault("interval", Interval.DAY)
    return latest


def _shown(table: Table, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    def cell(column: Column, row: Mapping[str, Any]) -> dict[str, Any]:
        value = row[column.key]
        if value and column.key in ("start", "planned_start"):
            value = f"{datetime.fromisoformat(value):%Y-%m-%d %H:%M:%S}"
        plan = row["plan"] if column.key == "job_id" else None
        return {"text": column.show(value), "numeric": column.numeric, "plan": plan}

    cells = [[cell(column, row) for column in table.columns] for row in rows]
    return {"title": table.title, "columns": table.columns, "rows": cells, "count": len(table.rows)}
