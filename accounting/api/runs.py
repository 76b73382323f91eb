"""Runs: listing, downloading, waiving, and stating an end."""

from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django_filters import ChoiceFilter
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.access.visibility import Visibility
from accounting.api.base import (
    DRY_RUN,
    PAGING,
    ComputedPagination,
    blaming,
    checked,
    effect_data,
    is_dry_run,
    only,
    refuse,
    requires,
)
from accounting.billing.changes.waiving import TooManyRuns, Waiving
from accounting.common.tables import csv_pieces
from accounting.operating.stated_ends import PERMISSIONS, EndForm
from accounting.usage.filters import RunFilterSet
from accounting.usage.groups.grouping import Grouping
from accounting.usage.models import Run
from accounting.usage.reports.columns import OWNER_DIMENSIONS
from accounting.usage.runs import blocks, queries
from scheduler.filters import form_errors
from scheduler.limits import Refused
from scheduler.web.api import ListViewSet

_OWNER = (*OWNER_DIMENSIONS, "gpu_type")


class RunSerializer(serializers.ModelSerializer[Run]):
    cluster = serializers.CharField(source="cluster.name")
    group = serializers.SerializerMethodField(help_text="On the day that the run counts until.")
    core_seconds = serializers.IntegerField()
    gpu_seconds = serializers.IntegerField()

    class Meta:
        model = Run
        exclude = ["owner", "imported_by"]

    def get_fields(self) -> dict[str, Any]:
        owner = {name: serializers.CharField(source=f"owner.{name}", allow_blank=True) for name in _OWNER}
        return super().get_fields() | owner | {"import": serializers.IntegerField(source="imported_by_id")}

    def get_group(self, run: Run) -> str:
        return self.grouping.group_of_run(run, zone=timezone.get_default_timezone())

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping.load()


class WaiveSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField()


class WaivedSerializer(serializers.Serializer[Any]):
    runs = serializers.IntegerField(help_text="Without those that never started, or were waived before.")
    core_seconds = serializers.IntegerField()
    gpu_seconds = serializers.IntegerField()
    effect = serializers.ListField(child=serializers.DictField(), required=False, help_text="In a dry run.")


class SortedRunFilterSet(RunFilterSet):
    sort = ChoiceFilter(
        choices=[(name, name) for name in queries.SORTS],
        help_text=f"Sorts all the runs that match. It is refused for more than {queries.MOST_SORTED:,}.",
    )


class SortedRunViewSet(ListViewSet):
    queryset = Run.objects.all()
    filterset_class: Any = SortedRunFilterSet

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        if sort := self.request.query_params.get("sort"):
            return self._sorted_page(queryset, sort)
        paginator: Any = self.paginator
        cursor = paginator.decode_cursor(self.request)
        filters, starts = self.filterset_class(self.request.query_params, queryset), None
        if filters.form.is_valid() and any(span := filters.span()):
            queryset = blocks.within(queryset, starts := blocks.first_ids(span))
        if not (cursor and (cursor.reverse or cursor.offset)):
            after = min(max(int(cursor.position or 0), 0), 2**62) if cursor else 0
            ids = queries.next_ids(
                queryset, paginator.get_page_size(self.request) + 1, after=after, starts=starts
            )
            queryset = Run.objects.filter(pk__in=ids)
        return queries.runs_with_ids(
            row["pk"] for row in super().paginate_queryset(queryset.values("pk")) or ()
        )

    def _sorted_page(self, runs: QuerySet[Run], sort: str) -> list[Run]:
        with blaming("sort", queries.TooManyToSort):
            queries.check_sortable(runs)
        self.pagination_class = ComputedPagination
        paginator: Any = self.paginator
        cursor = paginator.decode_cursor(self.request)
        start = min(paginator.start_at(int(cursor.position or 0)), queries.MOST_SORTED) if cursor else 0
        # One id past the page shows whether there is a next.
        end = start + paginator.get_page_size(self.request) + 1
        ids = list(queries.sorted_runs(runs, sort).values_list("pk", flat=True)[:end])
        return queries.runs_with_ids(super().paginate_queryset(ids) or ())


class RunViewSet(SortedRunViewSet):
    """Runs: one for each allocation, in the same terms for every scheduler."""

    serializer_class = RunSerializer

    def get_queryset(self) -> Any:
        return Visibility.of(self.request.user).runs(super().get_queryset())

    @extend_schema(filters=True, responses={(200, "text/csv"): str})
    @action(detail=False, pagination_class=None, filterset_class=RunFilterSet)
    def download(self, request: Request) -> StreamingHttpResponse:
        """All the runs that the filters select, as CSV that is sent while it is made."""
        refuse({name: ["A download has no pages."] for name in PAGING if name in request.query_params})
        runs, serializer = self.filter_queryset(self.get_queryset()), RunSerializer()
        pages = (map(serializer.to_representation, page) for page in queries.in_pages(runs))
        return StreamingHttpResponse(
            csv_pieces(list(serializer.fields), pages),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": 'attachment; filename="runs.csv"'},
        )

    @extend_schema(filters=True, parameters=[DRY_RUN], request=WaiveSerializer, responses=WaivedSerializer)
    @action(
        detail=False,
        methods=["post"],
        pagination_class=None,
        filterset_class=RunFilterSet,
        permission_classes=[requires("accounting.add_waiver", "accounting.view_run")],
    )
    def waive(self, request: Request) -> Response:
        """Waive all the runs that the filters select."""
        dry_run, given = is_dry_run(request, RunFilterSet.base_filters), checked(WaiveSerializer, request)
        data = request.query_params.copy()
        data.pop("dry_run", None)
        filters = RunFilterSet(data, self.get_queryset())
        refuse(form_errors(filters) if data else {"job_id": ["Give at least one filter."]})
        with blaming("non_field_errors", TooManyRuns):
            waiving = Waiving.of(filters.qs)
        counts = {
            "runs": len(waiving.run_ids),
            "core_seconds": waiving.core_seconds,
            "gpu_seconds": waiving.gpu_seconds,
        }
        if dry_run:
            return Response(counts | {"effect": effect_data(waiving.effect())})
        waiving.carry_out(reason=given["reason"], user=request.user)
        return Response(counts)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force or self.action == "download")


class EndSerializer(serializers.Serializer[Any]):
    ended_at = serializers.CharField(help_text="An ISO time, in the site's zone unless it has an offset.")
    reason = serializers.CharField()


class RunEndView(APIView):
    permission_classes = [requires(*PERMISSIONS)]

    @extend_schema(request=EndSerializer, responses=RunSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """State when a PBS attempt ended, where its log doesn't. Withdraw the run's `import` to undo it."""
        only(request.query_params)
        run = get_object_or_404(Visibility.of(request.user).runs(Run.objects.all()), pk=pk)
        form = EndForm(checked(EndSerializer, request), run=run)
        refuse(form_errors(form))
        with blaming("non_field_errors", Refused):
            form.save(user=request.user)
        return Response(RunSerializer(Run.objects.get(pk=pk)).data)
