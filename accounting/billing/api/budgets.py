from typing import Any

from django.utils import timezone
from django_filters import rest_framework as filters
from rest_framework import serializers

from accounting.access.visibility import Visibility
from accounting.billing.api.base import Exact
from accounting.billing.budgets import Status, statuses
from accounting.billing.models import Budget
from scheduler.web.api import ListViewSet, StrictFilterSet


class BudgetSerializer(serializers.Serializer[Status]):
    id = serializers.IntegerField(source="budget.pk")
    group = serializers.CharField(source="budget.group", allow_blank=True)
    cost_centre = serializers.CharField(source="budget.cost_centre.code", allow_null=True)
    first_date = serializers.DateField(source="budget.first_date")
    last_date = serializers.DateField(source="budget.last_date")
    unit = serializers.CharField(help_text="The currency, or `core-hours`.")
    limit = Exact()
    spent = Exact()
    left = Exact()
    percent = Exact()
    runs_out_date = serializers.DateField(
        allow_null=True, help_text="At its average pace so far. Null if it will last, or is used up."
    )
    at_risk = serializers.BooleanField(help_text="It is used up, or will be before its end.")


class BudgetFilterSet(StrictFilterSet):
    group = filters.CharFilter()
    cost_centre = filters.CharFilter("cost_centre__code", help_text="Its code.")


class BudgetViewSet(ListViewSet):
    """Budgets, with what is spent and left of each."""

    queryset = Budget.objects.select_related("cost_centre")
    serializer_class = BudgetSerializer
    filterset_class = BudgetFilterSet

    def get_queryset(self) -> Any:
        return Visibility.of(self.request.user).by_group(super().get_queryset())

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return statuses(super().paginate_queryset(queryset) or (), now=timezone.now())

    def get_object(self) -> Status:
        return statuses([super().get_object()], now=timezone.now())[0]
