"""Statements and lines in the API. Their values are those of the JSON export; the fields describe them."""

from typing import Any

from rest_framework import serializers

from accounting.billing.api.base import Exact, Plain
from accounting.billing.closing import Draft
from accounting.billing.exports import data
from accounting.billing.models import Statement, StatementLine
from accounting.billing.tracing import TracedRun


class LineSerializer(serializers.Serializer[StatementLine]):
    id = serializers.IntegerField(allow_null=True, help_text="Null until it is issued.")
    position = serializers.IntegerField(allow_null=True)
    kind = serializers.CharField(help_text="`usage`, `adjustment` or `manual`.")
    usage_period = serializers.CharField()
    group = serializers.CharField(allow_blank=True)
    cluster = serializers.CharField(allow_null=True)
    resource = serializers.CharField(allow_null=True)
    description = serializers.CharField()
    first_date = serializers.DateField(allow_null=True)
    last_date = serializers.DateField(allow_null=True)
    share = Plain(allow_null=True, help_text="The cost centre's, in percent.")
    quantity = Plain(allow_null=True, help_text="Its share of the charged hours.")
    price = Plain(allow_null=True)
    amount = Exact()

    def to_representation(self, instance: StatementLine) -> dict[str, Any]:
        return data.line_data(instance)


class AdjustmentSerializer(LineSerializer):
    statement = serializers.IntegerField(help_text="The id of the statement that it is on.")

    def to_representation(self, instance: StatementLine) -> dict[str, Any]:
        return data.line_data(instance) | {"statement": instance.statement_id}


class StatementSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(allow_null=True, help_text="Counts from 1 without gaps. Null in a preview.")
    number = serializers.CharField()
    period = serializers.CharField()
    issued_at = serializers.DateTimeField()
    cost_centre = serializers.CharField()
    currency = serializers.CharField()
    total = Exact()
    lines = LineSerializer(many=True)

    def get_fields(self) -> dict[str, Any]:
        names = (name for name in (*Statement.RECIPIENT, *Statement.ISSUER) if name != "code")
        return super().get_fields() | {name: serializers.CharField(allow_blank=True) for name in names}

    def to_representation(self, instance: Statement | Draft) -> dict[str, Any]:
        return data.statement_data(
            instance if isinstance(instance, Draft) else Draft(instance, list(instance.lines.all()))
        )


class TracedRunSerializer(serializers.Serializer[TracedRun]):
    run = serializers.IntegerField(help_text="Its id in `runs/`.")
    job_id = serializers.CharField()
    user = serializers.CharField(allow_blank=True)
    outcome = serializers.CharField()
    started_at = serializers.DateTimeField(allow_null=True)
    ended_at = serializers.DateTimeField(allow_null=True)
    cores = serializers.IntegerField()
    gpus = serializers.IntegerField()
    quantity = Plain()
    price = Plain(allow_null=True)
    amount = Exact(help_text="The runs' amounts add up to the line's.")
    import_id = serializers.IntegerField()
    file = serializers.CharField()
    line = serializers.IntegerField()


class ProofSerializer(serializers.Serializer[dict[str, int]]):
    """The site's core-seconds: usage = billed + waived + unpriced + unassigned."""

    usage = serializers.IntegerField()
    billed = serializers.IntegerField()
    waived = serializers.IntegerField()
    unpriced = serializers.IntegerField()
    unassigned = serializers.IntegerField()
