"""The groups' drafts as they were sent for review, with their traces."""

from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import exceptions, serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.visibility import ACT_FOR_GROUP, Visibility
from accounting.api.base import (
    IDEMPOTENCY_KEY,
    ComputedPagination,
    Exact,
    PagingViewSet,
    PeriodFilter,
    checked,
    once,
    only,
    requires,
)
from accounting.api.billing import shapes
from accounting.api.billing.requests import GroupRequestSerializer, answering
from accounting.billing import tracing
from accounting.billing.closing import reviewed
from accounting.billing.models import GroupDraft, StatementLine
from accounting.billing.models.requests import LONGEST_TEXT
from accounting.billing.requests import asking, disputes
from accounting.billing.reviews import data, drafts
from accounting.common.locks import one_writer
from accounting.usage.groups.renames import Renames
from scheduler.filters import StrictFilterSet


class DraftSerializer(serializers.ModelSerializer[GroupDraft]):
    period = serializers.DateField(source="notice.month", format="%Y-%m")
    sent_at = serializers.DateTimeField(source="review.sent_at")
    last_date = serializers.DateField(source="notice.last_date")
    is_open = serializers.SerializerMethodField(help_text="Its lines can be disputed.")
    total = Exact()
    lines = serializers.SerializerMethodField()

    class Meta:
        model = GroupDraft
        fields = [
            *("id", "period", "group", "sent_at", "last_date"),
            *("is_open", "is_replaced", "currency", "total", "lines"),
        ]

    def get_is_open(self, draft: GroupDraft) -> bool:
        return draft.is_open(timezone.now())

    @extend_schema_field(shapes.ChargeSerializer(many=True))
    def get_lines(self, draft: GroupDraft) -> list[dict[str, object]]:
        return list(map(data.drafted_line, draft.rows))


class DisputingSerializer(serializers.Serializer[None]):
    reason = serializers.CharField(max_length=LONGEST_TEXT)


class DraftFilterSet(StrictFilterSet):
    period = PeriodFilter("review__month")
    group = filters.CharFilter(method="of_group")
    is_replaced = filters.BooleanFilter()

    def of_group(self, rows: QuerySet[GroupDraft], name: str, group: str) -> QuerySet[GroupDraft]:
        return rows.filter(group=Renames(Visibility.of(self.request.user).groups).today(group))


class GroupDraftViewSet(PagingViewSet):
    """The drafts that were sent for review, as they were sent. A group leader gets those of their groups."""

    queryset = reviewed.drafts()
    serializer_class = DraftSerializer
    filterset_class: Any = DraftFilterSet
    lookup_value_converter = "int"

    def get_queryset(self) -> QuerySet[GroupDraft]:
        return Visibility.of(self.request.user).by_group(super().get_queryset())

    @extend_schema(responses=shapes.TracedRunSerializer(many=True))
    @action(
        detail=True,
        url_path="lines/<int:position>/runs",
        filterset_class=None,
        serializer_class=shapes.TracedRunSerializer,
        pagination_class=ComputedPagination,
    )
    def runs(self, request: Request, pk: int, position: int) -> Response:
        """The runs behind a line, as they stood when the draft was sent."""
        return self._page(tracing.runs_seen(self._line(position), Visibility.of(request.user)))

    @extend_schema(responses=shapes.TracedFigureSerializer(many=True))
    @action(
        detail=True,
        url_path="lines/<int:position>/figures",
        filterset_class=None,
        serializer_class=shapes.TracedFigureSerializer,
        pagination_class=ComputedPagination,
    )
    def figures(self, request: Request, pk: int, position: int) -> Response:
        """The daily figures behind a line of storage, as they stood when the draft was sent."""
        return self._page(tracing.figures_seen(self._line(position), Visibility.of(request.user)))

    @extend_schema(
        parameters=[IDEMPOTENCY_KEY], request=DisputingSerializer, responses={201: GroupRequestSerializer}
    )
    @action(
        detail=True,
        methods=["post"],
        url_path="lines/<int:position>/dispute",
        filterset_class=None,
        permission_classes=[requires(ACT_FOR_GROUP)],
    )
    def dispute(self, request: Request, pk: int, position: int) -> Response:
        """Disputes a line of a group that the caller leads. The answer is a row of `requests/`."""
        only(request.query_params)
        self._line(position)

        def ask() -> object:
            row = disputes.of_line(self.get_object(), position, **checked(DisputingSerializer, request))
            return GroupRequestSerializer(asking.ask(row, user=request.user)).data

        with answering(), one_writer("requests"):
            return Response(once(request, ask), status.HTTP_201_CREATED)

    def _line(self, position: int) -> StatementLine:
        if not (line := drafts.traceable(self.get_object(), position)):
            raise exceptions.NotFound("The draft has no such line.")
        return line
