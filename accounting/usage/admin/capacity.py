from django.contrib import admin

from accounting.usage.models import Capacity, Downtime
from scheduler.web.admin import HistoryAdmin


@admin.register(Capacity)
class CapacityAdmin(HistoryAdmin):
    list_display = ["cluster", "queue", "first_date", "cores", "gpus", "availability"]
    list_filter = ["cluster"]


@admin.register(Downtime)
class DowntimeAdmin(HistoryAdmin):
    list_display = ["cluster", "queue", "node", "started_at", "ended_at", "cores", "gpus", "reason"]
    list_filter = ["cluster", "started_at"]
    search_fields = ["node", "queue", "reason"]
