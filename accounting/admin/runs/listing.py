"""The list of runs, and the fields of a run's page."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.views.main import ORDER_VAR, ChangeList
from django.db.models import OrderBy, QuerySet
from django.http import HttpRequest, QueryDict
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from accounting.access.visibility import Visibility, manages
from accounting.admin.base import ConfinedAdmin, followed
from accounting.admin.runs.actions import RunActionsAdmin
from accounting.admin.runs.story import story
from accounting.admin.tables import local_time
from accounting.usage.filters import RunFilterSet, without_blanks
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.organization import FullNames
from accounting.usage.models import Run
from accounting.usage.reports.columns import CORE_SECONDS, MEASURES, OWNER_DIMENSIONS, RUN_DIMENSIONS
from accounting.usage.reports.single_runs import measures_of
from accounting.usage.runs import queries
from scheduler.web.admin import BigTableAdmin


class SelectionFilter(admin.ListFilter):
    """Text boxes for the API's filters, where a list of choices would be too long."""

    title = "period and owner"
    template = "admin/accounting/run/selection_filter.html"
    always_shown = ["period", "from", "to", "group", "user", "queue", "node", "running_from", "running_to"]
    # The list has filters of its own for cluster and outcome.
    boxes = list(
        dict.fromkeys([*always_shown, *(n for n in RUN_DIMENSIONS if n not in ("cluster", "outcome"))])
    )

    def __init__(self, request: HttpRequest, params: dict[str, Any], *args: Any) -> None:
        super().__init__(request, params, *args)
        data = QueryDict(mutable=True)
        for name in self.boxes:
            data.setlist(name, params.pop(name, []))
        self.filterset = RunFilterSet(without_blanks(data), Run.objects.none())

    def has_output(self) -> bool:
        return True

    def expected_parameters(self) -> list[str | None]:
        return [*self.boxes]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Run]) -> QuerySet[Run]:
        for name in self.filterset.data.getlist("group"):
            followed(request, name)
        return self.filterset.filter_queryset(queryset) if self.filterset.is_valid() else queryset.none()

    def choices(self, changelist: ChangeList) -> Iterator[Any]:
        self.filterset.labelled_form()
        shown = [name for name in self.boxes if name in self.always_shown or name in self.filterset.data]
        yield {
            "fields": [(self.filterset.form[name], self.filterset.errors.get(name)) for name in shown],
            "kept": [item for item in changelist.params.items() if item[0] not in self.boxes],
        }


class _RunList(ChangeList):
    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Run]) -> list[Any]:
        """Order by one column. A first click puts the largest first or, for efficiency, the lowest."""
        for index, direction in self.get_ordering_field_columns().items() if ORDER_VAR in self.params else ():
            if index < len(self.list_display) and self.list_display[index] in RunAdmin.sortable_by:
                order = getattr(RunAdmin, str(self.list_display[index])).admin_order_field
                flipped = OrderBy(order.expression, not order.descending, nulls_last=order.nulls_last)
                return [order if direction == "asc" else flipped, "-pk"]
        return list(RunAdmin.ordering)

    def get_results(self, request: HttpRequest) -> None:
        if ORDER_VAR in self.params:
            queries.check_sortable(self.queryset)
        super().get_results(request)


def _owner_field(name: str) -> Any:
    return admin.display(description=OWNER_DIMENSIONS[name])(lambda _, run: getattr(run.owner, name) or "-")


