from django.contrib import admin
from simple_history.admin import SimpleHistoryAdmin

from accounting.usage.models import Capacity, Downtime


@admin.register(Capacity)
class CapacityAdmin(SimpleHistoryAdmin):
    list_display = ["cluster", "queue", "first_date", "cores", "gpus", "availability"]
    list_filter = ["cluster"]


@admin.register(Downtime)
class DowntimeAdmin(SimpleHistoryAdmin):
    list_display = ["cluster", "queue", "node", "started_at", "ended_at", "cores", "gpus", "reason"]
    list_filter = ["cluster", "started_at"]
    search_fields = ["node", "queue", "reason"]
