"""Capacities, downtime, nodes and accounts."""

from typing import Any

from django.contrib import admin
from django.db import models
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html_join

from accounting.admin.rules.base import RuleAdmin
from accounting.usage.capacity.availability import Availability
from accounting.usage.models import Account, Capacity, Downtime, GpuCapacity, Node
from scheduler.web.admin import ReadOnlyAdmin

_RULES = {
    "No queue and no cores": "the whole cluster is down, with all its queues.",
    "A queue and no cores": "that queue is closed. The cluster loses only the cores that no other queue has.",
    "A queue and cores": "that queue and the cluster lose them. "
    "A node needs an entry for each of its queues, or one with none.",
    "Cores and no queue": "the cluster loses them, and so do the node’s queues, if a node list "
    "has been loaded. Any other queue loses only those that cannot lie outside it.",
}


@admin.register(Capacity)
class CapacityAdmin(RuleAdmin):
    list_display = ["cluster", "queue", "first_date", "cores", "gpus", "availability"]
    list_filter = ["cluster"]
    # The model checks the availability, and says what is wrong in better words.
    formfield_overrides = {models.DecimalField: {"max_digits": None}}


@admin.register(GpuCapacity)
class GpuCapacityAdmin(RuleAdmin):
    list_display = ["cluster", "gpu_type", "first_date", "gpus"]
    list_filter = ["cluster"]


@admin.register(Downtime)
class DowntimeAdmin(RuleAdmin):
    list_display = ["cluster", "queue", "node", "started_at", "ended_at", "cores", "gpus", "reason"]
    list_filter = ["cluster", "started_at"]
    search_fields = ["node", "queue", "reason"]
    readonly_fields = ["effect"]

    def get_fieldsets(self, request: HttpRequest, obj: Downtime | None = None) -> Any:
        fields = [name for name in self.get_fields(request, obj) if obj or name != "effect"]
        rules = format_html_join("", "<p><strong>{}:</strong> {}</p>", _RULES.items())
        return [(None, {"description": rules, "fields": fields})]

    def effect(self, downtime: Downtime) -> str:
        availability = Availability(
            capacities=downtime.cluster.capacities.all(),
            downtimes=[],
            zone=timezone.get_default_timezone(),
            now=timezone.now(),
        )
        losses = [
            f"{f'queue {pool.queue}' if pool.queue else f'cluster {downtime.cluster}'} "
            f"loses {lost:,} of {size:,} cores"
            for pool, (lost, size) in availability.losses(downtime).items()
        ]
        if not losses:
            return f"It takes nothing away as it starts: {downtime.cluster} has no capacity on that day."
        return f"As it starts, {'; '.join(losses)}."

    def save_model(self, request: HttpRequest, obj: Downtime, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        self.message_user(request, self.effect(obj))


@admin.register(Node)
class NodeAdmin(ReadOnlyAdmin):
    list_display = ["name", "cluster", "cores", "gpus", "gpu_type", "queues", "observed_at", "replaced_at"]
    list_filter = ["cluster"]
    search_fields = ["name", "queues"]


@admin.register(Account)
class AccountAdmin(admin.ModelAdmin[Account]):
    list_display = ["name", "parent", "cluster"]
    list_filter = ["cluster"]
    search_fields = ["name", "parent"]
