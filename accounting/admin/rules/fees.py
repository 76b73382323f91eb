"""Fees and services."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AdminTextInputWidget

from accounting.admin.rules.base import RuleAdmin
from accounting.admin.rules.uploading import FileForm, UploadingAdmin
from accounting.billing.models import Fee, Service
from accounting.billing.models.fees import Owed
from accounting.common.tables import plain
from scheduler.models.fields import FreeTextField

_WHO: Any = ("Who pays", {"fields": ["group", "cost_centre"]})


class _OwedAdmin(RuleAdmin):
    search_fields = ["group", "cost_centre__code", "cost_centre__name", "description"]
    # A description is one line of a statement.
    formfield_overrides = {**RuleAdmin.formfield_overrides, FreeTextField: {"widget": AdminTextInputWidget}}

    @admin.display(description="for", ordering="group")
    def holder(self, row: Owed) -> str:
        return row.holder


@admin.register(Fee)
class FeeAdmin(_OwedAdmin):
    list_display = ["description", "holder", "charged", "first_date", "last_date"]
    fieldsets = [_WHO, ("For what", {"fields": ["description", "amount", "per", "first_date", "last_date"]})]

    @admin.display(description="amount", ordering="amount")
    def charged(self, fee: Fee) -> str:
        return fee.quote


class _UploadForm(FileForm):
    file = forms.FileField(
        help_text="CSV or XLSX of at most 1 MiB, with the columns date, group or cost_centre, description, "
        "quantity and price, and optionally reference."
    )


@admin.register(Service)
class ServiceAdmin(_OwedAdmin, UploadingAdmin):
    list_display = ["entry_date", "holder", "description", "how_many", "each", "reference"]
    date_hierarchy = "entry_date"
    search_fields = [*_OwedAdmin.search_fields, "reference"]
    fieldsets = [
        _WHO,
        ("For what", {"fields": ["description", "entry_date", "quantity", "price", "reference"]}),
    ]
    upload_form, upload_needs = _UploadForm, ("add_service", "change_service")

    @admin.display(description="quantity", ordering="quantity")
    def how_many(self, service: Service) -> str:
        return plain(service.quantity)

    @admin.display(description="price", ordering="price")
    def each(self, service: Service) -> str:
        return plain(service.price)