@admin.register(Run)
class RunAdmin(ConfinedAdmin, RunActionsAdmin, BigTableAdmin):
    change_list_template = "admin/accounting/run/change_list.html"
    list_display = [
        "job",
        "user_and_group",
        "where",
        "outcome",
        "until",
        "size",
        "core_hours",
        "wait",
        "efficiency",
    ]
    sortable_by = ("size", "core_hours", "wait", "efficiency")
    list_filter = [SelectionFilter, "cluster", "outcome"]
    ordering = ["-counted_until", "-pk"]
    search_fields = ["job_id"]
    search_help_text = "A job id, or the exact name of a user or group."
    fieldsets = [
        (None, {"fields": ["job_id", "name", "cluster", "outcome", "state"]}),
        ("Owner", {"fields": ["group", *OWNER_DIMENSIONS]}),
        ("Time", {"fields": ["submitted_at", "eligible_at", "started_at", "ended_at", "counted_until"]}),
        ("Usage", {"fields": ["elapsed", "cores", "core_seconds", "gpus", "nodes", "memory", "billing"]}),
        ("Efficiency", {"fields": ["time_limit", "cpu_seconds", "peak_memory"]}),
        ("Origin", {"fields": ["imported_by", "line", "native_record", "earlier_versions"]}),
    ]

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        context |= story(request, context["original"]) | {"may_ask": manages(request.user)}
        return super().render_change_form(request, context, *args, **kwargs)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        try:
            return super().changelist_view(request, {"may_ask": manages(request.user)})
        except queries.TooManyToSort as error:
            self.message_user(request, str(error), messages.ERROR)
            unsorted = request.GET.copy()
            del unsorted[ORDER_VAR]
            return redirect(f"{request.path}?{unsorted.urlencode()}")

    def confine(self, visibility: Visibility, rows: QuerySet[Run]) -> QuerySet[Run]:
        return visibility.runs(rows)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        if run := super().get_object(request, object_id, from_field):
            run.visibility = Visibility.of(request.user)
        return run

    def get_fieldsets(self, request: HttpRequest, obj: Run | None = None) -> Any:
        fieldsets: Any = super().get_fieldsets(request, obj)
        if not Visibility.of(request.user).is_limited:
            return fieldsets
        # These link to pages that are closed to a group leader.
        instead = {"cluster": ["cluster_name"], "imported_by": [], "line": [], "native_record": []}
        return [
            (title, part | {"fields": [new for name in part["fields"] for new in instead.get(name, [name])]})
            for title, part in fieldsets
        ]

    @admin.display(description="cluster")
    def cluster_name(self, run: Run) -> str:
        return run.cluster.name

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Run], search_term: str
    ) -> tuple[QuerySet[Run], bool]:
        text = search_term.strip()
        return queries.search_runs(queryset, text=text) if text else queryset, False

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> Any:
        return _RunList

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        ids = changelist.result_list.values_list("pk", flat=True)
        if ORDER_VAR not in changelist.params and changelist.multi_page and not changelist.show_all:
            first = (changelist.page_num - 1) * self.list_per_page
            ids = queries.latest_ids(changelist.queryset, first + self.list_per_page)[first:]
        runs: list[Any] = queries.runs_with_ids(ids)
        grouping, zone = Grouping.load(), timezone.get_default_timezone()
        names = FullNames(
            {name for run in runs for name in (run.owner.user, grouping.group_of_run(run, zone=zone))}
        )
        measured = measures_of([run.pk for run in runs], ["cpu_efficiency_percent", "wait_mean_seconds"])
        for run in runs:
            vars(run).update(measured[run.pk], grouping=grouping, names=names)
        changelist.result_list = runs
        return changelist

    def group(self, run: Run) -> str:
        grouping = getattr(run, "grouping", None) or Grouping.load()
        return grouping.group_of_run(run, zone=timezone.get_default_timezone())

    @admin.display(description="counted until")
    def until(self, run: Run) -> str | None:
        return local_time(run.counted_until)

    def job(self, run: Run) -> str:
        return run.job_id

    @admin.display(description="user and group")
    def user_and_group(self, run: Any) -> str:
        user = run.names.beside("user", run.owner.user or "-")
        group = run.names.beside("group", self.group(run))
        return format_html('{}<br><span class="quiet">{}</span>', user, group)

    @admin.display(description="cluster and queue")
    def where(self, run: Run) -> str:
        return format_html('{}<br><span class="quiet">{}</span>', run.cluster, run.owner.queue)

    @admin.display(description="cores", ordering=queries.SORTS["size"][1])
    def size(self, run: Run) -> str:
        return f"{run.cores:,}"

    @admin.display(description="wait (min)", ordering=queries.SORTS["wait"][1])
    def wait(self, run: Any) -> str:
        return MEASURES["wait_mean_seconds"].show(run.wait_mean_seconds)

    @admin.display(description="CPU used (%)", ordering=queries.SORTS["efficiency"][1])
    def efficiency(self, run: Any) -> str:
        return MEASURES["cpu_efficiency_percent"].show(run.cpu_efficiency_percent)

    @admin.display(description=CORE_SECONDS.heading, ordering=queries.SORTS["usage"][1])
    def core_hours(self, run: Run) -> str:
        return CORE_SECONDS.show(run.core_seconds)

    def native_record(self, run: Run) -> str:
        address = reverse(f"admin:scheduler_{run.mirror.lower()}_change", args=[run.pk])
        return format_html('<a href="{}">The scheduler’s record of job {}</a>', address, run.job_id)

    def earlier_versions(self, run: Run) -> str:
        visibility = vars(run)["visibility"]
        versions = visibility.runs(run.versions.select_related("owner").order_by("-pk"))
        context = {"versions": versions, "confined": visibility.is_limited}
        # The admin would turn each line break into <br>.
        return mark_safe(render_to_string("admin/accounting/run/versions.html", context).replace("\n", ""))


for _name in OWNER_DIMENSIONS:
    setattr(RunAdmin, _name, _owner_field(_name))
