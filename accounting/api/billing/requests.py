"""The requests of leaders, and Finance's decisions."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from django.db.models import BigIntegerField
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.visibility import ACT_FOR_GROUP, Visibility, manages
from accounting.api.base import (
    DRY_RUN,
    IDEMPOTENCY_KEY,
    checked,
    effect_data,
    is_dry_run,
    is_set,
    once,
    only,
    requires,
)
from accounting.api.rules.base import Conflict, NamingSerializer, refusing
from accounting.billing.models import GroupRequest, StorageAllocation
from accounting.billing.models.requests import LONGEST_TEXT
from accounting.billing.models.reviews import restored
from accounting.billing.requests import allocations, asking, deciding
from accounting.billing.requests.kinds import ASKINGS, OFFERED
from accounting.billing.reviews.data import drafted_line
from accounting.common.locks import one_writer
from accounting.usage.filter_fields import GroupFilter
from scheduler.filters import StrictFilterSet
from scheduler.web.api import ListViewSet

_DECIDED = ("asked_by", "asked_at", "status", "decided_by", "decided_at", "granted", "answer")
_Asks, _Decides = requires(ACT_FOR_GROUP), requires(deciding.DECIDE)


class ShareSerializer(serializers.Serializer[Any]):
    cost_centre = serializers.CharField(help_text="Its code.")
    share = serializers.CharField(required=False, help_text="A percentage. A single payer needs none.")


def _shares() -> serializers.ListField:
    return serializers.ListField(child=ShareSerializer(), required=False)


def _runs() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=BigIntegerField.MAX_BIGINT), required=False
    )


class GroupRequestSerializer(NamingSerializer):
    kind = serializers.ChoiceField(GroupRequest.Kind.choices, help_text="A dispute is made at its draft.")
    description = serializers.SerializerMethodField()
    line = serializers.SerializerMethodField(help_text="A dispute's line, as the draft had it.")
    shares, runs = _shares(), _runs()

    class Meta:
        model = GroupRequest
        fields = ["id", "group", "kind", "description", "reason", *asking.DETAILS, *_DECIDED]
        read_only_fields = _DECIDED
        # Another group's allocation gets the same answer as one that doesn't exist.
        extra_kwargs = {"allocation": {"error_messages": {"does_not_exist": allocations.NOT_THEIRS}}}

    def get_description(self, row: GroupRequest) -> str:
        return ASKINGS[row.kind].describe(row)

    def get_line(self, row: GroupRequest) -> dict[str, Any] | None:
        return drafted_line(restored(row.line)) if row.line else None

    def validate_kind(self, kind: str) -> str:
        if ASKINGS.get(kind) not in OFFERED:
            raise serializers.ValidationError("A dispute is made at the draft that is out for review.")
        return kind


class ApprovalSerializer(NamingSerializer):
    """Whatever is to differ from what was asked. `fee` and `per` sell the space of a request for storage."""

    shares, runs = _shares(), _runs()
    amount = serializers.DecimalField(15, 3, required=False)
    answer = serializers.CharField(max_length=LONGEST_TEXT, required=False, allow_blank=True)
    force = serializers.BooleanField(required=False, help_text="Approve even what looks like a mistake.")

    class Meta:
        model = StorageAllocation
        fields = [
            "amount",
            "size",
            "first_date",
            "last_date",
            "fee",
            "per",
            "shares",
            "runs",
            "answer",
            "force",
        ]
        extra_kwargs = {"size": {"required": False}, "first_date": {"required": False}}


class RefusalSerializer(serializers.Serializer[Any]):
    answer = serializers.CharField(max_length=LONGEST_TEXT, help_text="The reason, for the group's leaders.")


class RequestFilterSet(StrictFilterSet):
    group = GroupFilter()
    kind = filters.ChoiceFilter(choices=GroupRequest.Kind.choices)
    status = filters.ChoiceFilter(choices=GroupRequest.Status.choices)


@contextmanager
def answering(*, dry_run: bool = False) -> Iterator[None]:
    """Answer what an operation on a request refuses with a 400 or a 409."""
    try:
        with refusing(dry_run=dry_run):
            yield
    except deciding.NotOpen as error:
        raise Conflict(str(error)) from error


class RequestViewSet(ListViewSet):
    """What leaders have asked of Finance. `status=open` is the queue."""

    queryset = GroupRequest.objects.select_related("cluster", "allocation")
    serializer_class, filterset_class = GroupRequestSerializer, RequestFilterSet
    lookup_value_converter = "int"
    http_method_names = ["get", "head", "options", "post"]

    def get_queryset(self) -> Any:
        return Visibility.of(self.request.user).by_group(super().get_queryset())

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action in ("list", "retrieve") else queryset

    @extend_schema(parameters=[IDEMPOTENCY_KEY])
    def create(self, request: Request) -> Response:
        """Asks for a group that the caller leads."""
        if not manages(request.user):
            raise exceptions.PermissionDenied
        only(request.query_params)
        given = checked(GroupRequestSerializer, request)
        only(request.data, given)

        def ask() -> object:
            row = GroupRequest(**given)
            return self.get_serializer(asking.ask(row, user=request.user)).data

        with answering(), one_writer("requests"):
            return Response(once(request, ask), status.HTTP_201_CREATED)

    @extend_schema(request=None, responses=GroupRequestSerializer)
    @action(detail=True, methods=["post"], permission_classes=[_Asks])
    def withdraw(self, request: Request, pk: int) -> Response:
        """Takes an open request back. Any other is a 409."""
        only(request.query_params)
        with answering():
            return Response(self.get_serializer(asking.withdraw(self.get_object(), user=request.user)).data)

    @extend_schema(
        parameters=[DRY_RUN, IDEMPOTENCY_KEY], request=ApprovalSerializer, responses=GroupRequestSerializer
    )
    @action(detail=True, methods=["post"], permission_classes=[_Decides])
    def approve(self, request: Request, pk: int) -> Response:
        """Applies an open request. Any other is a 409. The answer also has `warnings` and `effect`."""
        row, dry_run = self.get_object(), is_dry_run(request, ["force"])
        terms = dict(checked(ApprovalSerializer, request))
        answer, force = terms.pop("answer", ""), terms.pop("force", False) or is_set(request, "force")

        def approve() -> object:
            outcome = deciding.approve(
                row, who=request.user, terms=terms, answer=answer, dry_run=dry_run, force=force
            )
            return {
                **self.get_serializer(row).data,
                "warnings": outcome.warnings,
                "effect": effect_data(outcome.effect),
                **({"open_effect": effect_data(outcome.result.open_effect)} if dry_run else {}),
            }

        with answering(dry_run=dry_run), nullcontext() if dry_run else deciding.lock_for(row):
            return Response(approve() if dry_run else once(request, approve))

    @extend_schema(request=RefusalSerializer, responses=GroupRequestSerializer)
    @action(detail=True, methods=["post"], permission_classes=[_Decides])
    def decline(self, request: Request, pk: int) -> Response:
        """Declines an open request. Any other is a 409."""
        only(request.query_params)
        row, answer = self.get_object(), checked(RefusalSerializer, request)["answer"]
        with answering():
            return Response(self.get_serializer(deciding.decline(row, who=request.user, answer=answer)).data)
