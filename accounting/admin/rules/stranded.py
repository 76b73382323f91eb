"""What still names a group whose usage has gone to another."""

from collections.abc import Collection
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, QueryDict
from django.utils.html import format_html, format_html_join

from accounting.access.models import GroupLeader
from accounting.admin.base import address
from accounting.billing.models import Allocation, Budget, Funding
from accounting.reporting.models import ScheduledReport
from accounting.slurm.models import LimitedGroup
from accounting.usage.models import Placement

_LISTED = 10


def warnings(request: HttpRequest, groups: Collection[str]) -> list[str]:
    """One for each kind of record. Those that the user may not open are only counted."""
    reports = ScheduledReport.objects.filter(enabled=True)
    kinds: list[list[Any]] = [
        list(Funding.objects.filter(group__in=groups).select_related("cost_centre")),
        list(Budget.objects.filter(group__in=groups)),
        list(Allocation.objects.filter(group__in=groups)),
        list(Placement.objects.filter(group__in=groups)),
        list(LimitedGroup.objects.filter(group__in=groups)),
        list(GroupLeader.objects.filter(group__in=groups).select_related("user")),
        [each for each in reports if any(name in groups for name in QueryDict(each.view).getlist("group"))],
    ]
    return [_warning(request, rows) for rows in kinds if rows]


def _warning(request: HttpRequest, rows: list[Any]) -> str:
    pages = admin.site.get_model_admin(type(rows[0]))
    permitted = pages.has_view_permission(request)
    open_ids = set(pages.get_queryset(request).values_list("pk", flat=True)) if permitted else set()
    visible = [row for row in rows if row.pk in open_ids]
    parts: list[str] = [
        format_html('<a href="{}">{}</a>', address(str(pages.opts.model_name), row.pk), row)
        for row in visible[:_LISTED]
    ]
    if more := len(visible[_LISTED:]):
        parts.append(f"{more:,} more")
    if hidden := len(rows) - len(visible):
        parts.append(f"{hidden:,} that you may not open")
    return format_html(
        "These {} stay with the old group, and don’t follow its usage: {}.",
        pages.opts.verbose_name_plural,
        format_html_join("; ", "{}", ((part,) for part in parts)),
    )
