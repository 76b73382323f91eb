"""The first page."""

from collections.abc import Callable
from datetime import datetime

from django.http import HttpRequest
from django.utils import timezone

from accounting.access.visibility import VIEW_REPORTS, Visibility, acts_for
from accounting.admin import todo
from accounting.admin.base import days, link, may_view, with_remedies
from accounting.admin.billing import drafts
from accounting.admin.reports import storage
from accounting.admin.requests import asking
from accounting.admin.tables import budgets_table, shown, usage_charts
from accounting.billing import budgets
from accounting.billing.closing import late_charges
from accounting.billing.models import Budget
from accounting.common import memo
from accounting.imports.models import Import, RejectedLine
from accounting.imports.sources.models import Source, stale_sources
from accounting.reporting.summaries import SiteSummary
from accounting.usage.models import Owner, Run

FEW_OWNERS, _MOST_AT_RISK = 300, 20


def context(request: HttpRequest) -> dict[str, object]:
    now, visibility = timezone.now(), Visibility.of(request.user)
    found: dict[str, object] = {"visibility": visibility, "led": sorted(visibility.groups or ())}
    found["requests"] = asking.on_first_page(request)
    found["drafts"] = drafts.awaiting(request, acts_for(request.user))
    if not visibility.is_limited:
        found |= {"health": _health(request, now), "is_empty": not Run.objects.exists()}
        found["steps"] = todo.on_first_page(request)
    if request.user.has_perm("accounting.view_statement"):
        found["held"] = late_charges.last_held()
    parts: dict[str, Callable[[], object]] = {}
    if request.user.has_perm(VIEW_REPORTS):
        parts["storage"] = lambda: storage.on_first_page(request) or {}
    if request.user.has_perm(VIEW_REPORTS) and not found.get("is_empty"):
        parts["usage"] = lambda: _usage(request, now)
    if may_view(request, Budget) and not found.get("is_empty"):
        parts["budgets"] = lambda: _budgets(visibility, now)
    # At a large site, the page comes without what is still being worked out, and the browser asks for that.
    waits = "wait" in request.GET or Owner.objects.count() <= FEW_OWNERS
    figures = {name: part() if waits else memo.if_kept(part) for name, part in parts.items()}
    return found | figures | {"later": [name for name, part in figures.items() if part is None]}


def _budgets(visibility: Visibility, now: datetime) -> dict[str, object]:
    running = [budget for budget in budgets.current(now) if visibility.allows(budget.group)]
    statuses = budgets.statuses(running, now=now)
    at_risk = sorted((each for each in statuses if each.at_risk), key=lambda each: -each.percent)
    return {"running": len(running), "table": budgets_table("Budgets at risk", at_risk, limit=_MOST_AT_RISK)}


def _usage(request: HttpRequest, now: datetime) -> dict[str, object]:
    summary = SiteSummary(Visibility.of(request.user), now=now)
    found: dict[str, object] = {"span": summary.span, "month": summary.month}
    if not summary.monthly.rows:
        return found
    return found | {
        "clusters": [
            each._asdict() | {"link": link("explorer", cluster=each.name, by="group", **days(summary.span))}
            for each in summary.clusters()
        ],
        "quiet": [
            {
                "name": name,
                "last_used": month,
                "link": month and link("explorer", cluster=name, period=month[:4]),
            }
            for name, month in summary.quiet_clusters().items()
        ],
        "hints": with_remedies(summary.monthly.hints, request.user),
        "charts": usage_charts(summary.monthly, summary.measure.key),
        "months": shown(summary.by_month()),
        "groups": shown(summary.top_groups(), {"group": lambda row: link("group", name=row["group"])}),
        "waits": shown(summary.waits()),
    }


def _health(request: HttpRequest, now: datetime) -> dict[str, object]:
    found: dict[str, object] = {}
    if may_view(request, Import):
        finished = Import.objects.filter(status=Import.Status.FINISHED)
        unfinished = (Import.Status.QUEUED, Import.Status.RUNNING, Import.Status.INTERRUPTED)
        found["imports"] = {
            "last": finished.order_by("-turn").first(),
            "unfinished": Import.objects.filter(status__in=unfinished).count(),
            "statuses": ",".join(unfinished),
        }
    if may_view(request, RejectedLine):
        found["rejected"] = {"count": RejectedLine.unreviewed().count()}
    if may_view(request, Source):
        stale, failing = stale_sources(now=now), Source.objects.filter(enabled=True, failures__gt=0)
        found["sources"] = {
            "troubled": {**dict.fromkeys(failing.defer("marks"), "failing"), **dict.fromkeys(stale, "stale")}
        }
    return found
