"""States when an attempt ended."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.access.visibility import Visibility
from accounting.api.runs import RunSerializer
from accounting.billing.api.base import checked, only
from accounting.pages.end_form import PERMISSIONS, EndForm
from accounting.usage.models import Run
from scheduler.errors import Refused
from scheduler.web.api import form_errors


class EndSerializer(serializers.Serializer[Any]):
    ended_at = serializers.CharField(help_text="An ISO time, in the site's zone unless it has an offset.")
    reason = serializers.CharField()


class MayEnd(permissions.BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return request.user.has_perms(PERMISSIONS)


class RunEndView(APIView):
    permission_classes = [MayEnd]

    @extend_schema(request=EndSerializer, responses=RunSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """States when a PBS attempt ended, where its log doesn't. Withdraw the run's `import` to undo it."""
        only(request.query_params, [])
        run = get_object_or_404(Visibility.of(request.user).runs(Run.objects.all()), pk=pk)
        form = EndForm(checked(EndSerializer, request), run=run)
        if errors := form_errors(form):
            raise exceptions.ValidationError(errors)
        try:
            form.save(user=request.user)
        except Refused as error:
            raise exceptions.ValidationError({"non_field_errors": [str(error)]}) from error
        return Response(RunSerializer(Run.objects.get(pk=pk)).data)
