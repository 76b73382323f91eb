"""Why a group's bill has changed."""

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.access.visibility import Visibility
from accounting.api.base import SeesLines, blaming, only, refuse
from accounting.billing.closing.months import parse_month
from accounting.reporting import names
from accounting.reporting.costs import wording
from accounting.reporting.costs.changes import NotComparable, bill_change
from accounting.usage.groups.renames import Renames

_PARAMETERS = [
    OpenApiParameter("group", str, required=True),
    OpenApiParameter("month", str, description="Such as 2026-03. By default, the one that is under way."),
]


class BillChangeView(APIView):
    """A group's month against the month before. The `change` of each breakdown adds up to `difference`."""

    permission_classes = [SeesLines]

    @extend_schema(parameters=_PARAMETERS, responses=dict)
    def get(self, request: Request) -> Response:
        given, today, visibility = request.query_params, timezone.localdate(), Visibility.of(request.user)
        only(given, [each.name for each in _PARAMETERS])
        refuse({} if given.get("group") else {"group": ["This parameter is required."]})
        if (group := Renames(visibility.groups).today(given["group"])) not in names.groups(visibility):
            raise exceptions.NotFound("You may see no group of this name.")
        with blaming("month", ValueError):
            month = parse_month(given.get("month") or f"{today:%Y-%m}")
        with blaming("month", NotComparable):
            return Response(wording.as_data(bill_change(group, month, today=today)))
