"""Allocations and their balances."""

from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.visibility import Visibility
from accounting.api.base import only
from accounting.api.rules.base import RuleSerializer, RuleViewSet
from accounting.billing.allocations import outlook
from accounting.billing.allocations.balances import balances
from accounting.billing.models import Allocation
from scheduler.filters import check_year
from scheduler.web.api import HasModelPermission


class AllocationSerializer(RuleSerializer):
    class Meta:
        model = Allocation
        fields = [
            *("id", "group", "every_group", "cost_centre", "amount", "unit", "first_date", "last_date"),
            *("every", "cluster", "queue", "reason", "thresholds", "email"),
        ]

    def validate(self, attrs: Any) -> Any:
        return {"unit": Allocation.Unit.MONEY} | attrs if attrs.get("cost_centre") else attrs


class AllocationViewSet(RuleViewSet):
    """Awards, free tiers and prepayments. `balances/` has what is left of them."""

    queryset = Allocation.objects.select_related("cluster", "cost_centre")
    serializer_class = AllocationSerializer


class BalanceQuerySerializer(serializers.Serializer[Any]):
    group = serializers.CharField(required=False)
    on = serializers.DateField(required=False, validators=[check_year], help_text="By default, today.")


class BalanceSerializer(serializers.Serializer[Any]):
    allocation = serializers.IntegerField()
    unit = serializers.ChoiceField(Allocation.Unit.choices)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {
            **{
                n: serializers.CharField(allow_null=True)
                for n in ("group", "cost_centre", "cluster", "queue")
            },
            **{n: serializers.DateField(allow_null=n != "from") for n in ("from", "to", "runs_out_date")},
            **{n: serializers.CharField() for n in outlook.FIGURES},
        }


class BalancesSerializer(serializers.Serializer[Any]):
    rows = BalanceSerializer(many=True)


class BalancesView(generics.GenericAPIView[Allocation]):
    """The report of `balance`: a row for each holder and span that has begun."""

    queryset = Allocation.objects.all()
    permission_classes = [HasModelPermission]

    @extend_schema(parameters=[BalanceQuerySerializer], responses=BalancesSerializer)
    def get(self, request: Request) -> Response:
        query = BalanceQuerySerializer(data=request.query_params.dict())
        only(request.query_params, query.fields)
        query.is_valid(raise_exception=True)
        on, visibility = query.validated_data.get("on", timezone.localdate()), Visibility.of(request.user)
        groups = visibility.groups
        if group := query.validated_data.get("group"):
            groups = frozenset([group] if visibility.allows(group) else [])
        return Response(outlook.as_data(outlook.balances_table(balances(on=on, groups=groups), on=on)))
