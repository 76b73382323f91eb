from django.contrib import admin

from accounting.usage.models import Account, Node
from scheduler.web.admin import ReadOnlyAdmin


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
