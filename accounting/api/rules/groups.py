"""Clusters, their capacities, and renames."""

from accounting.access.models import GroupLeader
from accounting.api.rules.base import RuleSerializer, RuleViewSet
from accounting.billing.models import GroupRename
from accounting.usage.models import Capacity
from scheduler.models import Cluster


class ClusterSerializer(RuleSerializer):
    class Meta:
        model = Cluster
        description = "The clusters that have been loaded or set up."
        fields = ["id", "name", "description", "time_zone", "group_field"]


class ClusterViewSet(RuleViewSet):
    queryset = Cluster.objects.all()
    lookup_value_converter = "int"
    # A load makes a cluster, and the admin says what its deletion would take along.
    http_method_names = ["get", "head", "options", "patch"]


class CapacitySerializer(RuleSerializer):
    class Meta:
        model = Capacity
        description = "The size of each cluster or queue, from a day on."
        # The model checks the availability, and says what is wrong in better words.
        extra_kwargs = {"availability": {"max_digits": None, "max_value": None, "min_value": None}}


class GroupLeaderSerializer(RuleSerializer):
    class Meta:
        model = GroupLeader
        description = "The leaders of groups, and their deputies. `deputy_of` is the id of the leader's row."
        fields = ["id", "user", "group", "deputy_of"]


class RenameSerializer(RuleSerializer):
    class Meta:
        model = GroupRename
        description = "Groups' changes of name. A POST does what `renamegroup` does."
        fields = ["id", "old_name", "new_name", "renamed_at"]
