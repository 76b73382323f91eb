"""The first page. Its reports ask for whole months, which have sums of their own."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.admin import parts
from accounting.admin.menu import REPORTS_PERMISSION
from accounting.admin.tables import shown
from accounting.billing import budgets
from accounting.billing.changes.checks import units_in_use
from accounting.billing.models import Budget, Closing, Funding, Rate
from accounting.common.periods import Interval
from accounting.common.tables import Column, Table
from accounting.imports.models import Import, RejectedLine
from accounting.imports.sources.models import Source, stale_sources
from accounting.usage.models import Capacity, Run
from accounting.usage.reports.columns import CORE_SECONDS, MEASURES, UTILIZATION
from accounting.usage.reports.query import UsageQuery, UsageReport, usage_report
from scheduler.models import Cluster

TOP_GROUPS = 8
_MEAN, _GPUS = "wait_mean_seconds", "gpu_utilization_percent"
_WAITS = {"wait_median_seconds": "Median", "wait_p90_seconds": "90th percentile", _MEAN: "Mean"}
_STEPS: list[tuple[Any, str, str, str, str]] = [
    (Run, "Load a scheduler’s accounting", "loadaccounting FILE --cluster NAME", "import_add", "add_import"),
    (
        Capacity,
        "Enter the cluster’s cores",
        "setcapacity NAME --cores N --from DATE",
        "capacity_add",
        "add_capacity",
    ),
    (Rate, "Set a rate", "setrate --resource core --price P --from DATE", "rate_add", "add_rate"),
    (Funding, "Say who pays for each group", "loadfunding FILE", "funding_upload", "add_funding"),
    (
        Closing,
        "Close a month, for your first statements",
        "closeperiod MONTH",
        "closing_preview",
        "close_period",
    ),
]


def context(request: HttpRequest) -> dict[str, Any]:
    now, visibility = timezone.now(), Visibility.of(request.user)
    found: dict[str, Any] = {"visibility": visibility, "led": sorted(visibility.groups or ())}
    if not visibility.is_limited:
        found |= {"health": _health(request, now), "is_empty": not Run.objects.exists()}
        found["steps"] = _steps(request)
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


def _steps(request: HttpRequest) -> list[dict[str, Any]]:
    """The way to a first statement, until there is one, for those who can take a step of it."""
    steps = [
        {
            "text": text,
            "command": command,
            "is_done": model.objects.exists(),
            "link": reverse(f"admin:accounting_{route}")
            if request.user.has_perm(f"accounting.{permission}")
            else None,
        }
        for model, text, command, route, permission in (() if Closing.objects.exists() else _STEPS)
    ]
    return steps if any(step["link"] and not step["is_done"] for step in steps) else []


def _usage(request: HttpRequest, now: datetime) -> dict[str, Any]:
    span = parts.twelve_months(now)
    month = Interval.MONTH.label(span.last_date)
    # With a row for each month, the chart has the idle months that the table has.
    monthly = parts.report(request, span, now=now, by=("cluster",), with_capacity=True)
    found: dict[str, Any] = {"span": span, "month": month}
    if not monthly.rows:
        return found
    units = ("units",) * units_in_use()
    whole = parts.report(
        request, span, now=now, by=("cluster",), measures=(_MEAN, _GPUS, *units), interval=Interval.TOTAL
    )
    # Percentiles are the slowest measures, so they are asked for one month only.
    last = Interval.MONTH.around(span.last_date)
    current = parts.report(request, last, now=now, by=("cluster",), measures=tuple(_WAITS))
    latest = {row["cluster"]: row for row in current.rows}
    used = {row["cluster"]: row["period"] for row in monthly.rows if row[CORE_SECONDS.key] or row["runs"]}
    # Without a capacity there is no utilization, and the page would be blank.
    is_known = any(row[CORE_SECONDS.key] and row[UTILIZATION.key] is not None for row in monthly.rows)
    measure = UTILIZATION if is_known else CORE_SECONDS
    clusters = [
        {
            "name": row["cluster"],
            "month": _figure(latest.get(row["cluster"])),
            "last_used": None if row["cluster"] in latest else used.get(row["cluster"]),
            "year": _figure(row),
            "units": row.get("units"),
            "gpus": _gpus(row),
            "link": parts.link("explorer", cluster=row["cluster"], by="group", **parts.days(span)),
        }
        for row in whole.rows
    ]
    of_year, of_month = (
        parts.report(request, days, now=now, by=("group",), measures=units, interval=Interval.TOTAL)
        for days in (span, last)
    )
    return found | {
        "clusters": clusters,
        "quiet": _quiet_clusters(request, now, but=[row["cluster"] for row in whole.rows]),
        "hints": monthly.hints,
        "charts": parts.charts(monthly, measure.key),
        "months": _by_month(monthly, measure),
        "groups": _top_groups(of_year, of_month, month),
        "waits": _waits(whole, latest, month),
    }


def _quiet_clusters(request: HttpRequest, now: datetime, *, but: list[str]) -> list[dict[str, Any]]:
    """Each with the last month that has usage. A leader gets only those that their groups have used."""
    visibility, names = (
        Visibility.of(request.user),
        Cluster.objects.exclude(name__in=but).values_list("name", flat=True),
    )
    if not names:
        return []
    query = visibility.usage(UsageQuery(by=("cluster",), filters={"cluster": set(names)}))
    used = {row["cluster"]: row["period"] for row in usage_report(query=query, now=now).rows}
    return [
        {
            "name": name,
            "last_used": used.get(name),
            "link": name in used and parts.link("explorer", cluster=name, period=used[name][:4]),
        }
        for name in names
        if name in used or not visibility.is_limited
    ]


def _figure(row: dict[str, Any] | None) -> str:
    if row is None:
        return "no usage"
    if row[UTILIZATION.key] is None:
        return f"{CORE_SECONDS.show(row[CORE_SECONDS.key])} core-hours"
    return f"{UTILIZATION.show(row[UTILIZATION.key])}%"


def _gpus(row: dict[str, Any]) -> str:
    if row[_GPUS] is not None:
        return f"{MEASURES[_GPUS].show(row[_GPUS])}%"
    return f"{CORE_SECONDS.show(row['gpu_seconds'])} hours" if row["gpu_seconds"] else ""


def _by_month(report: UsageReport, measure: Column) -> parts.Shown:
    values = {(row["period"], row["cluster"]): row[measure.key] for row in report.rows}
    clusters = sorted({cluster for _, cluster in values})
    columns = [Column(str(n), name, measure.places, measure.per) for n, name in enumerate(clusters)]
    rows = [
        {"period": period} | {str(n): values.get((period, name)) for n, name in enumerate(clusters)}
        for period in (total["period"] for total in reversed(report.totals))
    ]
    return shown(Table(f"{measure.heading} by month", [Column("period", "Month"), *columns], rows))


def _top_groups(report: UsageReport, last_month: UsageReport, month: str) -> parts.Shown:
    """In service units where the report has them."""
    measure = MEASURES["units"] if report.query.measures else CORE_SECONDS
    totals, latest = (
        Counter({row["group"]: row[measure.key] for row in each.rows}) for each in (report, last_month)
    )
    top = totals.most_common(TOP_GROUPS)
    columns = [
        Column("group", "Group"),
        Column("year", "12 months", 0, measure.per),
        Column("month", month, 0, measure.per),
    ]
    rows = [{"group": group, "year": used, "month": latest[group]} for group, used in top]
    links = [{"group": parts.link("group", name=group)} for group, _ in top]
    return shown(Table(f"Top groups, in {measure.heading.lower()}", columns, rows), links)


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
        found["rejected"] = {"count": RejectedLine.unreviewed().count()}
    if parts.may_view(request, Source):
        stale, failing = stale_sources(now=now), Source.objects.filter(enabled=True, failures__gt=0)
        found["sources"] = {
            "troubled": {**dict.fromkeys(failing.defer("marks"), "failing"), **dict.fromkeys(stale, "stale")}
        }
    return found
