"""The tabs behind the first view of a group's page. Each returns its template's context."""

from collections.abc import Mapping

from django.db.models import Sum
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.admin import bill
from accounting.admin.base import days, link, may_view
from accounting.admin.billing import tables
from accounting.admin.group.frame import Frame
from accounting.admin.reports import storage
from accounting.admin.rules.allocations import first_shown, shown_balances
from accounting.admin.tables import Shown, budgets_table, latest_runs, runs_table, shown, texts, usage_charts
from accounting.billing import budgets, money
from accounting.billing.allocations.balances import balances
from accounting.billing.allocations.projection import PACE_DAYS
from accounting.billing.bills.tables import payers_table
from accounting.billing.models import Budget, FallbackPayer, Funding, StatementLine
from accounting.billing.rules.naming import lines_of, visible_lines
from accounting.common.periods import DAY
from accounting.common.tables import Column, Table
from accounting.usage.groups.grouping import Grouping
from accounting.usage.models import GroupAlias, Run
from accounting.usage.reports.columns import CORE_SECONDS

Context = Mapping[str, object]
LATEST = 10


def allocations(group: Frame) -> Context:
    request, today, found = group.request, group.today, dict[str, object]()
    if group.has_allocations:
        own = balances(on=today, since=first_shown(request, today - PACE_DAYS * DAY), groups=[group.name])
        found["balances"] = own and shown_balances(request, own, on=today)
        found["ended"] = link("group", name=group.name, all=1)
    if group.has_budgets:
        latest = Budget.objects.filter(group=group.name)[:LATEST]
        found["budgets"] = budgets_table("Budgets", budgets.statuses(latest, now=group.now))
    return found


def bills(group: Frame) -> Context:
    found = {**bill.of_group(group.request, group.name), **_payers(group)}
    found["fees"] = storage.space_and_fees(group.request, group.name).get("fees")
    if group.sees_bills:
        found["bills"] = latest_bills(group, 12)
        own = StatementLine.objects.filter(lines_of([group.name])).select_related("statement")
        lines = visible_lines(own, Visibility.of(group.request.user))
        recent = list(lines.order_by("-statement_id", "position")[:LATEST])
        # One table has one currency.
        if recent := [line for line in recent if line.currency == recent[0].currency]:
            table = tables.lines("Latest statement lines", recent, currency=recent[0].currency, linked=True)
            found["lines"] = table | {"total": None}
    return found


def latest_bills(group: Frame, most: int) -> Shown | None:
    """Return the totals of the last closed months in which the group had to pay or got something back."""
    currency, lines = group.rules.currency, StatementLine.objects.filter(lines_of([group.name]))
    totals = (
        lines.filter(currency=currency).values_list("statement__month").annotate(total=Sum("amount_minor"))
    )
    rows = [
        {"month": f"{month:%Y-%m}", "amount": money.from_minor(int(total), currency), "why": "Why it changed"}
        for month, total in totals.exclude(total=0).order_by("-statement__month")[:most]
    ]
    amount = Column("amount", f"Amount ({currency})", money.places(currency))
    table = Table(
        "Latest bills", [Column("month", "Month"), amount, Column("why", "Against the month before")], rows
    )
    links = {
        "month": lambda row: link("bill", group=group.name, period=row["month"]),
        "why": lambda row: link("bill-change", name=group.name, month=row["month"]),
    }
    return shown(table, links) if rows else None


def usage(group: Frame) -> Context:
    summary = group.summary
    scope = {"group": group.name, **days(summary.span)}

    def with_runs(table: Table, by: str) -> Shown:
        links = [{by: link("accounting_run_changelist", **scope, **{by: row[by]})} for row in table.rows]
        return shown(table, links if may_view(group.request, Run) else None)

    if not summary.monthly.rows:
        return reports(group)
    return {
        **reports(group),
        "figures": summary.figures(),
        "charts": usage_charts(summary.monthly, CORE_SECONDS.key),
        "months": shown(summary.by_month()),
        "users": with_runs(summary.users(), "user"),
        "queues": with_runs(summary.queues(), "queue"),
    }


def reports(group: Frame) -> Context:
    scope = {"group": group.name, **days(span := group.summary.span)}
    return {"span": span, "explorer": link("explorer", by="user", **scope), "waste": link("waste", **scope)}


def runs(group: Frame) -> Context:
    if not may_view(group.request, Run):
        return {}
    own = Run.objects.filter(Grouping.load().runs_of({group.name}, zone=timezone.get_default_timezone()))
    return {"runs": runs_table("Latest runs", latest_runs(group.request, own, limit=LATEST))}


def held(group: Frame) -> Context:
    return {"storage": storage.of_group(group.request, group.name)}


def names(group: Frame) -> Context:
    if not may_view(group.request, GroupAlias):
        return {}
    aliases = GroupAlias.objects.filter(group=group.name).select_related("cluster")
    columns = texts(name="Scheduler’s name", cluster="Cluster", first_date="From", last_date="Until")
    rows = [vars(alias) | {"cluster": alias.cluster or "any"} for alias in aliases]
    return {"aliases": shown(Table("Aliases", columns, rows))}


def _payers(group: Frame) -> Context:
    found = {"payers": shown(payers_table(group.paying))} if group.sees_payers else {}
    if may_view(group.request, Funding):
        shares = Funding.objects.filter(group=group.name).select_related("cluster", "cost_centre")
        columns = texts(first_date="From", centre="Cost centre", ends="Ends", cluster="Cluster", part="For")
        rows = [
            vars(row)
            | {"centre": row.cost_centre, "ends": row.cost_centre.last_date}
            | {"cluster": row.cluster or "any", "part": row.part or "all"}
            for row in shares
        ]
        found["funding"] = shown(Table("Funding", [*columns, Column("share", "Share (%)", 2)], rows))
    if may_view(group.request, FallbackPayer):
        rows = [
            vars(row) | {"centre": row.cost_centre, "ends": row.cost_centre.last_date}
            for row in FallbackPayer.objects.filter(group=group.name).select_related("cost_centre")
        ]
        columns = texts(first_date="From", last_date="To", centre="Cost centre", ends="Ends")
        found["fallbacks"] = shown(Table("Fallback payer, for what the shares leave", columns, rows))
    return found
