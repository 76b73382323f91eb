"""A group's bill."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.access.visibility import Visibility
from accounting.api.base import SeesLines, refuse
from accounting.billing.bills.asking import BillForm
from accounting.common.files import FILE_TYPES
from accounting.reporting import names
from scheduler.filters import form_errors, parameter_errors


def _rows(about: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.DictField(), help_text=about)


_BILL = inline_serializer(
    "GroupBill",
    {
        "group": serializers.CharField(),
        "first_date": serializers.DateField(),
        "last_date": serializers.DateField(),
        "closed": serializers.ListField(child=serializers.CharField(), help_text="The closed months in it."),
        "is_draft": serializers.BooleanField(),
        "is_incomplete": serializers.BooleanField(help_text="A draft lacks a price, a payer or a figure."),
        "notes": serializers.ListField(child=serializers.CharField()),
        "totals": serializers.DictField(child=serializers.CharField(), help_text="By currency."),
        "statements": _rows("The group's part of each."),
        "users": _rows("Each user's hours and amounts. The user null has what belongs to no user."),
        "lines": _rows("As a statement's lines, each with its statement and its `users`."),
        "payers": _rows("The shares from today on. The cost centre null means that nobody pays."),
    },
)


class BillView(APIView):
    """One group's lines by user, with who pays for it and until when. One open month is a draft."""

    permission_classes = [SeesLines]

    @extend_schema(
        parameters=[
            OpenApiParameter("group", str, required=True),
            OpenApiParameter(
                "period",
                str,
                description="2026-03, 2026-Q1, 2026 or FY2026. By default the last closed month.",
            ),
            OpenApiParameter("format", str, enum=["json", "pdf", "xlsx"]),
        ],
        responses={
            (200, "application/json"): _BILL,
            **{(200, FILE_TYPES[each].content_type): OpenApiTypes.BINARY for each in ("pdf", "xlsx")},
        },
    )
    def get(self, request: Request) -> HttpResponse:
        form = BillForm(request.query_params, groups=names.groups(Visibility.of(request.user)))
        refuse(parameter_errors(request.query_params, known=form.fields) | form_errors(form))
        return (
            Response(form.answer().as_data())
            if form.cleaned_data["format"] in ("", "json")
            else form.download()
        )

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)
