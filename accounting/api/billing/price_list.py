"""The price list."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.api.base import refuse
from accounting.billing.publishing.asking import ListForm
from scheduler.filters import form_errors, parameter_errors


def _texts() -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField())


def _many(name: str, **fields: Any) -> Any:
    return inline_serializer(name, fields, many=True)


_TABLES = _many(
    "PriceListTable",
    title=serializers.CharField(),
    columns=_many("PriceListColumn", key=serializers.CharField(), heading=serializers.CharField()),
    rows=serializers.ListField(child=serializers.DictField(child=serializers.CharField(allow_blank=True))),
)
_LIST = inline_serializer(
    "PriceList",
    {
        "on": serializers.DateField(),
        "currency": serializers.CharField(),
        "classes": _texts(),
        "introduction": _texts(),
        "sections": _many(
            "PriceListSection", title=serializers.CharField(), sentences=_texts(), tables=_TABLES
        ),
    },
)


class PriceListView(APIView):
    """The prices of your classes on a day, in sentences and tables, with the changes that are to come."""

    permission_classes = [permissions.IsAuthenticated]

    @extend_schema(
        parameters=[
            OpenApiParameter("on", OpenApiTypes.DATE, description="By default today."),
            OpenApiParameter("rate_class", str, description="By default all that you see."),
            OpenApiParameter("format", str, enum=["json", "pdf"]),
        ],
        responses={(200, "application/json"): _LIST, (200, "application/pdf"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request) -> HttpResponse:
        form = ListForm(request.query_params, user=request.user)
        refuse(parameter_errors(request.query_params, known=form.fields) | form_errors(form))
        return form.download() if form.cleaned_data["format"] == "pdf" else Response(form.answer().as_data())

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)
