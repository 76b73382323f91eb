"""The health check and the metrics."""

from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from rest_framework.request import Request
from rest_framework.views import APIView

from accounting.imports.models import Import
from accounting.operating import monitoring
from scheduler.web.api import HasModelPermission


@require_safe
@never_cache
def health(request: HttpRequest) -> JsonResponse:
    """Tell only whether the site's parts answer, since this needs no login."""
    failing = monitoring.failing_parts()
    return JsonResponse({"failing": failing}, status=503 if failing else 200)


class MetricsView(APIView):
    permission_classes = [HasModelPermission]
    queryset = Import.objects.none()

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(responses={(200, "text/plain"): str}, description="Gauges in Prometheus's text format.")
    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(monitoring.metrics(now=timezone.now()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
