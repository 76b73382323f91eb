"""The backfill report, plans and snapshots."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpResponse
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.api.base import refuse, requires
from accounting.backfill import render
from accounting.backfill.filters import BackfillFilterSet
from accounting.backfill.models import Plan, Snapshot, seen_at
from accounting.backfill.render import download
from accounting.backfill.report import BackfillReport, bounded_report
from accounting.common.tables import Column
from scheduler.filters import ClusterFilter, StrictFilterSet, check_year, form_errors
from scheduler.web.api import IntegerFilter, ListViewSet, StrictFilterBackend
from scheduler.web.mirrors import naming_host

CanViewPlans = requires("accounting.view_plan")


def _rows(name: str, columns: Sequence[Column], **more: Any) -> Any:
    def field(column: Column) -> Any:
        number = serializers.FloatField if column.key.endswith("_percent") else serializers.IntegerField
        return (number if column.numeric else serializers.CharField)(allow_null=True)

    return inline_serializer(name, {column.key: field(column) for column in columns} | more, many=True)


_PARTITIONS, _GROUPS, _OVERSTATED = render.summary_tables(BackfillReport([], [], [], []))
_REPORT = inline_serializer(
    "BackfillReport",
    {
        "time_zone": serializers.CharField(),
        "rows": _rows(
            "BackfillJob",
            render.JOB_COLUMNS,
            user=serializers.CharField(),
            planned_at=serializers.DateTimeField(),
            plan=serializers.IntegerField(),
            run=serializers.IntegerField(allow_null=True),
        ),
        "partitions": _rows("BackfillPartition", _PARTITIONS.columns),
        "groups": _rows("BackfillGroup", _GROUPS.columns),
        "overstated": _rows("OverstatedLimits", _OVERSTATED.columns),
    },
)


class BackfillView(generics.GenericAPIView[Plan]):
    """How well backfill's plans held, as `hpcreport backfillreport` gives it."""

    queryset = Plan.objects.all()
    permission_classes = [CanViewPlans]
    filter_backends = [StrictFilterBackend]
    filterset_class = BackfillFilterSet

    @extend_schema(
        filters=True,
        responses={
            (200, "application/json"): _REPORT,
            (200, "text/csv"): OpenApiTypes.BINARY,
            (200, "text/plain"): OpenApiTypes.BINARY,
        },
    )
    def get(self, request: Request) -> HttpResponse:
        filterset = BackfillFilterSet(request.query_params, self.get_queryset())
        refuse(form_errors(filterset))
        report, format = bounded_report(filterset.query()), filterset.form.cleaned_data["format"]
        return Response(render.as_data(report)) if format in ("", "json") else download(report, format=format)


class PlanSerializer(serializers.ModelSerializer[Plan]):
    cluster = serializers.StringRelatedField[Any]()

    class Meta:
        model = Plan
        fields = "__all__"


class PlanFilterSet(StrictFilterSet):
    cluster = ClusterFilter()
    job = IntegerFilter("job_number", help_text="A job number.")
    at = filters.IsoDateTimeFilter(
        method=lambda plans, _, moment: plans.filter(seen_at(moment)),
        validators=[check_year],
        help_text="Only what was seen at this time, such as a snapshot's `observed_at`.",
    )
    planned_node = filters.CharFilter(
        method=lambda plans, _, node: naming_host(plans.filter(running=False), field="nodes", host=node),
        help_text="Only plans that set this node aside.",
    )


class PlanViewSet(ListViewSet):
    """What the snapshots said of each waiting or running job, for as long as it stayed the same."""

    queryset = Plan.objects.prefetch_related("cluster")
    permission_classes: Any = [CanViewPlans]
    serializer_class = PlanSerializer
    filterset_class = PlanFilterSet


class SnapshotSerializer(serializers.ModelSerializer[Snapshot]):
    cluster = serializers.StringRelatedField[Any]()

    class Meta:
        model = Snapshot
        fields = ["id", "cluster", "observed_at"]


class SnapshotFilterSet(StrictFilterSet):
    cluster = ClusterFilter()
    observed_from = filters.IsoDateTimeFilter("observed_at", "gte", validators=[check_year])
    observed_before = filters.IsoDateTimeFilter("observed_at", "lt", validators=[check_year])


class SnapshotViewSet(ListViewSet):
    """The moments at which a queue was seen."""

    queryset = Snapshot.objects.prefetch_related("cluster")
    permission_classes: Any = [CanViewPlans]
    serializer_class = SnapshotSerializer
    filterset_class = SnapshotFilterSet
