"""The Storage page, and the parts of other pages that show storage."""

from dataclasses import replace
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone

from accounting.access.visibility import AnyUser, Visibility
from accounting.admin.base import days, link, may_view
from accounting.admin.tables import BESIDE_A_TABLE, Shown, shown, texts
from accounting.billing.models import Allocation, Fee, StatementLine, StorageAllocation
from accounting.common import charts
from accounting.common.periods import Period, months_later
from accounting.common.tables import Column, Table, plain
from accounting.reporting.selection import Selection
from accounting.reporting.storage import render
from accounting.reporting.storage.loaded import LoadedStorage
from accounting.reporting.storage.query import UnknownFilesystem, check_filesystems, storage_report
from accounting.reporting.storage.standing import METHOD, Standing, standing
from accounting.storage import sizes
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.reports.query import Row, UsageQuery

Context = dict[str, Any]
_LISTED = 50


def answer(selection: Selection, user: AnyUser) -> Context | str | bytes:
    storage, visibility, today = LoadedStorage(), Visibility.of(user), timezone.localdate()
    query = visibility.usage(selection.query)
    if not (storage.is_loaded or selection.format):
        return {"is_empty": True}
    try:
        check_filesystems(storage, query, visibility)
    except UnknownFilesystem as error:
        raise ValidationError(f"filesystem: {error}") from error
    report = storage_report(storage=storage, query=query, today=today)
    if selection.format == "svg":
        look = replace(charts.FILE, caption=f"{selection.period.first_date} to {selection.period.last_date}")
        if chart := render.storage_chart(report, look):
            return chart.svg
        raise ValidationError(f"There is no chart: it needs storage, and at most {charts.MAX_BARS} periods.")
    if selection.format:
        return render.render(report, format=selection.format)
    reports = [report]
    if selection.by != "filesystem":
        reports.insert(
            0, storage_report(storage=storage, query=replace(query, by=("filesystem",)), today=today)
        )
    found = standing(storage=storage, query=query, today=today)
    links = {
        "filesystem": lambda row: selection.address(filesystem=row["filesystem"]),
        "group": lambda row: _group_link(row) or selection.address(group=NO_NAME, by="owner"),
    }
    return _today(found) | {
        "hints": report.hints,
        "method": any("outlook" in row for row in found.filesystems) and METHOD,
        "sizeless": [row["filesystem"] for row in found.filesystems if row.get("outlook") == "no_size"],
        "growth": [
            (
                [render.storage_chart(each, look) for look in (charts.PAGE, charts.PHONE)],
                shown(render.growth_table(each), links, limit=_LISTED),
            )
            for each in reports
            if each.rows
        ],
        "ungrouped": _ungrouped(found, user),
    }


def on_first_page(request: HttpRequest) -> Context | None:
    if not (storage := LoadedStorage()).is_loaded:
        return None
    query = Visibility.of(request.user).usage(UsageQuery())
    found = standing(storage=storage, query=query, today=timezone.localdate())
    counts = {"near_quota": len(found.near_quota), "ungrouped": len(found.ungrouped)}
    return {"filesystems": render.tiles(found.filesystems), **counts} if found.filesystems else None


def of_group(request: HttpRequest, name: str) -> Context:
    """Return what a group holds, its last twelve months, and the space and fees that the user may see."""
    storage, today, found = LoadedStorage(), timezone.localdate(), space_and_fees(request, name)
    if not storage.known_to([name]):
        return found
    span = Period(months_later(today, -11), months_later(today, 1))
    query = UsageQuery(by=("filesystem",), filters={"group": [name]}).during(span)
    report = storage_report(storage=storage, query=query, today=today)
    months = [row for row in reversed(report.totals) if row[render.PEAK.key] is not None]
    return found | {
        **_today(standing(storage=storage, query=query, today=today)),
        "hints": report.rows and report.hints,
        "link": link("storage", group=name, by="user", **days(span)),
        "charts": [render.storage_chart(report, look) for look in BESIDE_A_TABLE if report.rows],
        "months": shown(replace(render.totals_table(report), title="Storage by month", rows=months)),
    }


def _today(found: Standing) -> Context:
    near = shown(render.quota_table(found), {"group": _group_link}, limit=_LISTED)
    return {"filesystems": render.tiles(found.filesystems), "near": near}


def _group_link(row: Row) -> str | None:
    return None if row["group"] == NO_NAME else link("group", name=row["group"])


def _ungrouped(found: Standing, user: AnyUser) -> Shown:
    table = render.ungrouped_table(found)
    if user.has_perm("accounting.add_groupalias"):
        rows = [{**row, "remedy": "Add an alias"} for row in table.rows]
        owner, *others = table.columns
        table = replace(table, columns=[owner, Column("remedy", "Group"), *others], rows=rows)

    def alias(row: Row) -> str:
        return link("accounting_groupalias_add", name=row["owner"], filesystem=row["filesystem"])

    return shown(table, {"remedy": alias}, limit=_LISTED)


def space_and_fees(request: HttpRequest, name: str) -> Context:
    tables, terms = {}, texts(fee=f"Fee ({settings.CURRENCY})", first_date="From", last_date="To")
    # A leader may open neither list, but sees the group's other allocations and what it is billed.
    if may_view(request, StorageAllocation) or may_view(request, Allocation):
        rows = [
            vars(row)
            | {"size": sizes.spelt(row.size), "filesystem": row.filesystem or "each"}
            | {
                "fee": row.fee and f"{plain(row.fee)} a {row.per}",
                "holder": row.group or ("some groups" if row.matching or row.excepting else "every group"),
            }
            for row in StorageAllocation.objects.filter(group__in=[name, ""])
            if row.is_for(name)
        ]
        columns = [*texts(size="Size", holder="For", filesystem="File system"), *terms]
        tables["spaces"] = Table("Storage allocations", columns, rows)
    if may_view(request, Fee) or may_view(request, StatementLine):
        own = Fee.objects.filter(group=name)
        rows = [vars(row) | {"fee": row.quote} for row in own]
        tables["fees"] = Table("Fees", [*texts(description="For"), *terms], rows)
    return {key: shown(table) for key, table in tables.items() if table.rows}
