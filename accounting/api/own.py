"""A user's own usage and runs."""

from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.access.tokens import site_address
from accounting.api.base import only
from accounting.api.runs import RunSerializer, SortedRunViewSet
from accounting.billing.allocations import outlook
from accounting.common.files import attachment
from accounting.people import own, own_balance
from accounting.usage.models import Run
from accounting.usage.reports.render import as_data


class _IsOpen(permissions.IsAuthenticated):
    def has_permission(self, request: Request, view: APIView) -> bool:
        if not super().has_permission(request, view):
            return False
        if not own.open_clusters().exists():
            raise exceptions.NotFound("No cluster lets users see their own runs.")
        return True


class _OwnView(APIView):
    permission_classes = [_IsOpen]
    is_own = True


class OwnBalanceQuerySerializer(serializers.Serializer[Any]):
    runs = serializers.IntegerField(min_value=0, max_value=50, default=5, help_text="How many to list.")


class OwnBalanceView(_OwnView):
    """Your groups' `balances`, `limits` and `stops`, your `storage`, and your costliest recent `runs`."""

    @extend_schema(parameters=[OwnBalanceQuerySerializer], responses=dict)
    def get(self, request: Request) -> Response:
        query = OwnBalanceQuerySerializer(data=request.query_params.dict())
        only(request.query_params, query.fields)
        query.is_valid(raise_exception=True)
        return Response(own_balance.report(request.user, now=timezone.now(), **query.validated_data))


class ScriptView(_OwnView):
    """The program `hpcbalance`, with this site's address in it."""

    @extend_schema(responses={(200, "application/octet-stream"): str})
    def get(self, request: Request) -> HttpResponse:
        only(request.query_params)
        text = own_balance.script(site=site_address(request))
        return attachment(text, name="hpcbalance", content_type="application/octet-stream")


class OwnUsageView(_OwnView):
    """Your last twelve `months` by cluster, the same by `groups`, their `balances`, and your `storage`."""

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
    is_own = True
    serializer_class = OwnRunSerializer

    def get_queryset(self) -> Any:
        return own.own_runs(self.request.user) if self.request.user.is_authenticated else Run.objects.none()

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        hints = own.hints_for(runs := super().paginate_queryset(queryset))
        for run in runs:
            run.hints = hints[run.pk]
        return runs
