"""The issuer, cost centres and their shares of groups."""

import io
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from accounting.admin.rules.base import RuleAdmin
from accounting.admin.rules.uploading import FileForm, UploadingAdmin
from accounting.billing import funding_files
from accounting.billing.models import CostCentre, FallbackPayer, Funding, Issuer


@admin.register(Issuer)
class IssuerAdmin(RuleAdmin):
    list_display = ["name", "email", "revenue_code", "storage_revenue_code", "fees_revenue_code"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and not Issuer.objects.exists()


class FundingInline(admin.TabularInline[Funding, CostCentre]):
    """A mere list, since a share is checked against its group's other shares, on its own page."""

    model = Funding
    fields = readonly_fields = ("group", *Funding.PARTS, "cluster", "share", "first_date")
    can_delete = False
    show_change_link = True

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Funding]:
        return super().get_queryset(request).select_related("cluster", "cost_centre")


@admin.register(CostCentre)
class CostCentreAdmin(RuleAdmin):
    change_form_template = "admin/accounting/billing/cost_centre_form.html"
    list_display = ["code", "name", "department", "email", "rate_class", "last_date"]
    list_filter = ["rate_class"]
    search_fields = ["code", "name", "department", "order_reference", "ledger_code"]

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [FundingInline] if obj else []


class _UploadForm(FileForm):
    file = forms.FileField(
        help_text="CSV or XLSX of at most 1 MiB, with the columns group, cost_centre, share (a percentage, "
        "or rest for a fallback payer) and from, and optionally cluster, project, account, user and email. "
        "It replaces only the shares of the groups and dates in it."
    )


@admin.register(Funding)
class FundingAdmin(UploadingAdmin):
    list_display = ["group", "part", "cost_centre", "share", "first_date", "cluster"]
    list_filter = ["cluster"]
    search_fields = ["group", "cost_centre__code", "cost_centre__name"]
    upload_form = _UploadForm
    upload_needs = ("add_funding", "change_funding", "delete_funding", "add_costcentre", "change_costcentre")

    def load(self, content: bytes, name: str, given: dict[str, Any]) -> funding_files.LoadedFunding:
        return funding_files.load_funding(file=io.BytesIO(content), name=name)


@admin.register(FallbackPayer)
class FallbackPayerAdmin(RuleAdmin):
    list_display = ["group", "cost_centre", "first_date", "last_date"]
    search_fields = ["group", "cost_centre__code", "cost_centre__name"]
