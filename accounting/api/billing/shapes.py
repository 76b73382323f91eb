"""Statements and lines in the API. Their values are those of the JSON export; the fields describe them."""

from typing import Any

from rest_framework import serializers

from accounting.api.base import Exact, Plain
from accounting.billing.charges import SOURCES
from accounting.billing.closing.corrected import Bills
from accounting.billing.closing.issuing import Draft
from accounting.billing.closing.reviewed import Standing
from accounting.billing.exports import data
from accounting.billing.models import Cause, Delivery, Statement, StatementLine
from accounting.billing.posting import Posted
from accounting.billing.reviews.data import standing_data
from accounting.billing.tracing import TracedFigure, TracedRun


class LineSerializer(serializers.Serializer[StatementLine]):
    id = serializers.IntegerField(allow_null=True, help_text="Null until it is issued.")
    position = serializers.IntegerField(allow_null=True)
    kind = serializers.CharField(help_text=f"One of {', '.join(StatementLine.Kind.values)}.")
    usage_period = serializers.CharField()
    group = serializers.CharField(allow_blank=True)
    cluster = serializers.CharField(allow_null=True)
    resource = serializers.CharField(allow_null=True)
    description = serializers.CharField()
    first_date = serializers.DateField(allow_null=True)
    last_date = serializers.DateField(allow_null=True)
    share = Plain(allow_null=True, help_text="The cost centre's, in percent.")
    quantity = Plain(allow_null=True, help_text="Its share of the charged hours, or of what `unit` names.")
    price = Plain(allow_null=True)
    amount = Exact()
    filesystem = serializers.CharField(required=False)
    unit = serializers.CharField(
        required=False, help_text="Of storage or a fee, such as `TB-month` or `year`."
    )
    allocation = serializers.IntegerField(required=False, help_text="Of a credit, or its adjustment.")
    prepaid = serializers.BooleanField(required=False, help_text="It pays into a prepayment, or out of one.")
    part = serializers.CharField(required=False, help_text="What has its own funding, such as `project p7`.")
    cause = serializers.CharField(required=False, help_text=f"Of an adjustment: {', '.join(Cause.values)}.")
    reason = serializers.CharField(required=False, allow_null=True)
    corrects = serializers.CharField(required=False, allow_null=True, help_text="That statement's number.")
    old_price = serializers.CharField(required=False, allow_null=True)

    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {
            "source": serializers.CharField(help_text=f"One of {', '.join(SOURCES)}.")
        }

    def to_representation(self, instance: StatementLine) -> dict[str, object]:
        return data.line_data(instance)


class ChargeSerializer(LineSerializer):
    cost_centre = serializers.CharField()


class AdjustmentSerializer(LineSerializer):
    statement = serializers.IntegerField(help_text="The id of the statement that it is on.")

    def to_representation(self, instance: StatementLine) -> dict[str, object]:
        return data.line_data(instance) | {"statement": instance.statement_id}


class StatementSerializer(serializers.Serializer[Statement | Draft]):
    id = serializers.IntegerField(allow_null=True, help_text="Counts from 1 without gaps. Null in a preview.")
    number = serializers.CharField()
    period = serializers.CharField()
    issued_at = serializers.DateTimeField()
    cost_centre = serializers.CharField()
    currency = serializers.CharField()
    total = Exact()
    lines = LineSerializer(many=True)
    correction = serializers.IntegerField(required=False, help_text="If it was issued between two closings.")
    corrects = serializers.ListField(child=serializers.CharField(), required=False)
    balances = serializers.ListField(
        child=serializers.DictField(), required=False, help_text="Each allocation's, if it has any."
    )
    refunded_to = serializers.ListField(
        child=serializers.DictField(),
        required=False,
        help_text="The refunds that go to earlier ledger codes.",
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        names = (name for name in (*Statement.RECIPIENT, *Statement.ISSUER) if name != "code")
        return super().get_fields() | {name: serializers.CharField(allow_blank=True) for name in names}

    def to_representation(self, instance: Statement | Draft) -> dict[str, object]:
        return data.statement_data(
            instance if isinstance(instance, Draft) else Draft(instance, list(instance.lines.all()))
        )


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    class Meta:
        model = Delivery
        fields = ["recipient", "status", "attempts", "attempted_at", "error"]


class ChangeSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="statement_id")
    number = serializers.CharField()
    is_correction = serializers.BooleanField(
        help_text="If not, the change is settled on that later statement."
    )
    amount = Exact(help_text="Its part for this statement.")


