"""Rates, weights, waivers, manual entries and locked months."""

from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from accounting.api.base import blaming
from accounting.api.rules.base import RuleSerializer, RuleViewSet
from accounting.billing import money
from accounting.billing.closing.months import parse_month
from accounting.billing.models import Closing, ManualEntry, MonthLock, Rate, Waiver
from accounting.usage.models import Run, Weight
from accounting.usage.resources import Resource
from accounting.usage.runs.queries import run_named
from scheduler.filters import ClusterFilter, StrictFilterSet
from scheduler.models import Cluster

_NO_RESOURCE = {
    "invalid_choice": f"This is not one of {', '.join(Resource.values)}. Storage has `storage-rates/`."
}


class RateSerializer(RuleSerializer):
    currency = serializers.SerializerMethodField()

    class Meta:
        model = Rate
        description = "Prices, past and future. An empty part of a rate's scope means any."
        fields = [
            *("id", "resource", "price", "currency", "first_date", "last_date"),
            *("cluster", "queue", "qos", "gpu_type", "rate_class"),
        ]
        extra_kwargs = {
            "price": {"help_text": "Per hour or service unit, in `currency`."},
            "resource": {"error_messages": _NO_RESOURCE},
        }

    def get_currency(self, rate: Rate) -> str:
        return self._currency

    def validate(self, attrs: Any) -> Any:
        if self.initial_data.get("currency", self._currency) != self._currency:
            raise serializers.ValidationError({"currency": f"The site bills in {self._currency}."})
        return attrs


class RateFilterSet(StrictFilterSet):
    cluster = ClusterFilter()
    resource = filters.ChoiceFilter(choices=Resource.choices, error_messages=_NO_RESOURCE)


class RateViewSet(RuleViewSet):
    queryset = Rate.objects.select_related("cluster")
    filterset_class = RateFilterSet


class WeightSerializer(RuleSerializer):
    gpu_types = serializers.DictField(child=serializers.CharField(), required=False)

    class Meta:
        model = Weight
        description = "The formulas for service units. An empty part of the scope means any."


class WaiverSerializer(RuleSerializer):
    run = serializers.PrimaryKeyRelatedField[Run](
        queryset=Run.objects.all(),
        # Django would take 1.5 for the run 1.
        pk_field=serializers.IntegerField(),
        required=False,
        help_text="Its id in `runs/`. Or give `job_id`.",
    )
    job_id = serializers.CharField(required=False, allow_null=True)
    cluster = serializers.SlugRelatedField[Cluster](
        "name", queryset=Cluster.objects.all(), required=False, allow_null=True
    )

    class Meta:
        model = Waiver
        description = "Runs that are free. `job_id` and `cluster` are null while a run is withdrawn."
        fields = ["id", "run", "job_id", "cluster", "reason"]

    def validate(self, attrs: Any) -> Any:
        job_id, cluster = attrs.pop("job_id", None), attrs.pop("cluster", None)
        if job_id and "run" not in attrs:
            with blaming("job_id", ValueError):
                attrs["run"] = run_named(job_id, cluster=cluster)
        return attrs

    def to_representation(self, instance: Waiver) -> dict[str, Any]:
        run = instance.stored_run
        named = {"job_id": run and run.job_id, "cluster": run and run.cluster.name}
        return {"id": instance.pk, "run": instance.run_id, **named, "reason": instance.reason}


class WaiverViewSet(RuleViewSet):
    queryset = Waiver.objects.prefetch_related("run__cluster")


class ManualEntrySerializer(RuleSerializer):
    class Meta:
        model = ManualEntry
        description = "Charges and credits that no run gives rise to."

    def to_representation(self, instance: ManualEntry) -> dict[str, Any]:
        amount = money.from_minor(money.to_minor(instance.amount, self._currency), self._currency)
        return super().to_representation(instance) | {"amount": str(amount)}


@extend_schema_field(str)
class _ClosedMonth(serializers.SlugRelatedField[Closing]):
    def to_internal_value(self, data: object) -> Closing:
        try:
            return super().to_internal_value(str(parse_month(str(data)).first_date))
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from error

    def to_representation(self, obj: object) -> str:
        return str(obj)


class MonthLockSerializer(RuleSerializer):
    closing = _ClosedMonth(
        "month", queryset=Closing.objects.all(), help_text="A closed month, such as 2026-03."
    )

    class Meta:
        model = MonthLock


class MonthLockViewSet(RuleViewSet):
    queryset = MonthLock.objects.select_related("closing").defer("closing__rules")
