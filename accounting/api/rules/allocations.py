"""Allocations with their balances, and budgets."""

from collections.abc import Mapping
from typing import Any, cast

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.visibility import Visibility
from accounting.api.base import Exact, only
from accounting.api.rules.base import RuleSerializer, RuleViewSet
from accounting.billing.allocations import outlook
from accounting.billing.allocations.balances import balances
from accounting.billing.budgets import Status, statuses
from accounting.billing.currency import site_currency
from accounting.billing.models import Allocation, Budget, CostCentre
from accounting.billing.models.storage import STORAGE
from accounting.billing.rules import budget_rights
from accounting.usage.groups.renames import Renames
from scheduler.filters import check_year
from scheduler.web.api import HasModelPermission

_FIGURES = ("limit", "spent", "left", "percent")


class AllocationSerializer(RuleSerializer):
    class Meta:
        model = Allocation
        description = "Awards, free tiers and prepayments. `balances/` has what is left of them."
        fields = [
            *("id", "group", "every_group", "cost_centre", "amount", "unit", "first_date", "last_date"),
            *("every", "cluster", "queue", "qos", "covers", "prepaid", "reason", "reference"),
            *("thresholds", "email", "priority", "matching", "excepting", "factors"),
        ]

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("unit") == STORAGE:
            raise serializers.ValidationError({"unit": ["Storage has `storage-allocations/`."]})
        return super().to_internal_value(data)

    def validate(self, attrs: Any) -> Any:
        return {"unit": Allocation.Unit.MONEY} | attrs if attrs.get("cost_centre") else attrs


class BalanceQuerySerializer(serializers.Serializer[Any]):
    group = serializers.CharField(required=False)
    on = serializers.DateField(required=False, validators=[check_year], help_text="By default, today.")


class BalanceSerializer(serializers.Serializer[Any]):
    allocation = serializers.IntegerField()
    reason = serializers.CharField(allow_null=True)
    prepaid = serializers.BooleanField()
    unit = serializers.ChoiceField(Allocation.Unit.choices)
    group = serializers.CharField(allow_null=True)
    cost_centre = serializers.CharField(allow_null=True)
    cluster = serializers.CharField(allow_null=True)
    queue = serializers.CharField(allow_null=True)
    qos = serializers.CharField(allow_null=True)
    is_complete = serializers.BooleanField(
        help_text="False if pictures of storage are missing, so that more storage-hours may be used."
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        days = {n: serializers.DateField(allow_null=n != "from") for n in ("from", "to", "runs_out_date")}
        return super().get_fields() | days | {name: serializers.CharField() for name in outlook.FIGURES}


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
        if group := Renames().today(query.validated_data.get("group", "")):
            groups = frozenset([group] if visibility.allows(group) else [])
        return Response(outlook.as_data(outlook.balances_table(balances(on=on, groups=groups))))


class BudgetSerializer(RuleSerializer):
    unit = serializers.CharField(required=False, help_text="The currency, `core-hours` or `service units`.")
    spent = Exact()
    left = Exact()
    percent = Exact()
    runs_out_date = serializers.DateField(
        read_only=True,
        allow_null=True,
        help_text="At its average pace so far. Null if it will last, or is used up.",
    )
    at_risk = serializers.BooleanField(read_only=True, help_text="It is used up, or will be before its end.")
    is_complete = serializers.BooleanField(
        read_only=True, help_text="False if some usage has no rate or no payer, so that more may be spent."
    )

    class Meta:
        model = Budget
        description = "Budgets, with what is spent and left of each."
        fields = [
            *("id", "group", "cost_centre", "first_date", "last_date", "unit", *_FIGURES),
            *("runs_out_date", "at_risk", "is_complete", "thresholds", "email", "is_limit"),
        ]

    def row_and_options(self) -> tuple[Any, dict[str, Any]]:
        user, centre = self.context["request"].user, cast(Any, self.fields["cost_centre"])
        if Visibility.of(user).is_limited:
            # The answer would otherwise tell which codes exist.
            centre.queryset = CostCentre.objects.none()
        budget, options = super().row_and_options()
        if why := budget_rights.refusal(user, "change", cast(Budget, budget)):
            raise exceptions.PermissionDenied(why)
        return budget, options

    def validate_unit(self, unit: str) -> str:
        shown = {str(label): value for value, label in Budget.Unit.choices}
        return (shown | {site_currency(): Budget.Unit.MONEY, "units": Budget.Unit.UNITS}).get(unit, unit)

    def to_representation(self, instance: Status | Budget) -> dict[str, Any]:
        status = instance if isinstance(instance, Status) else statuses([instance], now=timezone.now())[0]
        own = ("unit", "runs_out_date", "at_risk", "is_complete", *_FIGURES)
        row = {name: getattr(status if name in own else status.budget, name) for name in self.Meta.fields}
        return super().to_representation(row) | {name: f"{row[name]:f}" for name in _FIGURES}


class BudgetViewSet(RuleViewSet):
    queryset = Budget.objects.select_related("cost_centre")

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return statuses(super().paginate_queryset(queryset) or (), now=timezone.now())
