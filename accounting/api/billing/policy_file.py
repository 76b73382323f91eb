"""The policy file: its download, and its preview and application."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, permissions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.api.base import only, refuse
from accounting.billing.policies import syntax, writing
from accounting.billing.policies.applying import apply_policy
from accounting.billing.policies.merging import Forbidden
from accounting.billing.policies.tables import may_apply, may_export
from accounting.billing.rules.reasons import REASON_LENGTH
from accounting.common.files import attachment
from accounting.common.sheets.cells import BadFile


class PolicyFileSerializer(serializers.Serializer[None]):
    file = serializers.FileField(required=False, help_text="The policy file, as a multipart upload.")
    text = serializers.CharField(required=False, trim_whitespace=False, help_text="Or else its text.")
    prune = serializers.BooleanField(default=False, help_text="Remove the rules that the file leaves out.")

    @classmethod
    def arguments(cls, request: Request) -> dict[str, Any]:
        """Return the file's `content` and `name`, and the other fields, which may be parameters too."""
        known = cls().fields
        sent: Any = request.data
        only(request.data, known)
        only(request.query_params, known.keys() - {"file", "text"})
        refuse({name: ["Give this once."] for name in request.query_params if name in request.data})
        body = cls(data={**request.query_params.dict(), **dict(sent.items())})
        body.is_valid(raise_exception=True)
        given = dict(body.validated_data)
        if ("file" in given) == ("text" in given):
            refuse({"file": ["Give either `file`, as a multipart upload, or `text`."]})
        if file := given.pop("file", None):
            return given | {"content": file.read(syntax.MOST_BYTES + 1), "name": file.name}
        return {"content": given.pop("text").encode(), "name": "text", **given}


class ApplyPolicySerializer(PolicyFileSerializer):
    dry_run = serializers.BooleanField(default=False, help_text="Store nothing.")
    reason = serializers.CharField(max_length=REASON_LENGTH, default="", allow_blank=True)
    force = serializers.BooleanField(default=False, help_text="Store it even if it looks like a mistake.")
    fingerprint = serializers.CharField(
        source="accepted", required=False, help_text="A dry run's. If the preview now differs, that is a 409."
    )


class _HasRights(permissions.BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        return (may_apply if request.method == "POST" else may_export)(request.user)


class PolicyFileView(APIView):
    permission_classes = [_HasRights]

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A client may ask for TOML, which no renderer gives.
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(responses={(200, "application/toml"): OpenApiTypes.STR})
    def get(self, request: Request) -> HttpResponse:
        """The whole price list, as `exportpolicy` writes it."""
        only(request.query_params)
        return attachment(writing.export(), name=writing.FILE_NAME, content_type=writing.CONTENT_TYPE)

    @extend_schema(request=ApplyPolicySerializer, responses={200: dict, 409: dict})
    def post(self, request: Request) -> Response:
        """Applies a policy file, and answers with the JSON of `applypolicy`. A 409 has that too."""
        given = ApplyPolicySerializer.arguments(request)
        try:
            preview = apply_policy(user=request.user, **given)
        except Forbidden as error:
            raise exceptions.PermissionDenied(" ".join(error.errors)) from error
        except BadFile as error:
            raise exceptions.ValidationError({"file": error.errors}) from error
        if preview.doubts and not given["force"]:
            detail = "This looks like a mistake, so nothing was stored. `force=true` stores it."
        elif given.get("accepted", preview.fingerprint) != preview.fingerprint:
            detail = "The rules or the usage have changed since that preview, so nothing was stored."
        else:
            return Response(preview.as_data())
        return Response(
            {"detail": detail, "reasons": preview.doubts, **preview.as_data()}, status.HTTP_409_CONFLICT
        )
