"""A group's page."""

from datetime import date, datetime
from typing import Any

from django.contrib.auth.decorators import permission_required
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from accounting.access.visibility import VIEW_REPORTS, Visibility
from accounting.admin.base import days, followed, link, may_view, page
from accounting.admin.billing import tables
from accounting.admin.reports import storage
from accounting.admin.rules.allocations import first_shown, shown_balances
from accounting.admin.tables import Shown, budgets_table, latest_runs, runs_table, shown, texts, usage_charts
from accounting.billing import budgets
from accounting.billing.allocations.balances import balances
from accounting.billing.allocations.projection import PACE_DAYS
from accounting.billing.models import Allocation, Budget, FallbackPayer, Funding, StatementLine
from accounting.billing.rules.naming import lines_of
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY
from accounting.common.tables import Column, Table
from accounting.reporting import names
from accounting.reporting.summaries import GroupSummary
from accounting.slurm.models import LimitChange
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.organization import LEVELS, FullNames, Organization
from accounting.usage.models import GroupAlias, Run
from accounting.usage.reports.columns import CORE_SECONDS

LATEST = 10


@permission_required(VIEW_REPORTS, raise_exception=True)
def group_page(request: HttpRequest) -> HttpResponse:
    name, now = request.GET.get("name", ""), timezone.now()
    name = followed(request, name) or name
    if name not in names.groups(Visibility.of(request.user)):
        raise Http404
    context: dict[str, Any] = _usage(request, name, now) | _records(request, name, now)
    return page(
        request,
        "accounting/group",
        title=f"Group {FullNames([name]).beside('group', name)}",
        name=name,
        place=_place(name),
        joined=_joined(request, name),
        storage=storage.of_group(request, name),
        **context,
    )


def _place(name: str) -> list[tuple[str, str]]:
    """Return the group's units from the top down, each with its link."""
    path, full = Organization().path(name, timezone.localdate()), FullNames()
    return [
        (full.beside(level, code), link("explorer", by="group", **{level: code}))
        for level, code in zip(LEVELS, path, strict=False)
    ]


def _joined(request: HttpRequest, name: str) -> list[tuple[GroupAlias, str | None]]:
    """Return the aliases that book this name to other groups, with the links that the user may follow."""
    visibility = Visibility.of(request.user)
    return [
        (alias, link("group", name=alias.group) if visibility.allows(alias.group) else None)
        for alias in GroupAlias.objects.filter(name=name).exclude(group=name).select_related("cluster")
    ]


def _usage(request: HttpRequest, name: str, now: datetime) -> dict[str, object]:
    summary = GroupSummary(name, Visibility.of(request.user), now=now)
    scope = {"group": name, **days(summary.span)}

    def with_runs(table: Table, by: str) -> Shown:
        links = [{by: link("accounting_run_changelist", **scope, **{by: row[by]})} for row in table.rows]
        return shown(table, links if may_view(request, Run) else None)

    found: dict[str, object] = {
        "span": summary.span,
        "explorer": link("explorer", by="user", **scope),
        "waste": link("waste", **scope),
    }
    if not summary.monthly.rows:
        return found
    return found | {
        "figures": summary.figures(),
        "charts": usage_charts(summary.monthly, CORE_SECONDS.key),
        "months": shown(summary.by_month()),
        "users": with_runs(summary.users(), "user"),
        "queues": with_runs(summary.queues(), "queue"),
    }


def _payers(request: HttpRequest, name: str, today: date) -> dict[str, object]:
    found: dict[str, object] = {}
    # Leaders see no funding, but they see what the e-mail tells them.
    if may_view(request, Funding) or may_view(request, StatementLine):
        found["endings"] = budgets.endings(Rules.current(), today=today, groups=[name])
    if may_view(request, Funding):
        shares = Funding.objects.filter(group=name).select_related("cluster", "cost_centre")
        columns = texts(first_date="From", centre="Cost centre", ends="Ends", cluster="Cluster", part="For")
        rows = [
            vars(row)
            | {"centre": row.cost_centre, "ends": row.cost_centre.last_date}
            | {"cluster": row.cluster or "any", "part": row.part or "all"}
            for row in shares
        ]
        found["funding"] = shown(Table("Funding", [*columns, Column("share", "Share (%)", 2)], rows))
    if may_view(request, FallbackPayer):
        rows = [
            vars(row) | {"centre": row.cost_centre, "ends": row.cost_centre.last_date}
            for row in FallbackPayer.objects.filter(group=name).select_related("cost_centre")
        ]
        columns = texts(first_date="From", last_date="To", centre="Cost centre", ends="Ends")
        found["fallbacks"] = shown(Table("Fallback payer, for what the shares leave", columns, rows))
    return found


def _records(request: HttpRequest, name: str, now: datetime) -> dict[str, object]:
    today = timezone.localdate(now)
    found = _payers(request, name, today)
    if may_view(request, Allocation):
        own = balances(on=today, since=first_shown(request, today - PACE_DAYS * DAY), groups=[name])
        found["balances"] = own and shown_balances(request, own, on=today)
        changes = LimitChange.objects.filter(group=name, succeeded=True).select_related("cluster")
        last = {each.account: each for each in changes.reverse()}
        found["held"] = [each for each in last.values() if each.action == LimitChange.Action.HOLD]
    if may_view(request, Budget):
        latest = Budget.objects.filter(group=name)[:LATEST]
        found["budgets"] = budgets_table("Budgets", budgets.statuses(latest, now=now))
    if may_view(request, StatementLine):
        lines = StatementLine.objects.filter(lines_of([name])).select_related("statement")
        recent = list(lines.order_by("-statement_id", "position")[:LATEST])
        # One table has one currency.
        recent = [line for line in recent if line.currency == recent[0].currency]
        if recent:
            table = tables.lines("Latest statement lines", recent, currency=recent[0].currency, linked=True)
            found["lines"] = table | {"total": None}
    if may_view(request, Run):
        runs = Run.objects.filter(Grouping.load().runs_of({name}, zone=timezone.get_default_timezone()))
        found["runs"] = runs_table("Latest runs", latest_runs(request, runs, limit=LATEST))
    if may_view(request, GroupAlias):
        aliases = GroupAlias.objects.filter(group=name).select_related("cluster")
        columns = texts(name="Scheduler’s name", cluster="Cluster", first_date="From", last_date="Until")
        rows = [vars(alias) | {"cluster": alias.cluster or "any"} for alias in aliases]
        found["aliases"] = shown(Table("Aliases", columns, rows))
    return found
