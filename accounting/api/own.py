"""A user's own usage and runs."""

from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.api.base import only
from accounting.api.runs import RunSerializer, SortedRunViewSet
from accounting.billing.allocations import outlook
from accounting.people import own
from accounting.usage.models import Run
from accounting.usage.reports.render import as_data


class _IsOpen(permissions.IsAuthenticated):
    def has_permission(self, request: Request, view: APIView) -> bool:
        if not super().has_permission(request, view):
            return False
        if not own.open_clusters().exists():
            raise exceptions.NotFound("No cluster lets users see their own runs.")
        return True


class OwnUsageView(APIView):
    """Your last twelve `months` by cluster, the same by `groups`, their `balances`, and your `storage`."""

    permission_classes = [_IsOpen]

    @extend_schema(responses=dict)
    def get(self, request: Request) -> Response:
        only(request.query_params)
        found = own.OwnUsage.of(request.user, now=timezone.now())
        balances = outlook.balances_table(found.balances)
        return Response(
            {
                "user": request.user.get_username(),
                "months": as_data(found.monthly)["rows"],
                "groups": as_data(found.whole)["rows"],
                "balances": outlook.as_data(balances)["rows"],
                "storage": found.storage,
            }
        )


class OwnRunSerializer(RunSerializer):
    hints = serializers.ListField(
        child=serializers.CharField(), help_text="What it asked for and left unused."
    )


class OwnRunViewSet(SortedRunViewSet):
    """Your runs."""

    permission_classes: Any = [_IsOpen]
    serializer_class = OwnRunSerializer

    def get_queryset(self) -> Any:
        return own.own_runs(self.request.user) if self.request.user.is_authenticated else Run.objects.none()

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        hints = own.hints_for(runs := super().paginate_queryset(queryset))
        for run in runs:
            run.hints = hints[run.pk]
        return runs
