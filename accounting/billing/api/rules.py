from typing import Any

from django.conf import settings
from django.db.models import Prefetch
from django_filters import rest_framework as filters
from rest_framework import serializers

from accounting.billing.api.base import Plain
from accounting.billing.models import CostCentre, Funding, Rate, Resource, Statement
from scheduler.web.api import ClusterFilter, ListViewSet, StrictFilterSet


class RateSerializer(serializers.ModelSerializer[Rate]):
    cluster = serializers.StringRelatedField[Any](allow_null=True)
    price = Plain(help_text="Per hour, in `currency`.")
    currency = serializers.SerializerMethodField()

    class Meta:
        model = Rate
        fields = [
            *("id", "resource", "price", "currency", "first_date", "last_date"),
            *("cluster", "queue", "qos", "gpu_type", "rate_class"),
        ]

    def get_currency(self, rate: Rate) -> str:
        return str(settings.CURRENCY)


class RateFilterSet(StrictFilterSet):
    cluster = ClusterFilter()
    resource = filters.ChoiceFilter(choices=Resource.choices)


class RateViewSet(ListViewSet):
    """Prices, past and future. An empty part of a rate's scope means any."""

    queryset = Rate.objects.select_related("cluster")
    serializer_class = RateSerializer
    filterset_class = RateFilterSet


class FundingSerializer(serializers.ModelSerializer[Funding]):
    cluster = serializers.StringRelatedField[Any](allow_null=True)
    share = Plain(help_text="In percent, until the group's next shares, which may be another cost centre's.")

    class Meta:
        model = Funding
        fields = ["group", "cluster", "share", "first_date"]


class CostCentreSerializer(serializers.ModelSerializer[CostCentre]):
    funding = FundingSerializer(many=True, read_only=True)

    class Meta:
        model = CostCentre
        fields = ["id", *Statement.RECIPIENT, "last_date", "funding"]


class CostCentreFilterSet(StrictFilterSet):
    code = filters.CharFilter()
    group = filters.CharFilter("funding__group", distinct=True, help_text="A group that it has ever funded.")


class CostCentreViewSet(ListViewSet):
    """Cost centres, each with its dated shares of groups."""

    queryset = CostCentre.objects.prefetch_related(
        Prefetch("funding", Funding.objects.select_related("cluster"))
    )
    serializer_class = CostCentreSerializer
    filterset_class = CostCentreFilterSet
