"""A group's page."""

from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing import budgets
from accounting.billing.admin import tables
from accounting.billing.admin.pages import shown
from accounting.billing.models import Budget, Funding, StatementLine
from accounting.pages import names, parts
from accounting.pages.menu import REPORTS_PERMISSION
from accounting.usage.grouping import Grouping
from accounting.usage.models import GroupAlias, Run
from accounting.usage.periods import Interval
from accounting.usage.reports.columns import CORE_SECONDS
from accounting.usage.tables import Column, Table

LATEST, HEAVIEST = 10, 50
_EFFICIENCY = ("cpu_efficiency_percent", "idle_core_seconds", "idle_cost", "failure_percent")
_SUMMARY = ("core_seconds", "gpu_seconds", "cost", "runs", "active_users", "wait_mean_seconds")
_SUMMARY_RATIOS = ("memory_efficiency_percent", "time_limit_use_percent", *_EFFICIENCY)


def group_page(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm(REPORTS_PERMISSION):
        raise PermissionDenied
    name, now = request.GET.get("name", ""), timezone.now()
    if name not in names.groups(Visibility.of(request.user)):
        raise Http404
    context = _usage(request, name, now) | _records(request, name, now)
    return parts.page(request, "group", title=f"Group {name}", name=name, **context)


def _usage(request: HttpRequest, name: str, now: datetime) -> dict[str, Any]:
    span = parts.twelve_months(now)
    scope = {"group": name, **parts.days(span)}

    def report(by: str, measures: tuple[str, ...], interval: Interval = Interval.TOTAL) -> Any:
        options = {"by": (by,), "measures": measures, "interval": interval, "filters": {"group": [name]}}
        return parts.report(request, span, now=now, **options)

    def ranking(title: str, by: str, rows: list[dict[str, Any]], keys: tuple[str, ...]) -> parts.Shown:
        top = sorted(rows, key=lambda row: -row[CORE_SECONDS.key])[:HEAVIEST]
        columns = [Column(by, by.capitalize()), *parts.measures(("core_seconds", "runs", *keys))]
        links = [{by: parts.link("accounting_run_changelist", **scope, **{by: row[by]})} for row in top]
        title += f": the heaviest {HEAVIEST} of {len(rows):,}" if len(rows) > HEAVIEST else ""
        return shown(Table(title, columns, top), links if parts.may_view(request, Run) else None)

    found = {
        "span": span,
        "explorer": parts.link("explorer", by="user", **scope),
        "waste": parts.link("waste", **scope),
    }
    monthly = report("cluster", ("cost",), Interval.MONTH)
    if not monthly.rows:
        return found
    users, waits = report("user", (*_SUMMARY, *_SUMMARY_RATIOS)), ("wait_mean_seconds", "expansion_factor")
    months = [Column("period", "Month"), *parts.measures(("core_seconds", "gpu_seconds", "cost"))]
    return found | {
        "figures": [
            (measure.heading, measure.show(users.totals[0][measure.key]))
            for measure in parts.measures((*_SUMMARY, *_SUMMARY_RATIOS))
        ],
        "charts": parts.charts(monthly, CORE_SECONDS.key),
        "months": shown(Table("Usage by month", months, monthly.totals[::-1])),
        "users": ranking("Users", "user", users.rows, _EFFICIENCY),
        "queues": ranking("Queues", "queue", report("queue", waits).rows, waits),
    }


def _records(request: HttpRequest, name: str, now: datetime) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if parts.may_view(request, Budget):
        latest = Budget.objects.filter(group=name)[:LATEST]
        found["budgets"] = parts.budgets_table("Budgets", budgets.statuses(latest, now=now))
    if parts.may_view(request, Funding):
        shares = Funding.objects.filter(group=name).select_related("cluster", "cost_centre")
        columns = parts.texts(first_date="From", centre="Cost centre", cluster="Cluster")
        rows = [vars(row) | {"centre": row.cost_centre, "cluster": row.cluster or "any"} for row in shares]
        found["funding"] = shown(Table("Funding", [*columns, Column("share", "Share (%)", 2)], rows))
    if parts.may_view(request, StatementLine):
        lines = StatementLine.objects.filter(group=name).select_related("statement")
        recent = list(lines.order_by("-statement_id", "position")[:LATEST])
        # One table has one currency.
        recent = [line for line in recent if line.currency == recent[0].currency]
        if recent:
            table = tables.lines("Latest statement lines", recent, currency=recent[0].currency, linked=True)
            found["lines"] = table | {"total": None}
    if parts.may_view(request, Run):
        runs = Run.objects.filter(Grouping.load().runs_of({name}, zone=timezone.get_default_timezone()))
        found["runs"] = parts.runs_table(request, "Latest runs", runs, limit=LATEST)
    if parts.may_view(request, GroupAlias):
        aliases = GroupAlias.objects.filter(group=name).select_related("cluster")
        columns = parts.texts(
            name="Scheduler’s name", cluster="Cluster", first_date="From", last_date="Until"
        )
        rows = [vars(alias) | {"cluster": alias.cluster or "any"} for alias in aliases]
        found["aliases"] = shown(Table("Aliases", columns, rows))
    return found
