"""What a run would cost."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions, permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.api.base import only
from accounting.billing.quoting import QuoteForm, quote
from scheduler.filters import form_errors

_PARAMETERS = [
    OpenApiParameter(name, str, required=field.required, description=str(field.help_text))
    for name, field in QuoteForm.base_fields.items()
]


class QuoteSerializer(serializers.Serializer[None]):
    units = serializers.CharField()
    cost = serializers.CharField(allow_null=True, help_text="The list price. Null if the run is unpriced.")
    currency = serializers.CharField()
    unpriced = serializers.ListField(child=serializers.CharField(), help_text="Why there is no cost.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="What was assumed or left out.")


class QuoteView(APIView):
    """The JSON of `quote`, with its parameters. `group` must be one that you may see or belong to."""

    permission_classes = [permissions.IsAuthenticated]

    @extend_schema(parameters=_PARAMETERS, responses=QuoteSerializer)
    def get(self, request: Request) -> Response:
        only(request.query_params, QuoteForm.base_fields)
        form = QuoteForm(request.query_params, user=request.user)
        if not (found := quote(form)):
            raise exceptions.ValidationError(form_errors(form))
        return Response(found.as_data())
