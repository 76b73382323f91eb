"""A user's own page."""

from collections.abc import Iterable

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from accounting.admin.base import page
from accounting.admin.tables import shown, usage_charts
from accounting.billing.allocations.outlook import as_texts
from accounting.people import own, own_balance
from accounting.reporting.storage.render import own_tiles
from accounting.reporting.summaries import figures, usage_by_month
from accounting.slurm import notices
from accounting.usage.models import Run
from accounting.usage.reports.columns import CORE_SECONDS
from accounting.usage.runs.queries import SORTS, runs_with_ids, sorted_runs

_RUNS_A_PAGE = 25


def closed_page(request: HttpRequest) -> HttpResponse:
    """Explain that no runs are shown until staff confirm that sign-in names are logins."""
    return page(request, "accounting/own", title="Your usage")


def listed(ids: Iterable[int]) -> list[tuple[Run, str, list[str]]]:
    """Return the runs with their core-hours and hints, as `own_runs.html` takes them."""
    hints = own.hints_for(runs := runs_with_ids(ids))
    return [(run, CORE_SECONDS.show(run.core_seconds), hints[run.pk]) for run in runs]


def own_page(request: HttpRequest) -> HttpResponse:
    if not own.open_clusters().exists():
        raise Http404
    now, sort = timezone.now(), request.GET.get("sort", "")
    found = own.OwnUsage.of(request.user, now=now)
    runs = own.own_runs(request.user).order_by("-counted_until", "-pk")
    runs = sorted_runs(runs, sort) if sort in SORTS else runs
    paged = Paginator(runs.values_list("pk", flat=True), _RUNS_A_PAGE).get_page(request.GET.get("page"))
    amounts = ("runs", "core_seconds", "gpu_seconds")
    keys = (*amounts, *found.whole.query.measures)
    return page(
        request,
        "accounting/own",
        title="Your usage",
        clusters=own.open_clusters(),
        span=found.whole.span,
        figures=figures(found.whole.totals[0], keys) if found.whole.rows else [],
        charts=usage_charts(found.monthly, CORE_SECONDS.key),
        months=shown(usage_by_month(found.monthly, amounts)),
        # Tiles, since a phone has no room for a table's columns.
        balances=list(zip(as_texts(found.balances), found.balances, strict=True)),
        limits=own_balance.limits(found.groups, now=now),
        stops=notices.stops(found.groups, today=timezone.localdate(now)),
        token_name=f"hpcbalance {timezone.localtime(now):%Y-%m-%d %H:%M:%S}",
        storage=own_tiles(found.storage),
        page=paged,
        sorts={"": "latest", **{name: label for name, (label, _) in SORTS.items()}},
        sort=sort if sort in SORTS else "",
        own_runs=listed(paged),
    )
