"""The charges of a month that is still open, and what-if."""

from django.utils import timezone
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions, generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.access.visibility import Visibility
from accounting.api.base import (
    ChangingPagination,
    Exact,
    SeesLines,
    SeesStatements,
    blaming,
    refuse,
    unfiltered,
)
from accounting.api.billing import shapes
from accounting.api.billing.policy_file import PolicyFileSerializer
from accounting.billing import money
from accounting.billing.closing.adjustments import as_row
from accounting.billing.closing.months import parse_month
from accounting.billing.exports.data import line_data
from accounting.billing.models import Closing, CostCentre
from accounting.billing.planning import recovering, whatif
from accounting.billing.policies import replaying
from accounting.billing.policies.tables import may_export
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.sheets.cells import BadFile
from accounting.usage.filter_fields import ParsedFilter
from accounting.usage.groups.renames import Renames
from scheduler.filters import StrictFilterSet, form_errors, parameter_errors
from scheduler.web.api import StrictFilterBackend


class ChargesSerializer(serializers.Serializer[None]):
    period = serializers.CharField()
    currency = serializers.CharField()
    total = Exact(help_text="Of all pages.")
    proof = shapes.ProofSerializer(allow_null=True, help_text="Null for a group leader.")
    next = serializers.URLField(allow_null=True)
    previous = serializers.URLField(allow_null=True)
    results = shapes.ChargeSerializer(many=True)


class ChargeFilterSet(StrictFilterSet):
    period = ParsedFilter(parse=parse_month, method=unfiltered)  # by default, this month
    group = filters.CharFilter(method=unfiltered)
    cost_centre = filters.CharFilter("code", help_text="Its code.")


class ChargesView(generics.GenericAPIView[CostCentre]):
    """An open month's charges so far, without adjustments of earlier months."""

    queryset = CostCentre.objects.all()
    permission_classes = [SeesLines]
    filter_backends = [StrictFilterBackend]
    filterset_class = ChargeFilterSet
    pagination_class = ChangingPagination

    @extend_schema(
        filters=True,
        parameters=[OpenApiParameter("cursor", str), OpenApiParameter("page_size", int)],
        responses=ChargesSerializer,
    )
    def get(self, request: Request) -> Response:
        codes = dict(self.filter_queryset(self.get_queryset()).values_list("pk", "code"))
        month = parse_month(request.query_params.get("period", f"{timezone.localdate():%Y-%m}"))
        label, group = f"{month.first_date:%Y-%m}", request.query_params.get("group", "").strip()
        group = Renames().today(group)
        if Closing.objects.filter(month=month.first_date).exists():
            refuse({"period": [f"{label} is closed. See statements/?period={label}."]})
        priced = RememberingPricing(rules := Rules.current()).so_far(month, today=timezone.localdate())
        visibility = Visibility.of(request.user)
        lines = {key: line for key, line in priced.lines.items() if visibility.allows(key.group)}
        proof = None if visibility.is_limited else priced.proof.in_whole_seconds()
        keys = sorted(
            (key for key in lines if key.cost_centre_id in codes and group in ("", key.group)),
            key=lambda key: (codes[key.cost_centre_id], key.group, str(key)),
        )
        page = [
            line_data(as_row(key, lines[key], rules.currency)) | {"cost_centre": codes[key.cost_centre_id]}
            for key in self.paginate_queryset(keys) or ()
        ]
        total = money.from_minor(sum(lines[key].amount_minor for key in keys), rules.currency)
        heading = {"period": label, "currency": rules.currency, "total": str(total)}
        return Response(heading | {"proof": proof} | self.get_paginated_response(page).data)


_PARAMETERS = [
    OpenApiParameter("period", str, required=True),
    OpenApiParameter(
        "rate", str, many=True, description="Such as core=0.04,queue=long or storage=8,free=20TB."
    ),
    *(OpenApiParameter(name, str) for name in ("until", "recover", "growth")),
]


class DraftPolicySerializer(PolicyFileSerializer):
    period = serializers.CharField()
    until = serializers.CharField(default="", allow_blank=True)


class WhatIfView(APIView):
    """The JSON of `whatif`, with its parameters."""

    permission_classes = [SeesStatements]

    @extend_schema(parameters=_PARAMETERS, responses=dict)
    def get(self, request: Request) -> Response:
        given, goal = request.query_params, recovering.GoalForm(request.query_params)
        known = [each.name for each in _PARAMETERS]
        refuse(parameter_errors(given, known=known, repeatable=["rate"]) | form_errors(goal))
        name = "rate"
        try:
            drafts, name = list(map(whatif.parse_draft, given.getlist("rate"))), "period"
            period = whatif.parse_span(period=given.get("period", ""), until=given.get("until", ""))
            result = recovering.answer(
                period=period, drafts=drafts, today=timezone.localdate(), **goal.cleaned_data
            )
        except whatif.BadQuestion as error:
            raise exceptions.ValidationError({name: [str(error).removeprefix("--rate ")]}) from error
        return Response(result.as_data())

    @extend_schema(request=DraftPolicySerializer, responses=dict)
    def post(self, request: Request) -> Response:
        """The JSON of `whatif --policy`. Nothing is stored."""
        if not may_export(request.user):
            raise exceptions.PermissionDenied
        given = DraftPolicySerializer.arguments(request)
        try:
            with blaming("period", whatif.BadQuestion):
                period = whatif.parse_span(period=given.pop("period"), until=given.pop("until"))
                return Response(
                    replaying.compare(period=period, today=timezone.localdate(), **given).as_data()
                )
        except BadFile as error:
            raise exceptions.ValidationError({"file": error.errors}) from error
