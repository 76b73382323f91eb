"""The first page. Its reports ask for whole months, which have sums of their own."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing import budgets
from accounting.billing.admin.pages import shown
from accounting.billing.models import Budget
from accounting.imports.models import Import, RejectedLine
from accounting.imports.sources.models import Source
from accounting.imports.sources.queries import stale_sources
from accounting.pages import parts
from accounting.pages.menu import REPORTS_PERMISSION
from accounting.usage.models import Run
from accounting.usage.periods import Interval
from accounting.usage.reports.columns import CORE_SECONDS, UTILIZATION
from accounting.usage.reports.query import UsageReport
from accounting.usage.tables import Column, Table

TOP_GROUPS = 8
_MEAN = "wait_mean_seconds"
_WAITS = {"wait_median_seconds": "Median", "wait_p90_seconds": "90th percentile", _MEAN: "Mean"}


def context(request: HttpRequest) -> dict[str, Any]:
    now, visibility = timezone.now(), Visibility.of(request.user)
    found: dict[str, Any] = {"visibility": visibility, "led": sorted(visibility.groups or ())}
    if not visibility.is_limited:
        found |= {"health": _health(request, now), "is_empty": not Run.objects.exists()}
    if found.get("is_empty"):
        return found
    if request.user.has_perm(REPORTS_PERMISSION):
        found["usage"] = _usage(request, now)
    if parts.may_view(request, Budget):
        running = [budget for budget in budgets.current(now) if visibility.allows(budget.group)]
        at_risk = [status for status in budgets.statuses(running, now=now) if status.at_risk]
        at_risk.sort(key=lambda status: -status.percent)
        found["budgets"] = {"running": len(running), "table": parts.budgets_table("Budgets at risk", at_risk)}
    return found


def _usage(request: HttpRequest, now: datetime) -> dict[str, Any]:
    span = parts.twelve_months(now)
    month = Interval.MONTH.label(span.last_date)
    monthly = parts.report(request, span, now=now, by=("cluster",))
    found: dict[str, Any] = {"span": span, "month": month}
    if not monthly.rows:
        return found
    whole = parts.report(request, span, now=now, by=("cluster",), measures=(_MEAN,), interval=Interval.TOTAL)
    # Percentiles are the slowest measures, so they are asked for one month only.
    last = Interval.MONTH.around(span.last_date)
    current = parts.report(request, last, now=now, by=("cluster",), measures=tuple(_WAITS))
    latest = {row["cluster"]: row for row in current.rows}
    # Without a capacity there is no utilization, and the page would be blank.
    known = {row["cluster"] for row in monthly.rows if row[UTILIZATION.key] is not None}
    measure = UTILIZATION if known else CORE_SECONDS

    def figure(row: dict[str, Any] | None) -> str:
        if row is None:
            return "no usage"
        if row[UTILIZATION.key] is None:
            return f"{CORE_SECONDS.show(row[CORE_SECONDS.key])} core-hours"
        return f"{UTILIZATION.show(row[UTILIZATION.key])}%"

    clusters = [
        {
            "name": row["cluster"],
            "month": figure(latest.get(row["cluster"])),
            "year": figure(row),
            "link": parts.link("explorer", cluster=row["cluster"], by="group", **parts.days(span)),
        }
        for row in whole.rows
    ]
    return found | {
        "clusters": clusters,
        "hints": monthly.hints,
        "charts": parts.charts(monthly, measure.key),
        "months": _by_month(monthly, measure),
        "groups": _top_groups(parts.report(request, span, now=now, by=("group",)), month),
        "waits": _waits(whole, latest, month),
    }


def _by_month(report: UsageReport, measure: Column) -> parts.Shown:
    values = {(row["period"], row["cluster"]): row[measure.key] for row in report.rows}
    clusters = sorted({cluster for _, cluster in values})
    columns = [Column(str(n), name, measure.places, measure.per) for n, name in enumerate(clusters)]
    rows = [
        {"period": period} | {str(n): values.get((period, name)) for n, name in enumerate(clusters)}
        for period in (total["period"] for total in reversed(report.totals))
    ]
    return shown(Table(f"{measure.heading} by month", [Column("period", "Month"), *columns], rows))


def _top_groups(report: UsageReport, month: str) -> parts.Shown:
    seconds: Counter[str] = Counter()
    for row in report.rows:
        seconds[row["group"]] += row[CORE_SECONDS.key]
    latest = {row["group"]: row[CORE_SECONDS.key] for row in report.rows if row["period"] == month}
    top = seconds.most_common(TOP_GROUPS)
    columns = [
        Column("group", "Group"),
        Column("year", "12 months", 0, 3600),
        Column("month", month, 0, 3600),
    ]
    rows = [{"group": group, "year": used, "month": latest.get(group, 0)} for group, used in top]
    links = [{"group": parts.link("group", name=group)} for group, _ in top]
    return shown(Table("Top groups, in core-hours", columns, rows), links)


def _waits(whole: UsageReport, latest: dict[str, Any], month: str) -> parts.Shown:
    headings = _WAITS | {"year": "Mean of 12 months"}
    columns = [Column("cluster", "Cluster"), *(Column(key, text, 1, 60) for key, text in headings.items())]
    rows = [
        {"cluster": row["cluster"], "year": row[_MEAN]} | latest.get(row["cluster"], dict.fromkeys(_WAITS))
        for row in whole.rows
    ]
    return shown(Table(f"Minutes of waiting in {month}", columns, rows))


def _health(request: HttpRequest, now: datetime) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if parts.may_view(request, Import):
        finished = Import.objects.filter(status=Import.Status.FINISHED)
        unfinished = (Import.Status.QUEUED, Import.Status.RUNNING, Import.Status.INTERRUPTED)
        found["imports"] = {
            "last": finished.order_by("-turn").first(),
            "unfinished": Import.objects.filter(status__in=unfinished).count(),
            "statuses": ",".join(unfinished),
        }
    if parts.may_view(request, RejectedLine):
        found["rejected"] = {"count": RejectedLine.objects.filter(reviewed=False).count()}
    if parts.may_view(request, Source):
        found["sources"] = {"stale": stale_sources(now=now)}
    return found
