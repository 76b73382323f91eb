"""The admin of clusters, aliases and renames. They decide whose usage is whose, and so can change a bill."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect

from accounting.admin.rules.base import RuleAdmin
from accounting.billing.models import GroupRename
from accounting.operating.cluster_deletion import CannotDelete, delete_cluster, dependent_rows, obstacles
from accounting.usage.models import GroupAlias
from scheduler.admin import ClusterAdmin
from scheduler.models import Cluster

# Its own layer registers it plainly, as that knows nothing of billing.
admin.site.unregister(Cluster)


@admin.register(Cluster)
class ConfirmingClusterAdmin(RuleAdmin, ClusterAdmin):
    """A cluster can be deleted only if it has no usage and no statement, so that changes no bill."""

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        reasons = [reason for cluster in objs for reason in obstacles(cluster)]
        counts = {"clusters": len(objs)} | ({} if reasons else dependent_rows(objs))
        return [str(cluster) for cluster in objs], counts, set(), reasons

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Cluster]) -> None:
        for cluster in queryset:
            delete_cluster(cluster=cluster)

    def asking(self, view: Callable[..., Any], request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().asking(view, request, *args, **kwargs)
        except CannotDelete as error:
            self.message_user(request, f"Nothing was deleted. {error}", messages.ERROR)
            return redirect("admin:scheduler_cluster_changelist")


@admin.register(GroupAlias)
class GroupAliasAdmin(RuleAdmin):
    list_display = ["name", "group", "cluster", "filesystem", "first_date", "last_date"]
    list_filter = ["cluster"]
    search_fields = ["name", "group", "filesystem"]


@admin.register(GroupRename)
class GroupRenameAdmin(RuleAdmin):
    list_display = ["old_name", "new_name", "renamed_at"]
    search_fields = ["old_name", "new_name"]
