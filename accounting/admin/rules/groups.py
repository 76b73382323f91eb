"""The admin of clusters, aliases and renames. They decide whose usage is whose, and so can change a bill."""

from django.contrib import admin

from accounting.admin.clusters import ClusterDeletionAdmin
from accounting.admin.rules.base import RuleAdmin
from accounting.billing.models import GroupRename
from accounting.usage.models import GroupAlias
from scheduler.admin import ClusterAdmin
from scheduler.models import Cluster

# Its own layer registers it plainly, as that knows nothing of billing.
admin.site.unregister(Cluster)


@admin.register(Cluster)
class ConfirmingClusterAdmin(ClusterDeletionAdmin, RuleAdmin, ClusterAdmin):
    pass


@admin.register(GroupAlias)
class GroupAliasAdmin(RuleAdmin):
    list_display = ["name", "group", "cluster", "first_date", "last_date"]
    list_filter = ["cluster"]
    list_select_related = ["cluster"]
    search_fields = ["name", "group"]


@admin.register(GroupRename)
class GroupRenameAdmin(RuleAdmin):
    list_display = ["old_name", "new_name", "renamed_at"]
    search_fields = ["old_name", "new_name"]
