"""Tables and charts in the form that templates take, and those that several pages show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.admin.base import address
from accounting.billing import budgets
from accounting.common import charts
from accounting.common.tables import Column, Table
from accounting.usage.groups.organization import NAMED, FullNames
from accounting.usage.models import Run
from accounting.usage.reports import chart
from accounting.usage.reports.columns import CORE_SECONDS
from accounting.usage.reports.query import UsageReport
from accounting.usage.runs.queries import latest_ids, runs_with_ids

_FEW = 500
# A chart that leaves room for its table, and one for a phone.
BESIDE_A_TABLE = replace(charts.PAGE, width=620, labels=6), charts.PHONE
Shown = dict[str, object]
Link = Callable[[Any], str | None]
# By column, a function from a row to its cell's address; or each row's addresses by column.
Links = Mapping[str, Link] | Sequence[Mapping[str, str]]


def shown(table: Table, links: Links | None = None, *, bars: str = "", limit: int | None = None) -> Shown:
    """Return a table as `admin/table.html` takes it, with full names beside logins.

    The column `bars` is drawn as well. Rows past `limit` are only counted.
    """
    links, rows = links or {}, table.rows[:limit]
    if isinstance(links, Mapping):
        links = [{key: link(row) or "" for key, link in links.items() if key in row} for row in rows]
    longest = max((row[bars] or 0 for row in rows), default=0) if bars else 0
    named = {row[each.key] for each in table.columns if each.key in NAMED for row in rows}
    names = FullNames(named if len(named) < _FEW else None)
    cells = [
        [
            {
                "key": column.key,
                "text": names.beside(column.key, column.show(row[column.key])),
                "numeric": column.numeric,
                "address": addresses.get(column.key),
                "bar": f"{100 * (row[bars] or 0) / longest:.1f}" if longest and column.key == bars else None,
            }
            for column in table.columns
        ]
        for row, addresses in zip(rows, links, strict=False)
    ]
    return {"title": table.title, "columns": table.columns, "rows": cells, "count": len(table.rows)}


def usage_charts(report: UsageReport, measure: str) -> list[charts.Chart | None]:
    return [chart.series_chart(report, measure, look=look) for look in BESIDE_A_TABLE]


def texts(**headings: str) -> list[Column]:
    """Return a column of text for each key and heading."""
    return [Column(key, heading) for key, heading in headings.items()]


def local_time(value: datetime | None) -> str | None:
    return None if value is None else f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S}"


def latest_runs(request: HttpRequest, runs: QuerySet[Run], *, limit: int) -> list[Run]:
    """Return the latest of these runs that the user may see."""
    return runs_with_ids(latest_ids(Visibility.of(request.user).runs(runs), limit))


def runs_table(title: str, runs: Sequence[Run]) -> Shown:
    columns = texts(job_id="Job", cluster="Cluster", user="User", name="Name", outcome="Outcome")
    columns += [Column("until", "Counted until"), Column("cores", "Cores", 0), CORE_SECONDS]
    rows = [
        vars(run)
        | {"cluster": run.cluster, "user": run.owner.user, "outcome": run.get_outcome_display()}
        | {"until": local_time(run.counted_until), "core_seconds": run.core_seconds}
        for run in runs
    ]
    return shown(Table(title, columns, rows), [{"job_id": address("run", run.pk)} for run in runs])


def budgets_table(title: str, statuses: Sequence[budgets.Status], *, limit: int | None = None) -> Shown:
    columns = [*texts(holder="For", until="Until", spent="Spent"), Column("percent", "Used %", 1)]
    rows = [
        {
            "holder": status.budget.group or f"Cost centre {status.budget.cost_centre}",
            "until": status.budget.last_date,
            "spent": f"{status.shown('spent')} of {status.limit:,} {status.unit}",
            "percent": status.percent,
            "outlook": status.outlook,
        }
        for status in statuses
    ]
    links = [{"holder": address("budget", status.budget.pk)} for status in statuses[:limit]]
    return shown(Table(title, [*columns, Column("outlook", "Outlook")], rows), links, limit=limit)
