"""File systems, and the rates and allocations of storage."""

from typing import Any

from django.contrib import admin
from django.forms import ModelForm
from django.http import HttpRequest

from accounting.admin.rules.base import RuleAdmin
from accounting.billing.models import StorageAllocation, StorageRate
from accounting.billing.models.storage import Per
from accounting.common.tables import plain
from accounting.storage import sizes
from accounting.storage.models import Filesystem


class _SizedAdmin(RuleAdmin):
    """The admin of a model with a size. Django would show that as bytes where it is not in a form."""

    size_field = "size"

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        # The page of an earlier version builds its form even for those who may only view it.
        may_change = obj is None or self.has_change_permission(request, obj)
        return [*super().get_readonly_fields(request, obj), *([] if may_change else ["spelt"])]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if obj is None or self.has_change_permission(request, obj):
            return fieldsets
        spelt = {self.size_field: "spelt"}
        return [
            (title, options | {"fields": [spelt.get(str(name), name) for name in options["fields"]]})
            for title, options in fieldsets
        ]

    @admin.display(description="size", ordering="size")
    def spelt(self, row: Any) -> str:
        size = getattr(row, self.size_field)
        return self.get_empty_value_display() if size is None else sizes.spelt(size)


@admin.register(Filesystem)
class FilesystemAdmin(_SizedAdmin):
    list_display = ["name", "counts", "spelt", "retired_on"]
    fields = ["name", "counts", "size", "retired_on"]


@admin.register(StorageRate)
class StorageRateAdmin(_SizedAdmin):
    change_list_template = "admin/accounting/billing/rate_list.html"
    list_display = ["priced", "billed", "filesystem", "rate_class", "spelt", "first_date", "last_date"]
    search_fields = ["filesystem", "rate_class"]
    size_field = "free"
    fieldsets = [
        (None, {"fields": ["price", "per", "first_date", "last_date"]}),
        ("What is billed", {"fields": ["basis", "on_day", "free"]}),
        ("Scope", {"description": "The most specific rate wins.", "fields": ["filesystem", "rate_class"]}),
    ]

    def also_change(self, obj: StorageRate, form: ModelForm[StorageRate]) -> None:
        obj.stated = form.changed_data

    @admin.display(description="price", ordering="price")
    def priced(self, rate: StorageRate) -> str:
        return f"{plain(rate.price)} per {Per(rate.per).label}"

    @admin.display(description="of", ordering="basis")
    def billed(self, rate: StorageRate) -> str:
        return rate.figure

    @admin.display(description="free", ordering="free")
    def spelt(self, row: StorageRate) -> str:
        return super().spelt(row)


@admin.register(StorageAllocation)
class StorageAllocationAdmin(_SizedAdmin):
    list_display = ["holder", "spelt", "filesystem", "first_date", "last_date", "bought", "reason"]
    search_fields = ["group", "filesystem", "reason"]
    fieldsets = [
        ("For whom", {"fields": ["group", "every_group", "matching", "excepting"]}),
        ("How much", {"fields": ["size", "filesystem", "first_date", "last_date", "reason"]}),
        ("If it is bought", {"fields": ["fee", "per"]}),
    ]

    @admin.display(description="for", ordering="group")
    def holder(self, row: StorageAllocation) -> str:
        return row.whom

    @admin.display(description="fee", ordering="fee")
    def bought(self, row: StorageAllocation) -> str | None:
        return f"{plain(row.fee)} a {row.per}" if row.fee else None
