"""The admin's way to delete a cluster."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect

from accounting.operating.cluster_deletion import CannotDelete, delete_cluster, dependent_rows, obstacles
from scheduler.models import Cluster


class ClusterDeletionAdmin(admin.ModelAdmin[Cluster]):
    """Deletes only a cluster with no usage and no statement, which changes no bill."""

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        reasons = [reason for cluster in objs for reason in obstacles(cluster)]
        counts = {"clusters": len(objs)} | ({} if reasons else dependent_rows(objs))
        return [str(cluster) for cluster in objs], counts, set(), reasons

    def delete_model(self, request: HttpRequest, obj: Cluster) -> None:
        delete_cluster(cluster=obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Cluster]) -> None:
        for cluster in queryset:
            self.delete_model(request, cluster)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._explaining(super().delete_view, request, *args, **kwargs)

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._explaining(super().response_action, request, *args, **kwargs)

    def _explaining(self, view: Callable[..., Any], request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return view(request, *args, **kwargs)
        except CannotDelete as error:
            self.message_user(request, f"Nothing was deleted. {error}", messages.ERROR)
            return redirect("admin:scheduler_cluster_changelist")
