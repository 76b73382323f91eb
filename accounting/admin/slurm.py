"""The groups whose limits are written to Slurm, and the log of what was written."""

from django.contrib import admin

from accounting.admin.rules.base import RuleAdmin
from accounting.slurm.models import LimitChange, LimitedGroup
from scheduler.web.admin import ReadOnlyAdmin


@admin.register(LimitedGroup)
class LimitedGroupAdmin(RuleAdmin):
    search_fields = ["group"]


@admin.register(LimitChange)
class LimitChangeAdmin(ReadOnlyAdmin):
    list_display = ["run_at", "action", "account", "group", "cluster", "run_by", "succeeded", "error"]
    list_filter = ["cluster", "action", "succeeded"]
    search_fields = ["account", "group"]
