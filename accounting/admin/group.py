"""A group's page."""

from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.admin import parts
from accounting.admin.billing import tables
from accounting.admin.menu import REPORTS_PERMISSION
from accounting.admin.rules.allocations import shown_balances
from accounting.admin.tables import shown
from accounting.billing import budgets
from accounting.billing.allocations.balances import balances
from accounting.billing.allocations.outlook import PACE_DAYS
from accounting.billing.changes.checks import units_in_use
from accounting.billing.models import Allocation, Budget, Funding, StatementLine
from accounting.billing.rules.former_names import lines_of
from accounting.common.periods import DAY, Interval
from accounting.common.tables import Column, Table
from accounting.reporting import names
from accounting.slurm.models import LimitChange
from accounting.usage.grouping import Grouping
from accounting.usage.models import GroupAlias, Run
from accounting.usage.organization import LEVELS, FullNames, Organization
from accounting.usage.reports.columns import CORE_SECONDS

LATEST, HEAVIEST = 10, 50
_EFFICIENCY = ("cpu_efficiency_percent", "idle_core_seconds", "waste_cost", "failure_percent")
_SUMMARY = ("core_seconds", "gpu_seconds", "cost", "runs", "active_users", "wait_mean_seconds")
_SUMMARY_RATIOS = ("memory_efficiency_percent", "time_limit_use_percent", *_EFFICIENCY)


def group_page(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm(REPORTS_PERMISSION):
        raise PermissionDenied
    name, now = request.GET.get("name", ""), timezone.now()
    if name not in names.groups(Visibility.of(request.user)):
        raise Http404
    context = _usage(request, name, now) | _records(request, name, now)
    return parts.page(
        request,
        "group",
        title=f"Group {FullNames([name]).beside('group', name)}",
        name=name,
        place=_place(name),
        joined=_joined(request, name),
        **context,
    )


def _place(name: str) -> list[tuple[str, str]]:
    """Its units from the top down, each with its link."""
    path, full = Organization().path(name, timezone.localdate()), FullNames()
    return [
        (full.beside(level, code), parts.link("explorer", by="group", **{level: code}))
        for level, code in zip(LEVELS, path, strict=False)
    ]


def _joined(request: HttpRequest, name: str) -> list[tuple[GroupAlias, str | None]]:
    """The aliases that book this name to other groups, each with that group's link if the user may see it."""
    visibility = Visibility.of(request.user)
    return [
        (alias, parts.link("group", name=alias.group) if visibility.allows(alias.group) else None)
        for alias in GroupAlias.objects.filter(name=name).exclude(group=name).select_related("cluster")
    ]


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
    units = ("units",) * units_in_use()
    monthly, summary = (
        report("cluster", (*units, "cost"), Interval.MONTH),
        (*units, *_SUMMARY, *_SUMMARY_RATIOS),
    )
    if not monthly.rows:
        return found
    users, waits = report("user", summary), ("wait_mean_seconds", "expansion_factor")
    months = [Column("period", "Month"), *parts.measures(("core_seconds", "gpu_seconds", *units, "cost"))]
    return found | {
        "figures": [
            (measure.heading, measure.show(users.totals[0][measure.key]))
            for measure in parts.measures(summary)
        ],
        "charts": parts.charts(monthly, CORE_SECONDS.key),
        "months": shown(Table("Usage by month", months, monthly.totals[::-1])),
        "users": ranking("Users", "user", users.rows, (*units, *_EFFICIENCY)),
        "queues": ranking("Queues", "queue", report("queue", waits).rows, waits),
    }


def _records(request: HttpRequest, name: str, now: datetime) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if parts.may_view(request, Allocation):
        today = timezone.localdate(now)
        own = balances(on=today, since=today - PACE_DAYS * DAY, groups=[name])
        found["balances"] = own and shown_balances(own, on=today, visibility=Visibility.of(request.user))
        last = {
            each.account: each
            for each in LimitChange.objects.filter(group=name, succeeded=True)
            .reverse()
            .select_related("cluster")
        }
        found["held"] = [each for each in last.values() if each.action == LimitChange.Action.HOLD]
    if parts.may_view(request, Budget):
        latest = Budget.objects.filter(group=name)[:LATEST]
        found["budgets"] = parts.budgets_table("Budgets", budgets.statuses(latest, now=now))
    if parts.may_view(request, Funding):
        shares = Funding.objects.filter(group=name).select_related("cluster", "cost_centre")
        columns = parts.texts(first_date="From", centre="Cost centre", cluster="Cluster", part="For")
        rows = [
            vars(row)
            | {"centre": row.cost_centre, "cluster": row.cluster or "any", "part": row.part or "all"}
            for row in shares
        ]
        found["funding"] = shown(Table("Funding", [*columns, Column("share", "Share (%)", 2)], rows))
    if parts.may_view(request, StatementLine):
        lines = StatementLine.objects.filter(lines_of([name])).select_related("statement")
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
