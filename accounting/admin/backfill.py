"""The backfill report, a job's plans, and the list of snapshots with the picture of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.forms.utils import ErrorDict
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from rangefilter.filters import DateRangeFilter

from accounting.admin.base import PagesAdmin, address, route
from accounting.admin.tables import Shown, shown
from accounting.backfill import charts, render
from accounting.backfill.filters import BackfillFilterSet
from accounting.backfill.jobs import first_plan_of, job_of
from accounting.backfill.models import Plan, Snapshot, neighbours, snapshot_at
from accounting.backfill.picture import HORIZONS, Shape, View, draw
from accounting.backfill.render import download
from accounting.backfill.report import MOST_ON_A_PAGE, backfill_report, bounded_report
from accounting.common.periods import DAY, Interval
from accounting.common.tables import Column, Table, printable
from accounting.usage.filters import without_blanks
from scheduler.filters import MAX_PAGE_SIZE, check_year, error_texts
from scheduler.models import SlurmJob
from scheduler.web.admin import BigTableAdmin

_PAGE_SIZE, _MOST_LISTED = 100, 200


class BackfillAdmin(PagesAdmin, BigTableAdmin):
    """The base of the backfill pages, which one permission opens."""

    template_folder = "backfill"
    has_djangos_pages = False

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("accounting.view_plan")

    def refusal(self, request: HttpRequest, name: str, errors: ErrorDict, **context: object) -> HttpResponse:
        return self.page(request, name, status=400, errors=error_texts(errors), **context)


@admin.register(Plan)
class PlanAdmin(BackfillAdmin):
    @route("", "changelist")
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
            return self.refusal(request, "report", filterset.errors, **context)
        if "format" in data:
            return download(bounded_report(filterset.query()), format=filterset.form.cleaned_data["format"])
        report = backfill_report(query=replace(filterset.query(), most_jobs=MOST_ON_A_PAGE))
        if report.is_cut:
            note = f"The plans are those of each cluster's last {MOST_ON_A_PAGE:,} jobs. A download has all."
            self.message_user(request, note, messages.WARNING)
        jobs = render.jobs_table(report)
        page = Paginator(report.rows, _PAGE_SIZE).get_page(number)
        tables = [_shown(table, table.rows[:MAX_PAGE_SIZE]) for table in render.summary_tables(report)]
        context |= {"summaries": tables, "jobs": _shown(jobs, list(page)), "page": page}
        return self.page(request, "report", charts=charts.report_charts(report), **context)

    @route("<int:pk>/", "change")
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

    @route("of-record/<int:pk>/", "of_record")
    def record_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        record = get_object_or_404(SlurmJob, pk=pk)
        if plan := first_plan_of(record):
            return redirect("admin:accounting_plan_change", plan.pk)
        return self.page(request, "job", title=f"Job {record.printed_id} on {record.cluster}")


def _add_defaults(data: QueryDict) -> Snapshot | None:
    """Default to the days of the week up to the latest snapshot, and return that snapshot."""
    snapshots = Snapshot.objects.select_related("cluster")
    if "cluster" in data:
        snapshots = snapshots.filter(cluster__name=data["cluster"])
    latest = snapshots.first()
    if latest and not data.keys() & {"period", "from", "to"}:
        last = timezone.localdate(latest.observed_at)
        data["from"], data["to"] = str(last - 6 * DAY), str(last)
    data.setdefault("interval", Interval.DAY)
    return latest


def _shown(table: Table, rows: Sequence[Mapping[str, Any]]) -> Shown:
    def brief(key: str, value: Any) -> object:
        if value and key in ("start", "planned_start"):
            return f"{datetime.fromisoformat(value):%Y-%m-%d %H:%M:%S}"
        return Truncator(value).chars(60) if isinstance(value, str) else value

    short = replace(table, rows=[{key: brief(key, value) for key, value in row.items()} for row in rows])
    links = {"job_id": lambda row: address("plan", row["plan"])}
    return shown(short, links=links) | {"of": len(table.rows)}


class _ViewForm(forms.Form):
    at = forms.DateTimeField(
        label=f"Go to time ({settings.TIME_ZONE})",
        validators=[check_year],
        required=False,
        widget=forms.TextInput({"type": "datetime-local", "step": "1"}),
    )
    partition = forms.CharField(required=False, widget=forms.TextInput({"list": "partitions"}))
    horizon = forms.TypedChoiceField(
        choices=[("", "to fit"), *HORIZONS.items()], coerce=int, empty_value=None, required=False
    )
    first_node = forms.CharField(required=False)
    last_node = forms.CharField(required=False)


@admin.register(Snapshot)
class SnapshotAdmin(BackfillAdmin):
    list_display = ["observed_at", "cluster"]
    list_filter = ["cluster", ("observed_at", DateRangeFilter)]
    ordering = ["-observed_at", "-pk"]

    @route("", "changelist")
    def list_view(self, request: HttpRequest) -> HttpResponse:
        return self.changelist_view(request)

    @route("<int:pk>/", "change")
    def picture_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        snapshot = get_object_or_404(Snapshot.objects.select_related("cluster"), pk=pk)
        data = without_blanks(request.GET)
        form = _ViewForm(data.copy())
        data.pop("at", None)
        data.pop("_changelist_filters", None)
        context: dict[str, Any] = {
            "title": f"The plan of {snapshot.cluster} at {timezone.localtime(snapshot.observed_at):%F %T %Z}",
            "form": form,
            "parameters": data,
            "neighbours": neighbours(snapshot),
        }
        if not form.is_valid():
            return self.refusal(request, "picture", form.errors, **context)
        if moment := form.cleaned_data.pop("at"):
            found = snapshot_at(cluster_id=snapshot.cluster_id, moment=moment) or snapshot
            return redirect(f"{address('snapshot', found.pk)}?{data.urlencode()}")
        picture = draw(snapshot=snapshot, view=View(**form.cleaned_data))
        return self.page(
            request,
            "picture",
            picture=picture,
            horizon=HORIZONS[picture.horizon],
            marks=_marks(picture.shapes),
            listed=picture.shapes[:_MOST_LISTED],
            **context,
        )


def _marks(shapes: list[Shape]) -> str:
    """Draw the jobs as SVG. A template takes many seconds for thousands of them."""
    plans = reverse("admin:accounting_plan_changelist")
    parts = ((plans, each.plan.pk, _kind(each), _tooltip(each), _path(each), _label(each)) for each in shapes)
    return format_html_join("", '<a href="{}{}/" class="{}"><title>{}</title><path d="{}"/>{}</a>', parts)


def _kind(shape: Shape) -> str:
    kind = "running" if shape.plan.running else "planned"
    if shape.plan.end_at is None:
        kind += " open"
    return f"{kind} elsewhere" if shape.elsewhere else kind


def _tooltip(shape: Shape) -> str:
    plan, zone = shape.plan, timezone.get_default_timezone()
    start, end = (f"{at.astimezone(zone):%F %T}" if at else "unknown" for at in (plan.start_at, plan.end_at))
    facts = (plan.user, plan.default_group, plan.partition, plan.cores and f"{plan.cores} cores", plan.reason)
    lines = [
        f"Job {plan.printed_id}, {'running' if plan.running else 'planned'} on {plan.nodes:.200}",
        f"{start} to {end}",
        ", ".join(str(fact) for fact in facts if fact),
    ]
    return "\n".join(printable(line) for line in lines if line)


def _path(shape: Shape) -> str:
    def outline(x: float, y: float, width: float, height: float) -> str:
        gap = min(1.5, height / 10)
        return f"M{x:.1f} {y + gap:.2f}h{width:.1f}v{height - 2 * gap:.2f}h{-width:.1f}z"

    return "".join(outline(**vars(box)) for box in shape.boxes)


def _label(shape: Shape) -> str:
    if box := shape.label_box:
        x, y = f"{box.x + 4:.1f}", f"{box.y + box.height / 2:.1f}"
        return format_html('<text x="{}" y="{}">{}</text>', x, y, shape.plan.printed_id)
    return ""
