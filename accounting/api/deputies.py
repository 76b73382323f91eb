"""A leader's deputies."""

from typing import Any

from rest_framework import permissions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.models import GroupLeader
from accounting.api.base import only
from accounting.api.rules.base import refusing
from accounting.people import deputies
from scheduler.web.api import ListViewSet


class _Leads(permissions.BasePermission):
    message = "Only a group's own leader has deputies."

    def has_permission(self, request: Request, view: object) -> bool:
        return deputies.leaderships(request.user).exists()


class DeputySerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(read_only=True)
    group = serializers.CharField()
    user = serializers.CharField(max_length=150, help_text="The name with which they sign in.")


class DeputyViewSet(ListViewSet):
    """The deputies whom you have named."""

    queryset = GroupLeader.objects.none()
    permission_classes: Any = [_Leads]
    serializer_class = DeputySerializer
    lookup_value_converter = "int"

    def get_queryset(self) -> Any:
        return deputies.named_by(self.request.user)

    def create(self, request: Request) -> Response:
        """Names a deputy, who is told by e-mail. The answer also has `warnings`."""
        only(request.query_params)
        (given := DeputySerializer(data=request.data)).is_valid(raise_exception=True)
        only(given.initial_data, given.fields)
        group, login = given.validated_data["group"], given.validated_data["user"]
        with refusing():
            deputy, warnings = deputies.name(by=request.user, group=group, login=login)
        return Response({**DeputySerializer(deputy).data, "warnings": warnings}, status.HTTP_201_CREATED)

    def destroy(self, request: Request, pk: int) -> Response:
        """Removes a deputy, who is told by e-mail."""
        deputies.remove(by=request.user, deputy=self.get_object())
        return Response(status=status.HTTP_204_NO_CONTENT)
