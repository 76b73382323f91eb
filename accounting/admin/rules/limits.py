"""The rules that say which groups Slurm stops, and the record of what was written to it."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.admin.rules.base import RuleAdmin
from accounting.slurm import notices
from accounting.slurm.models import BilledGroup, LimitChange, LimitedGroup, SlurmGate
from scheduler.web.admin import ReadOnlyAdmin


def of_group(request: HttpRequest, name: str) -> dict[str, Any]:
    """Return as `stops` the sentences that say where and why a group is stopped, if it is."""
    groups = [name] if Visibility.of(request.user).allows(name) else []
    return {"stops": notices.stops(groups, today=timezone.localdate()).get(name, [])}


@admin.register(LimitedGroup, BilledGroup)
class MarkedGroupAdmin(RuleAdmin):
    search_fields = ["group"]


@admin.register(SlurmGate)
class SlurmGateAdmin(RuleAdmin):
    list_display = ["__str__", "all_groups", "checks_time", "ask_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and not SlurmGate.objects.exists()


@admin.register(LimitChange)
class LimitChangeAdmin(ReadOnlyAdmin):
    list_display = ["run_at", "action", "account", "group", "cluster", "run_by", "succeeded", "error"]
    list_filter = ["cluster", "action", "succeeded"]
    search_fields = ["account", "group"]
