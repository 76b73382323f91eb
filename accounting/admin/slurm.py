"""The groups whose limits are written to Slurm, and the log of what was written."""

from django.contrib import admin
from django.http import HttpRequest
from django.utils import timezone

from accounting.slurm import limits, planning
from accounting.slurm.models import LimitChange, LimitedGroup
from accounting.usage.known_names import KnownNames
from scheduler.web.admin import HistoryAdmin, ReadOnlyAdmin


@admin.register(LimitedGroup)
class LimitedGroupAdmin(HistoryAdmin):
    search_fields = ["group"]

    def warnings(self, request: HttpRequest, obj: LimitedGroup) -> list[str]:
        return KnownNames().check_group(obj.group) + [
            f"{obj.group} has no units left on {cluster}, so its new jobs there will be held back."
            for cluster in limits.slurm_clusters()
            if obj.group in planning.stopped_groups(cluster, today=timezone.localdate())
        ]


@admin.register(LimitChange)
class LimitChangeAdmin(ReadOnlyAdmin):
    list_display = ["run_at", "action", "account", "group", "cluster", "run_by", "succeeded", "error"]
    list_filter = ["cluster", "action", "succeeded"]
    search_fields = ["account", "group"]
