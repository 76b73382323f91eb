"""Allocations, their balances, and the limits that hold a group back in Slurm once it has run out."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet, Value
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.admin.base import address, csv_download, route
from accounting.admin.billing.budgets import AlertInline, WatchedAdmin
from accounting.admin.rules.base import RuleAdmin
from accounting.admin.rules.uploading import FileForm, UploadingAdmin
from accounting.admin.tables import shown
from accounting.billing.allocations.balances import PACE_DAYS, Balance, balances
from accounting.billing.allocations.burndown import burndown
from accounting.billing.allocations.outlook import balances_table
from accounting.billing.currency import site_currency
from accounting.billing.exports.sheets import places_needed
from accounting.billing.models import Allocation, AllocationAlert
from accounting.common.charts import PAGE, PHONE
from accounting.common.periods import DAY
from accounting.slurm.models import LimitChange, LimitedGroup
from scheduler.web.admin import ReadOnlyAdmin


def shown_balances(
    found: Sequence[Balance], *, on: date, visibility: Visibility, charts: bool = True
) -> dict[str, Any]:
    """Return the context of `balances.html`: a table without its empty columns, and a chart for each unit."""
    table = balances_table(found, on=on)
    rows = [{**row, "unit": each.unit} for row, each in zip(table.rows, found, strict=True)]
    columns = [column for column in table.columns if any(row[column.key] is not None for row in rows)]
    links = [
        {"allocation": address("allocation", given.pk)} if visibility.allows(given.group) else {}
        for given in (each.pot.allocation for each in found)
    ]
    looks = replace(PAGE, width=760, labels=5), replace(PHONE, labels=3)
    return {
        "table": shown(replace(table, rows=rows, columns=columns or table.columns), links),
        "charts": [
            [burndown([each for each in found if each.unit == unit], on=on, look=look) for look in looks]
            for unit in sorted({each.unit for each in found if charts})
        ],
    }


class _UploadForm(FileForm):
    file = forms.FileField(
        help_text="CSV or XLSX of at most 1 MiB, with the columns group (* for every group) or "
        "cost_centre, amount and from, and optionally reference, to, unit, every, cluster, queue, qos, "
        "prepaid, reason and email."
    )


class _AlertInline(AlertInline):
    model = AllocationAlert
    fields = readonly_fields = ("group", "first_date", "occasion", "sent_at", "confirmed")


@admin.register(Allocation)
class AllocationAdmin(WatchedAdmin, UploadingAdmin):
    list_display = [
        "holder",
        "allocated",
        "every",
        "first_date",
        "last_date",
        "cluster",
        "queue",
        "reason",
        "mailing",
    ]
    list_filter = ["unit", "every"]
    search_fields = ["group", "cost_centre__code", "cost_centre__name", "reason", "reference"]
    fieldsets = [
        ("For whom", {"fields": ["group", "every_group", "cost_centre", "prepaid"]}),
        (
            "How much",
            {"fields": ["amount", "unit", "first_date", "last_date", "every", "reason", "reference"]},
        ),
        ("For which usage", {"fields": ["cluster", "queue", "qos"]}),
        ("Warnings", {"fields": ["thresholds", "email"]}),
    ]
    upload_form, upload_needs = _UploadForm, ("add_allocation", "change_allocation")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Allocation]:
        return super().get_queryset(request).annotate(currency=Value(site_currency()))

    def get_inlines(self, request: HttpRequest, obj: Allocation | None) -> Any:
        # One for every group has hundreds a month.
        return [_AlertInline] if obj and not obj.every_group else []

    @route("balances/", "balances")
    def balances_view(self, request: HttpRequest) -> HttpResponse:
        today, visibility = timezone.localdate(), Visibility.of(request.user)
        found = balances(on=today, since=today - PACE_DAYS * DAY, groups=visibility.groups)
        if request.GET.get("format") == "csv":
            return csv_download(balances_table(found, on=today), name=f"balances_{today}")
        table = shown_balances(found, on=today, visibility=visibility, charts=False)["table"]
        return self.page(request, "balance_list", title="Balances", table=table)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        if request.method == "GET" and (row := context["original"]):
            today = timezone.localdate()
            since = min(today, row.last_date or today) - (0 if row.every_group else 366) * DAY
            found = balances(
                on=today,
                since=since,
                groups=[row.group] if row.group else None,
                by_day=PACE_DAYS if row.every_group else 10_000,
            )
            own = [each for each in found if each.pot.allocation.pk == row.pk]
            visibility, charts = Visibility.of(request.user), not row.every_group
            context["balances"] = own and shown_balances(own, on=today, visibility=visibility, charts=charts)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description="for", ordering="group")
    def holder(self, row: Allocation) -> str:
        return row.holder

    @admin.display(description="amount", ordering="amount")
    def allocated(self, row: Allocation) -> str:
        unit = vars(row)["currency"] if row.unit == Allocation.Unit.MONEY else "units"
        return f"{row.amount:,.{places_needed([row.amount], least=0)}f} {unit}"


@admin.register(LimitedGroup)
class LimitedGroupAdmin(RuleAdmin):
    search_fields = ["group"]


@admin.register(LimitChange)
class LimitChangeAdmin(ReadOnlyAdmin):
    list_display = ["run_at", "action", "account", "group", "cluster", "run_by", "succeeded", "error"]
    list_filter = ["cluster", "action", "succeeded"]
    search_fields = ["account", "group"]
