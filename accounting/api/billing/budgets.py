"""Budgets in the API."""

from typing import Any

from django.utils import timezone
from rest_framework import serializers

from accounting.api.base import Exact
from accounting.api.rules.base import RuleSerializer, RuleViewSet
from accounting.billing.budgets import Status, statuses
from accounting.billing.currency import site_currency
from accounting.billing.models import Budget

_FIGURES = ("limit", "spent", "left", "percent")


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
        fields = [
            *("id", "group", "cost_centre", "first_date", "last_date", "unit", *_FIGURES),
            *("runs_out_date", "at_risk", "is_complete", "thresholds", "email"),
        ]

    def validate_unit(self, unit: str) -> str:
        shown = {str(label): value for value, label in Budget.Unit.choices}
        return (shown | {site_currency(): Budget.Unit.MONEY, "units": Budget.Unit.UNITS}).get(unit, unit)

    def to_representation(self, instance: Status | Budget) -> dict[str, Any]:
        status = instance if isinstance(instance, Status) else statuses([instance], now=timezone.now())[0]
        own = ("unit", "runs_out_date", "at_risk", "is_complete", *_FIGURES)
        row = {name: getattr(status if name in own else status.budget, name) for name in self.Meta.fields}
        return super().to_representation(row) | {name: f"{row[name]:f}" for name in _FIGURES}


class BudgetViewSet(RuleViewSet):
    """Budgets, with what is spent and left of each."""

    queryset = Budget.objects.select_related("cost_centre")
    serializer_class = BudgetSerializer

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return statuses(super().paginate_queryset(queryset) or (), now=timezone.now())
