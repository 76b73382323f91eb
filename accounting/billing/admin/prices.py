"""Rates, policy, waivers and manual entries."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from accounting.billing import money
from accounting.billing.admin.confirming import AuditedAdmin, ConfirmingAdmin
from accounting.billing.admin.pages import address
from accounting.billing.admin.whatif import what_if_page
from accounting.billing.models import ManualEntry, Policy, Rate, Waiver


@admin.register(Rate)
class RateAdmin(ConfirmingAdmin):
    change_list_template = "admin/accounting/billing/rate_list.html"
    list_display = ["per_hour", "per", "cluster", "first_date", "last_date"]
    list_filter = ["cluster", "rate_class"]
    list_select_related = ["cluster"]
    fieldsets = [
        (None, {"fields": ["price", "resource", "first_date", "last_date"]}),
        (
            "Scope",
            {
                "description": "An empty field means any. The most specific rate wins.",
                "fields": ["cluster", "queue", "qos", "gpu_type", "rate_class"],
            },
        ),
    ]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("what-if/", self.what_if_view, "whatif", "view_statement"), *super().get_urls()]

    def what_if_view(self, request: HttpRequest) -> HttpResponse:
        return what_if_page(self, request)

    @admin.display(description="price", ordering="price")
    def per_hour(self, rate: Rate) -> str:
        return money.plain(rate.price)

    @admin.display(ordering="resource")
    def per(self, rate: Rate) -> str:
        return rate.description


@admin.register(Policy)
class PolicyAdmin(ConfirmingAdmin):
    list_display = ["outcome", "share", "first_date"]


@admin.register(Waiver)
class WaiverAdmin(ConfirmingAdmin):
    list_display = ["__str__", "run", "reason"]
    # With a join, MySQL may start from the runs.
    list_select_related = ()
    raw_id_fields = ["run"]
    search_fields = ["reason", "=run__job_id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Waiver]:
        return super().get_queryset(request).prefetch_related("run__cluster")

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """A run's page links here without knowing whether the run is waived."""
        run = request.GET.get("run", "")
        is_link = request.method == "GET" and run.isdecimal() and len(run) < 19
        waiver = self.get_queryset(request).filter(run_id=int(run)).first() if is_link else None
        if waiver and self.has_view_permission(request):
            return redirect(address("waiver", waiver.pk))
        return super().add_view(request, *args, **kwargs)


@admin.register(ManualEntry)
class ManualEntryAdmin(AuditedAdmin):
    list_display = ["entry_date", "cost_centre", "group", "amount", "reason"]
    search_fields = ["cost_centre__code", "cost_centre__name", "group", "reason"]
