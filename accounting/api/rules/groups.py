"""Aliases, renames and capacities."""

from html import unescape

from django.utils.html import strip_tags
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.admin.rules import stranded
from accounting.api.base import DRY_RUN
from accounting.api.rules.base import RuleSerializer, RuleViewSet
from accounting.api.rules.prices import ClusterFilterSet
from accounting.billing.models import GroupRename
from accounting.common.locks import all_clusters_locked
from accounting.people import renaming
from accounting.usage.known_names import KnownNames
from accounting.usage.models import Capacity, GpuCapacity, GroupAlias


class AliasSerializer(RuleSerializer):
    class Meta:
        model = GroupAlias
        fields = ["id", "name", "group", "cluster", "first_date", "last_date"]


class AliasViewSet(RuleViewSet):
    """Each books a scheduler's name for a group to another name."""

    queryset = GroupAlias.objects.select_related("cluster")
    serializer_class = AliasSerializer
    filterset_class = ClusterFilterSet

    def warnings(self, row: GroupAlias) -> list[str]:
        left_behind = stranded.warnings(self.request, {row.name} - {row.group})
        return super().warnings(row) + [unescape(strip_tags(text)) for text in left_behind]


class CapacitySerializer(RuleSerializer):
    class Meta:
        model = Capacity
        fields = ["id", "cluster", "queue", "first_date", "cores", "gpus", "availability"]
        # The model checks the availability, and says what is wrong in better words.
        extra_kwargs = {"availability": {"max_digits": None, "max_value": None, "min_value": None}}


class CapacityViewSet(RuleViewSet):
    """The size of each cluster or queue, from a day on."""

    queryset = Capacity.objects.select_related("cluster")
    serializer_class = CapacitySerializer
    filterset_class = ClusterFilterSet


class GpuCapacitySerializer(RuleSerializer):
    class Meta:
        model = GpuCapacity
        fields = ["id", "cluster", "gpu_type", "first_date", "gpus"]


class GpuCapacityViewSet(RuleViewSet):
    """Each cluster's GPUs of each type, from a day on."""

    queryset = GpuCapacity.objects.select_related("cluster")
    serializer_class = GpuCapacitySerializer
    filterset_class = ClusterFilterSet

    def warnings(self, row: GpuCapacity) -> list[str]:
        return KnownNames().check(cluster_id=row.cluster_id, gpu_type=row.gpu_type)


class RenameSerializer(RuleSerializer):
    class Meta:
        model = GroupRename
        fields = ["id", "old_name", "new_name", "renamed_at"]


class RenameViewSet(RuleViewSet):
    """Groups' changes of name. A POST does what `renamegroup` does."""

    queryset = GroupRename.objects.all()
    serializer_class = RenameSerializer
    http_method_names = ["get", "head", "options", "post"]

    @extend_schema(parameters=[DRY_RUN])
    def create(self, request: Request) -> Response:
        with all_clusters_locked():
            return super().create(request)

    def store(self, row: GroupRename) -> None:
        row.save()
        renaming.carry(row)
