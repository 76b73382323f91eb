from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions, generics
from rest_framework.request import Request

from accounting.admin.reports.annual import download
from accounting.reporting.annual.figures import Question
from accounting.reporting.annual.readers import Reader
from accounting.usage.models import DailyUsage
from scheduler.web.api import HasModelPermission, form_errors, parameter_errors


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
        if errors := parameter_errors(request.query_params, known=question.fields) | form_errors(question):
            raise exceptions.ValidationError(errors)
        return download(question)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)
