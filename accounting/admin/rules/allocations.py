"""Allocations and their balances."""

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
from accounting.admin.rules.uploading import FileForm, UploadingAdmin
from accounting.admin.tables import shown
from accounting.billing.allocations.balances import Balance, balances
from accounting.billing.allocations.burndown import DAYS_BACK, burndown
from accounting.billing.allocations.outlook import balances_table, folded, for_people, gaps
from accounting.billing.allocations.projection import PACE_DAYS
from accounting.billing.currency import site_currency
from accounting.billing.exports.sheets import places_needed
from accounting.billing.models import Allocation, AllocationAlert
from accounting.billing.models.allocations import unit_name
from accounting.common.charts import PAGE, PHONE
from accounting.common.periods import DAY

_MOST_ROWS = 5_000


def first_shown(request: HttpRequest, otherwise: date) -> date:
    """Return the day since which a page shows balances, which `all` in its address moves to the beginning."""
    return date.min if "all" in request.GET else otherwise


def shown_balances(
    request: HttpRequest, found: Sequence[Balance], *, on: date, charts: bool = True
) -> dict[str, Any]:
    """Return the context of `balances.html`: the table, a chart for each unit, and the link that folds."""
    query, visibility = request.GET.copy(), Visibility.of(request.user)
    if not (is_all := bool(query.pop("all", None))):
        query["all"] = "1"
    rows = found if is_all else folded(found, on=on)
    links = [
        {"allocation": address("allocation", given.pk)} if visibility.allows(given.group) else {}
        for given in (each.pot.allocation for each in rows[:_MOST_ROWS])
    ]
    looks = replace(PAGE, width=760, labels=5), replace(PHONE, labels=3)
    return {
        "table": shown(for_people(rows), links, limit=_MOST_ROWS),
        "gaps": gaps(rows),
        "is_all": is_all,
        "other_view": f"?{query.urlencode()}#balances",
        "charts": [
            [burndown([each for each in found if each.unit == unit], on=on, look=look) for look in looks]
            for unit in sorted({each.unit for each in found if charts})
        ],
    }


class _UploadForm(FileForm):
    file = forms.FileField(
        help_text="CSV or XLSX of at most 1 MiB, with the columns group (* for every group) or "
        "cost_centre, amount and from, and optionally reference, to, unit, every, cluster, queue, qos, "
        "covers, prepaid, priority, matching, except, factors, reason and email."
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
        "priority",
        "first_date",
        "last_date",
        "cluster",
        "queue",
        "reason",
        "mailing",
    ]
    list_filter = ["unit", "every"]
    search_fields = ["group", "matching", "cost_centre__code", "cost_centre__name", "reason", "reference"]
    fieldsets = [
        ("For whom", {"fields": ["group", "every_group", "matching", "excepting", "cost_centre", "prepaid"]}),
        (
            "How much",
            {
                "fields": [
                    "amount",
                    "unit",
                    "first_date",
                    "last_date",
                    "every",
                    "priority",
                    "reason",
                    "reference",
                ]
            },
        ),
        ("For which usage", {"fields": ["covers", "cluster", "queue", "qos", "factors"]}),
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
        today = timezone.localdate()
        since = first_shown(request, today - PACE_DAYS * DAY)
        found = balances(on=today, since=since, groups=Visibility.of(request.user).groups)
        if request.GET.get("format") == "csv":
            return csv_download(balances_table(found), name=f"balances_{today}")
        listed = shown_balances(request, found, on=today, charts=False)
        return self.page(request, "balance_list", title="Balances", balances=listed)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        if request.method == "GET" and (row := context["original"]):
            today, charted = timezone.localdate(), 0 if row.every_group else DAYS_BACK
            found = balances(
                on=today,
                since=first_shown(request, min(today, row.last_date or today) - charted * DAY),
                groups=[row.group] if row.group else None,
                by_day=max(charted, PACE_DAYS),
            )
            if own := [each for each in found if each.pot.allocation.pk == row.pk]:
                context["balances"] = shown_balances(request, own, on=today, charts=bool(charted))
                context["balances"]["is_whole"] = not row.every
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description="for", ordering="group")
    def holder(self, row: Allocation) -> str:
        return row.holder

    @admin.display(description="amount", ordering="amount")
    def allocated(self, row: Allocation) -> str:
        unit = unit_name(row.unit, vars(row)["currency"])
        return f"{row.amount:,.{places_needed([row.amount], least=0)}f} {unit}"
