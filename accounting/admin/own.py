"""A user's own page."""

from collections.abc import Iterable
from datetime import date

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from accounting.admin import parts
from accounting.admin.tables import shown
from accounting.billing.allocations.balances import Balance
from accounting.billing.allocations.outlook import balances_table
from accounting.common.tables import Column, Table
from accounting.people import own
from accounting.usage.models import Run
from accounting.usage.reports.columns import CORE_SECONDS
from accounting.usage.run_queries import SORTS, runs_with_ids, sorted_runs

_RUNS_A_PAGE = 25


def closed_page(request: HttpRequest) -> HttpResponse:
    """Until staff say so, someone else may have this user's name as their login."""
    return parts.page(request, "own", title="Your usage")


def listed(ids: Iterable[int]) -> list[tuple[Run, str, list[str]]]:
    """For `own_runs.html`."""
    hints = own.hints_for(runs := runs_with_ids(ids))
    return [(run, CORE_SECONDS.show(run.core_seconds), hints[run.pk]) for run in runs]


def own_page(request: HttpRequest) -> HttpResponse:
    if not own.open_clusters().exists():
        raise Http404
    now, sort = timezone.now(), request.GET.get("sort", "")
    found = own.OwnUsage.of(request.user, now=now)
    runs = own.own_runs(request.user).order_by("-counted_until", "-pk")
    runs = sorted_runs(runs, sort) if sort in SORTS else runs
    page = Paginator(runs.values_list("pk", flat=True), _RUNS_A_PAGE).get_page(request.GET.get("page"))
    keys = ("runs", "core_seconds", "gpu_seconds", *found.whole.query.measures)
    months = [Column("period", "Month"), *parts.measures(("runs", "core_seconds", "gpu_seconds"))]
    totals = found.whole.totals if found.whole.rows else []
    return parts.page(
        request,
        "own",
        title="Your usage",
        clusters=own.open_clusters(),
        span=found.whole.span,
        figures=[
            (each.heading, each.show(total[each.key])) for total in totals for each in parts.measures(keys)
        ],
        charts=parts.charts(found.monthly, CORE_SECONDS.key),
        months=shown(Table("Usage by month", months, found.monthly.totals[::-1])),
        balances=_balances(found.balances, on=timezone.localdate(now)),
        page=page,
        sorts={"": "latest", **{name: label for name, (label, _) in SORTS.items()}},
        sort=sort if sort in SORTS else "",
        own_runs=listed(page),
    )


def _balances(found: list[Balance], *, on: date) -> list[dict[str, str]]:
    """As texts for tiles. A phone has no room for a table's columns."""
    table = balances_table(found, on=on)
    return [
        {each.key: each.show(row[each.key]) for each in table.columns if row[each.key] is not None}
        | {"unit": balance.unit}
        for row, balance in zip(table.rows, found, strict=True)
    ]
