"""The tab that says why a group's bill has changed."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse

from accounting.access.visibility import VIEW_REPORTS
from accounting.admin.base import days, link
from accounting.admin.group.frame import Frame
from accounting.admin.tables import Shown, shown, texts
from accounting.billing.closing.months import parse_month
from accounting.common.periods import DAY
from accounting.common.tables import Column, Table
from accounting.reporting.costs import wording
from accounting.reporting.costs.changes import BillChange, NotComparable, Row, bill_change
from accounting.reporting.costs.prices import Cause
from accounting.usage.groups.organization import FullNames


class _Figure(Column):
    def show(self, value: object) -> str:
        return str(value)


@permission_required([VIEW_REPORTS, "accounting.view_statementline"], raise_exception=True)
def bill_change_page(request: HttpRequest) -> HttpResponse:
    group = Frame.by(request)
    try:
        month = parse_month(request.GET.get("month") or f"{group.today:%Y-%m}")
    except ValueError as error:
        return group.page("change", status=400, problem=error)
    steps = {"earlier": month.first_date - DAY, "later": month.end_date}
    context: dict[str, object] = {key: day for key, day in steps.items() if day <= group.today}
    context["month"] = month.first_date
    try:
        change = bill_change(group.name, month, today=group.today)
    except NotComparable as error:
        return group.page("change", problem=error, **context)
    return group.page(
        "change",
        change=change,
        sentences=wording.sentences(change),
        cautions=list(wording.cautions(change)),
        tables=[_table(change, by, rows) for by, rows in change.breakdowns.items() if _says_more(by, rows)],
        **context,
    )


def _says_more(by: str, rows: Sequence[Row]) -> bool:
    """Tell whether a breakdown has rows of its own. Without jobs, two would repeat the sources."""
    return any(row.kind == by for row in rows) if by in ("user", "queue") else bool(rows)


def _signed(amount: Decimal) -> str:
    return f"{amount:+,}" if amount else f"{abs(amount)}"


def _filters(change: BillChange, runs: Mapping[str, str]) -> dict[str, object]:
    """Return a row's filters as the list of runs takes them."""
    ids = {each.name: each.pk for month in change.sides for each in month.rules.clusters}
    return dict(
        ("cluster__id__exact", ids[name]) if key == "cluster" else (key, name) for key, name in runs.items()
    )


def _table(change: BillChange, by: str, rows: Sequence[Row]) -> Shown:
    full = FullNames({row.name for row in rows if row.kind == "user"})
    cells = [
        {
            "cause": wording.CAUSES[Cause(row.kind)][0] if by == "price" else "",
            "what": full.beside(row.kind, row.name) + "".join(f", {e}" for e in (row.note, row.measure) if e),
            "before": wording.figure(row, 0),
            "now": wording.figure(row, 1),
            "change": "unknown" if any(row.is_incomplete) and not row.change else _signed(row.change),
        }
        for row in rows
    ]
    links = [
        {
            key: link(
                "accounting_run_changelist",
                group=change.group,
                **days(month.days),
                **_filters(change, row.runs),
            )
            for key, month in zip(("before", "now"), change.sides, strict=True)
        }
        if row.runs is not None
        else {}
        for row in rows
    ]
    names = texts(cause="Cause", what="What") if by == "price" else texts(what=by.capitalize())
    before, now = map(wording.days_of, change.sides)
    headings = {"before": before, "now": now, "change": f"Change ({change.now.currency})"}
    columns = [*names, *(_Figure(key, heading, 0) for key, heading in headings.items())]
    total = {"total": _signed(change.difference), "total_label": "Difference between the two bills"}
    return shown(Table(f"By {by}", columns, cells), links) | total
