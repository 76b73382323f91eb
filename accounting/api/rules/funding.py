"""Cost centres and their shares of groups."""

from typing import Any

from django.db.models import Prefetch
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from accounting.api.rules.base import RuleSerializer, RuleViewSet
from accounting.billing.models import CostCentre, Funding, Statement
from accounting.usage.filter_fields import GroupFilter
from scheduler.filters import StrictFilterSet


class FundingSerializer(RuleSerializer):
    class Meta:
        model = Funding
        description = "Each cost centre's dated shares of groups."
        extra_kwargs = {"share": {"help_text": "In percent, until the group's next shares."}}


class CostCentreSerializer(RuleSerializer):
    funding = serializers.SerializerMethodField(help_text="Write these through `funding/`.")

    class Meta:
        model = CostCentre
        description = "Cost centres, each with its dated shares of groups."
        fields = ["id", *Statement.RECIPIENT, "last_date", "late_days", "funding"]

    @extend_schema_field(FundingSerializer(many=True))
    def get_funding(self, centre: CostCentre) -> Any:
        return FundingSerializer(centre.funding.all() if centre.pk else [], many=True).data

    def validate(self, attrs: Any) -> Any:
        stored = self.get_funding(self.instance or CostCentre())
        if self.initial_data.get("funding", stored) != stored:
            raise serializers.ValidationError({"funding": "Write shares through funding/."})
        return attrs


class CostCentreFilterSet(StrictFilterSet):
    code = filters.CharFilter()
    group = GroupFilter("funding__group", distinct=True, help_text="A group that it has ever funded.")


class CostCentreViewSet(RuleViewSet):
    queryset = CostCentre.objects.prefetch_related(
        Prefetch("funding", Funding.objects.select_related("cluster"))
    )
    filterset_class = CostCentreFilterSet
