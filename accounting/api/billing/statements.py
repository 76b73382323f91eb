"""Issued statements and their lines, with downloads and traces."""

from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.visibility import Visibility
from accounting.api.base import ComputedPagination, PagingViewSet, PeriodFilter, blaming, only, unfiltered
from accounting.api.billing import shapes
from accounting.billing import exports, tracing
from accounting.billing.models import Closing, Statement, StatementLine
from accounting.billing.rules.naming import lines_of, visible_lines
from accounting.common.files import attachment
from accounting.common.periods import Period
from accounting.common.tables import TooManyRows
from accounting.usage.groups.renames import Renames
from scheduler.filters import StrictFilterSet
from scheduler.web.api import IntegerFilter

_FILE = {(200, "*/*"): OpenApiTypes.BINARY}
_LINE = [OpenApiParameter("line", int, OpenApiParameter.PATH, description="The line's id.")]
# A paged list under one row, which takes no filters.
_sublist = partial(action, detail=True, filterset_class=None)
_figures = partial(
    _sublist, serializer_class=shapes.TracedFigureSerializer, pagination_class=ComputedPagination
)


class StatementFilterSet(StrictFilterSet):
    period = PeriodFilter("month")
    cost_centre = filters.CharFilter("code", help_text="Its code, as the statement has it.")
    after = IntegerFilter("id", "gt", min_value=0, help_text="The last id that you have seen.")


class FormatFilterSet(StrictFilterSet):
    format = filters.ChoiceFilter(
        choices=[(name, name) for name in exports.FORMATS], method=unfiltered, required=True
    )
    detail = filters.ChoiceFilter(
        choices=[("true", "true"), ("false", "false")],
        method=unfiltered,
        help_text="As `statements --detail`.",
    )


class PeriodFileFilterSet(FormatFilterSet, StatementFilterSet):
    period = PeriodFilter("month", required=True)


class StatementViewSet(PagingViewSet):
    """Issued statements, oldest first. They never change."""

    queryset = Statement.objects.all()
    serializer_class = shapes.IssuedSerializer
    filterset_class: Any = StatementFilterSet
    lookup_value_converter = "int"

    def get_queryset(self) -> QuerySet[Statement]:
        statements = super().get_queryset()
        return statements.prefetch_related("lines", "deliveries") if self.action == "list" else statements

    @extend_schema(responses=shapes.LineSerializer(many=True))
    @_sublist(serializer_class=shapes.LineSerializer)
    def lines(self, request: Request, pk: int) -> Response:
        """One statement's lines."""
        return self._page(self.get_object().lines.all())

    @extend_schema(parameters=_LINE, responses=shapes.TracedRunSerializer(many=True))
    @_sublist(
        url_path="lines/<int:line>/runs",
        serializer_class=shapes.TracedRunSerializer,
        pagination_class=ComputedPagination,
    )
    def runs(self, request: Request, pk: int, line: int) -> Response:
        """The runs behind a line, as they stood at its closing. For an adjustment, how they changed."""
        return self._page(tracing.traced_runs(self._line(line)))

    @extend_schema(parameters=_LINE, responses=shapes.TracedFigureSerializer(many=True))
    @_figures(url_path="lines/<int:line>/figures")
    def figures(self, request: Request, pk: int, line: int) -> Response:
        """The daily figures behind a line of storage, as they stood at its closing."""
        return self._page(tracing.figures_seen(self._line(line), Visibility.of(request.user)))

    @extend_schema(parameters=_LINE, responses=shapes.AdjustmentSerializer(many=True))
    @_sublist(url_path="lines/<int:line>/adjustments", serializer_class=shapes.AdjustmentSerializer)
    def adjustments(self, request: Request, pk: int, line: int) -> Response:
        """The lines of later statements that correct this one."""
        return self._page(tracing.related_lines(self._line(line)).filter(statement__gt=pk))

    @extend_schema(filters=True, responses=_FILE)
    @action(detail=True, filterset_class=FormatFilterSet)
    def download(self, request: Request, pk: int) -> HttpResponse:
        """One statement as a file."""
        only(request.query_params, FormatFilterSet.base_filters)
        statement = self.get_object()
        return self._file(self.get_queryset().filter(pk=pk), f"{statement.number}-{statement.code}")

    @extend_schema(filters=True, responses=_FILE, operation_id="statements_download_period")
    @action(detail=False, url_path="download", filterset_class=PeriodFileFilterSet)
    def download_period(self, request: Request) -> HttpResponse:
        """The statements of a period's closed months as one file."""
        only(request.query_params, PeriodFileFilterSet.base_filters)
        statements = self.filter_queryset(self.get_queryset())
        days = Period.parse(label := request.query_params["period"].strip())
        if not Closing.objects.filter(month__range=(days.first_date, days.last_date)).exists():
            raise exceptions.NotFound(f"{label} is not closed.")
        return self._file(statements, f"statements-{label}")

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A client may well ask for a download with `Accept: application/pdf`.
        return super().perform_content_negotiation(request, force or "download" in (self.action or ""))

    def _line(self, pk: int) -> StatementLine:
        return get_object_or_404(self.get_object().lines.all(), pk=pk)

    def _file(self, statements: QuerySet[Statement], name: str) -> HttpResponse:
        format = self.request.query_params["format"]
        if self.request.query_params.get("detail") == "true":
            with blaming("detail", ValueError):
                format = exports.detailed(format)
        with blaming("format", TooManyRows):
            file = exports.export(exports.drafts_to_download(statements), format=format, name=name)
        return attachment(file.content, name=file.file_name, content_type=file.content_type)


class LineFilterSet(StrictFilterSet):
    period = PeriodFilter("statement__month")
    group = filters.CharFilter(method="of_group", help_text="With its lines from before a rename.")

    def of_group(self, lines: QuerySet[StatementLine], name: str, group: str) -> QuerySet[StatementLine]:
        return lines.filter(lines_of([Renames().today(group)]))


class StatementLineViewSet(PagingViewSet):
    """The lines of all issued statements. A group leader gets those of their groups."""

    queryset = StatementLine.objects.select_related("statement")
    serializer_class = shapes.AdjustmentSerializer
    filterset_class: Any = LineFilterSet
    lookup_value_converter = "int"

    def get_queryset(self) -> QuerySet[StatementLine]:
        return visible_lines(super().get_queryset(), Visibility.of(self.request.user))

    @extend_schema(responses=shapes.TracedRunSerializer(many=True))
    @_sublist(serializer_class=shapes.TracedRunSerializer, pagination_class=ComputedPagination)
    def runs(self, request: Request, pk: int) -> Response:
        """The runs behind a line, as they stood at its closing. For an adjustment, how they changed."""
        return self._page(tracing.runs_seen(self.get_object(), Visibility.of(request.user)))

    @extend_schema(responses=shapes.TracedFigureSerializer(many=True))
    @_figures()
    def figures(self, request: Request, pk: int) -> Response:
        """The daily figures behind a line of storage, as they stood at its closing."""
        return self._page(tracing.figures_seen(self.get_object(), Visibility.of(request.user)))

    @extend_schema(responses=shapes.AdjustmentSerializer(many=True))
    @_sublist()
    def adjustments(self, request: Request, pk: int) -> Response:
        """The lines of later statements that correct this one."""
        line = self.get_object()
        later = tracing.related_lines(line).filter(statement__gt=line.statement_id)
        return self._page(visible_lines(later, Visibility.of(request.user)))