class _IssuedListSerializer(serializers.ListSerializer[Any]):
    def to_representation(self, data: Any) -> list[Any]:
        # Read once for the whole page.
        self.known = Bills(data), Posted()
        return super().to_representation(data)


class IssuedSerializer(StatementSerializer):
    applies_to = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="The statements whose `corrected_by` has it."
    )
    corrected_by = ChangeSerializer(
        many=True, required=False, help_text="The later statements that change it."
    )
    now_due = serializers.CharField(
        required=False, help_text="If there are any: its total, with its corrections."
    )
    posted = serializers.BooleanField(allow_null=True, help_text="Null until a site that has upgraded says.")
    batch = serializers.IntegerField(allow_null=True, help_text="The journal's batch that has it.")
    delivery_status = serializers.CharField(allow_null=True, help_text="Of its latest e-mail, if it has one.")
    deliveries = DeliverySerializer(many=True, help_text="The latest first.")

    class Meta:
        list_serializer_class = _IssuedListSerializer

    def to_representation(self, instance: Any) -> dict[str, object]:
        sent: Any = DeliverySerializer(instance.deliveries.all(), many=True).data
        status = sent[0]["status"] if sent else None
        bills, posted = getattr(self.parent, "known", None) or (Bills([instance]), Posted())
        found, firsts = (
            super().to_representation(instance),
            (each.first for each in bills.touched_by(instance)),
        )
        if earlier := [each.number for each in firsts if each.statement_id != instance.pk]:
            found["applies_to"] = earlier
        if bill := bills.corrected(instance):
            found |= {
                "corrected_by": ChangeSerializer(bill.changes, many=True).data,
                "now_due": str(bill.due),
            }
        found |= {"posted": posted.includes(instance), "batch": posted.batch_of(instance)}
        return found | {"delivery_status": status, "deliveries": sent}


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


class TracedFigureSerializer(serializers.Serializer[TracedFigure]):
    date = serializers.DateField(help_text="The day that is billed.")
    owner = serializers.CharField(help_text="The name or number that its report gives.")
    user = serializers.CharField(allow_blank=True)
    mountpoint = serializers.CharField(allow_blank=True)
    part = serializers.CharField(allow_blank=True)
    bytes = serializers.IntegerField(help_text="The use or the quota, whichever the rate bills.")
    free_bytes = serializers.IntegerField(help_text="What was free of all the group's figures that day.")
    quantity = Plain()
    amount = Exact(help_text="The figures' amounts add up to the line's.")
    observed_at = serializers.DateTimeField()
    import_id = serializers.IntegerField()
    file = serializers.CharField(allow_blank=True)
    line = serializers.IntegerField()


class ProofSerializer(serializers.Serializer[dict[str, int]]):
    """The site's core-seconds: usage = billed + covered + waived + unpriced + unassigned."""

    usage = serializers.IntegerField()
    billed = serializers.IntegerField()
    covered = serializers.IntegerField(required=False, help_text="It has no payer, and nothing is due.")
    waived = serializers.IntegerField()
    unpriced = serializers.IntegerField()
    unassigned = serializers.IntegerField()
    charged_minor = serializers.IntegerField(required=False, help_text="In a month with allocations.")
    credited_minor = serializers.IntegerField(required=False, help_text="The part that those cover.")
    storage_held = serializers.IntegerField(required=False, help_text="Byte-days: the sum of the next four.")
    storage_billed = serializers.IntegerField(required=False)
    storage_free = serializers.IntegerField(required=False, help_text="Nothing is due for it.")
    storage_unpriced = serializers.IntegerField(required=False)
    storage_unassigned = serializers.IntegerField(required=False)


class DisputeSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(help_text="Its id in `requests/`.")
    group = serializers.CharField()
    reason = serializers.CharField()
    line = ChargeSerializer()


class StandingSerializer(serializers.Serializer[Standing]):
    last_date = serializers.DateField()
    is_open = serializers.BooleanField(help_text="The last day has not passed.")
    drafts = serializers.IntegerField(help_text="How many groups have one.")
    disputes = DisputeSerializer(many=True, help_text="The open ones.")
    not_told = serializers.ListField(
        child=serializers.DictField(), help_text="Each `group` that may know of no review, and the `cause`."
    )
    changed = serializers.ListField(
        child=serializers.DictField(),
        help_text="Each `group` whose lines have changed, with its total as `sent` and `now`.",
    )

    def to_representation(self, instance: Standing) -> dict[str, object]:
        return standing_data(instance)
