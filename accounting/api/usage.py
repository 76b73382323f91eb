"""The usage report and the annual report."""

from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.visibility import Visibility
from accounting.api.base import blaming, refuse
from accounting.billing.costing import priced_report
from accounting.common.files import FILE_TYPES, file_response
from accounting.common.tables import TooManyRows
from accounting.operating.busy import turn_of
from accounting.reporting.annual.figures import Question
from accounting.reporting.annual.readers import Reader
from accounting.usage.filters import UsageFilterSet
from accounting.usage.groups.organization import NAMED
from accounting.usage.models import DailyUsage
from accounting.usage.reports import columns
from accounting.usage.reports.query import TooManyPeriods
from accounting.usage.reports.render import FORMATS, as_data, download
from scheduler.filters import form_errors, parameter_errors
from scheduler.web.api import HasModelPermission, StrictFilterBackend


def _field(measure: columns.Measure) -> serializers.Field:
    options: dict[str, Any] = {"required": measure in columns.BASIC, "allow_null": measure.may_be_unknown}
    if measure.is_decimal:
        return serializers.CharField(**options)
    if measure.per > 1 or measure.places == 0:
        return serializers.IntegerField(**options)
    return serializers.FloatField(**options)


def _rows(name: str, extra: dict[str, Any]) -> Any:
    fields: dict[str, Any] = {
        columns.PERIOD.key: serializers.CharField(),
        **{key: _field(measure) for key, measure in columns.MEASURES.items()},
        columns.SHARE_OF.key: serializers.CharField(
            required=False,
            allow_null=True,
            help_text="In reports on queues: whose capacity divides the usage.",
        ),
    }
    return inline_serializer(name, fields | extra, many=True)


_NAMES = {name: serializers.CharField(required=False) for name in columns.DIMENSIONS}
FULL_NAMES = {f"{name}_name": serializers.CharField(required=False, allow_null=True) for name in NAMED}
_SIZES = (columns.AVAILABLE_CORES, columns.AVAILABLE_GPUS)
_REPORT = inline_serializer(
    "UsageReport",
    {
        "time_zone": serializers.CharField(),
        "from": serializers.DateField(allow_null=True),
        "to": serializers.DateField(allow_null=True),
        "rows": _rows("UsageRow", _NAMES | FULL_NAMES),
        "totals": _rows(
            "UsageTotal", {each.key: serializers.IntegerField(allow_null=True) for each in _SIZES}
        ),
        "hints": serializers.ListField(child=serializers.CharField()),
    },
)
FILES = {(200, FILE_TYPES[name].content_type.partition(";")[0]): OpenApiTypes.BINARY for name in FORMATS}


class UsageView(generics.GenericAPIView[DailyUsage]):
    """Usage and utilization by period, as `hpcreport usagereport` gives them."""

    queryset = DailyUsage.objects.all()
    permission_classes = [HasModelPermission]
    filter_backends = [StrictFilterBackend]
    filterset_class = UsageFilterSet

    @extend_schema(filters=True, responses=FILES | {(200, "application/json"): _REPORT})
    def get(self, request: Request) -> HttpResponse:
        filterset = UsageFilterSet(request.query_params, self.get_queryset())
        refuse(form_errors(filterset))
        format = filterset.form.cleaned_data["format"] or "json"
        query = Visibility.of(request.user).usage(filterset.query())
        with blaming("interval", TooManyPeriods), blaming("by", TooManyRows), turn_of(request.user):
            report = priced_report(query=query, now=timezone.now())
            return Response(as_data(report)) if format == "json" else download(report, format=format)


class AnnualReportView(generics.GenericAPIView[DailyUsage]):
    """The PDF of `annualreport`."""

    queryset = DailyUsage.objects.all()
    permission_classes = [HasModelPermission]

    @extend_schema(
        parameters=[OpenApiParameter("period", str, required=True), OpenApiParameter("org", str)],
        responses={(200, "application/pdf"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request) -> HttpResponse:
        question = Question(request.query_params, reader=Reader.of(request.user))
        refuse(parameter_errors(request.query_params, known=question.fields) | form_errors(question))
        return file_response(question.pdf(now=timezone.now()), stem=question.file_stem(), format="pdf")

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)
