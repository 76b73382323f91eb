"""The explorer, and the pages on capacity, demand, nodes, waste, storage and the year."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from django.contrib.auth.decorators import permission_required
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import reverse
from django.utils import timezone

from accounting.access.visibility import VIEW_REPORTS, AnyUser, Visibility
from accounting.admin.base import address, link, page, refuse_leaders, with_remedies
from accounting.admin.reports import storage
from accounting.admin.reports.drilling import Drill
from accounting.admin.tables import shown
from accounting.billing.costing import heading
from accounting.common import charts
from accounting.common.files import FILE_TYPES, as_format, attachment, file_response
from accounting.common.periods import Interval
from accounting.common.tables import Table, TooManyRows
from accounting.operating.busy import turn_of
from accounting.reporting import capacity as capacities
from accounting.reporting import demand as demands
from accounting.reporting import nodes as node_figures
from accounting.reporting import waste as wastes
from accounting.reporting.annual.figures import Question
from accounting.reporting.annual.readers import Reader
from accounting.reporting.explorer import Exploration, days, file_name
from accounting.reporting.selection import COMPARISONS, TIME, VIEWS, Selection, parse, quick_periods
from accounting.reporting.storage.filters import StorageFilterSet
from accounting.storage.models import Picture
from accounting.usage.filters import UsageFilterSet, without_blanks
from accounting.usage.models import Utilization
from accounting.usage.reports import chart, columns
from accounting.usage.reports.columns import MEASURES, PERIOD, SHARE_OF
from accounting.usage.reports.query import Row, TooManyPeriods
from scheduler.filters import MAX_PAGE_SIZE

Context = dict[str, Any]
Answer = Callable[[Selection, AnyUser], Context | str | bytes]
_LOOKS = (charts.PAGE, charts.PHONE)
_HALVES = (replace(charts.PAGE, width=500, labels=4), charts.PHONE)
_MOST_CHARTS, _MOST_FIELDS = 24, 4


def _site_page(
    request: HttpRequest, *, name: str, answer: Answer, more: Collection[str] = ()
) -> HttpResponse:
    """Serve a report that sums everyone's usage, and so is closed to group leaders."""
    refuse_leaders(request)
    return _page(request, name=name, answer=answer, known=(*TIME, "interval", "cluster", *more))


@permission_required(VIEW_REPORTS, raise_exception=True)
def annual(request: HttpRequest) -> HttpResponse:
    reader = Reader.of(request.user)
    if (question := Question(request.GET or None, reader=reader)).is_valid():
        return file_response(question.pdf(now=timezone.now()), stem=question.file_stem(), format="pdf")
    return page(
        request,
        "accounting/reports/annual",
        status=400 if question.errors else 200,
        title="Annual report",
        form=question,
        has_storage=Picture.standing().exists(),
        units=[(code, reader.subject(code)) for code in dict.fromkeys([reader.only_unit(), *reader.units])],
        period=request.GET.get("period", timezone.localdate().year),
    )


@permission_required(VIEW_REPORTS, raise_exception=True)
def _page(
    request: HttpRequest,
    *,
    name: str,
    answer: Answer,
    known: Collection[str] | None = None,
    formats: Collection[str] = ("csv", "xlsx"),
    kind: type[UsageFilterSet] = UsageFilterSet,
) -> HttpResponse:
    """Serve a report. `answer` gives the page's context or, if a format is asked for, the file."""
    today = timezone.localdate()
    context: Context = {"title": "Usage by node" if name == "nodes" else name.capitalize()}
    # The form of a page that is refused still shows what was typed.
    selection = replace(parse(QueryDict(), today=today, kind=kind), parameters=without_blanks(request.GET))
    try:
        selection = parse(request.GET, today=today, known=known, formats=formats, kind=kind)
        selection = replace(selection, query=replace(selection.query, is_bounded=True))
        with turn_of(request.user):
            found = answer(selection, request.user)
        if not isinstance(found, dict):
            suffix, content_type = FILE_TYPES[selection.format]
            return attachment(
                found, name=file_name(name, selection.period, suffix), content_type=content_type
            )
        context |= found | {
            "days": days(selection.period),
            "hints": with_remedies(found.get("hints", ()), request.user),
            "downloads": {format.upper(): selection.address(format=format) for format in formats},
        }
    except ValidationError as error:
        context["errors"] = error.messages
    except (TooManyPeriods, TooManyRows) as error:
        context["errors"] = [str(error)]
    context |= _controls(selection, known, kind)
    return page(request, f"accounting/reports/{name}", status=400 if "errors" in context else 200, **context)


def _controls(selection: Selection, known: Collection[str] | None, kind: type[UsageFilterSet]) -> Context:
    given, period = selection.parameters, selection.period
    form = kind(given, Utilization.objects.none()).labelled_form()
    labels = kind.labels()
    measures = {key: heading(measure) for key, measure in MEASURES.items()}
    menus = [
        ("measure", "Measure", measures, selection.measure.key),
        ("by", "By", labels, selection.by),
        ("interval", "Interval", {each.value: each.value for each in Interval}, selection.query.interval),
    ]
    fields = (
        [form[name] for name in labels if name in known] if known else [form[n] for n in (*labels, "basis")]
    )
    is_folded = len(fields) > _MOST_FIELDS
    return {
        "selection": selection,
        "menus": [menu for menu in menus if not known or menu[0] in known],
        "first_day": given.get("from", period.first_date.isoformat()),
        "last_day": given.get("to", period.last_date.isoformat()),
        "fields": [] if is_folded else fields,
        "more_fields": fields if is_folded else [],
        "comparisons": None if known else COMPARISONS,
        "periods": [
            (label, selection.during(quick).address(), quick == period)
            for label, quick in quick_periods(timezone.localdate()).items()
        ],
        "chips": [
            (label, value, selection.address(**{name: [v for v in given.getlist(name) if v != value]}))
            for name, label in labels.items()
            for value in given.getlist(name)
        ],
    }


def _explorer(selection: Selection, user: AnyUser) -> Context | str | bytes:
    found = Exploration(selection=selection, visibility=Visibility.of(user), now=timezone.now())
    if selection.format:
        if (content := found.file(selection.format)) is None:
            raise ValidationError(
                f"There is no chart: it needs usage, and at most {charts.MAX_BARS} periods."
            )
        return content
    drill, key, view = Drill(selection=selection, user=user), selection.measure.key, selection.view
    links, total, comparison = {selection.by: drill.into}, found.total(), found.comparison()
    if view == "ranking":
        links[key] = drill.into
    context: Context = {
        "heading": f"{found.value.heading} by {columns.dimension_labels()[selection.by]}",
        "hints": found.whole.hints,
        "before": days(found.before),
        "caveat": found.caveat(),
        "share_of": total.get(SHARE_OF.key),
        "running": selection.period.end_date > timezone.localdate(),
        "figures": [(column.heading, column.show(total[column.key])) for column in found.comparison_columns],
        "views": [(label, selection.address(view=name), name == view) for name, label in VIEWS.items()],
        "runs": drill.runs(selection.query.filters, selection.period),
        "lost_filters": drill.lost_filters(),
        "tables": [
            shown(comparison, links=links, bars=key if view == "ranking" else "", limit=MAX_PAGE_SIZE)
        ],
    }
    if user.has_perm("accounting.add_scheduledreport"):
        start = {"view": selection.address(without=TIME)[1:] or "by=group", "name": context["heading"]}
        context["schedule"] = link("accounting_scheduledreport_add", **start)
    if view == "table":
        context["tables"].append(shown(found.by_period(), links=links, limit=MAX_PAGE_SIZE))
    if view == "series" and found.series.rows:
        context["charts"] = [
            chart.series_chart(found.series, key, link=drill.into, look=look) for look in _LOOKS
        ]
        context["tables"].append(shown(found.charted(), limit=MAX_PAGE_SIZE))
    return context


def _capacity(selection: Selection, user: AnyUser) -> Context | str | bytes:
    found = capacities.capacity_rows(query=selection.query, period=selection.period, now=timezone.now())
    if selection.format:
        cores, gpus = capacities.CORES.columns, capacities.GPUS.columns
        rows = [row for each in found.values() for row in each]
        table = Table("Capacity", [capacities.CLUSTER, PERIOD, *cores, capacities.FLAG, *gpus], rows)
        return as_format(selection.format, table)
    clusters = []
    for name, rows in found.items():
        flags: dict[str, list[str]] = {}
        for row in rows:
            if row["flag"]:
                flags.setdefault(row["flag"], []).append(row["period"])
        resources = []
        for each in (capacities.CORES, capacities.GPUS):
            if each.applies(rows):
                drawn = [capacities.capacity_chart(rows, look=look, layout=each) for look in _LOOKS]
                table = Table(f"{each.measure.heading} of {name}", [PERIOD, *each.columns], rows)
                resources.append((drawn, shown(table, limit=MAX_PAGE_SIZE)))
        clusters.append((name, flags, resources))
    return {"clusters": clusters}


def _nodes(selection: Selection, user: AnyUser) -> Context | str | bytes:
    sort, now = selection.parameters.get("sort", "node"), timezone.now()
    if sort != "node" and sort.removeprefix("-") not in node_figures.FIGURES:
        raise ValidationError(f"sort: Give node or one of: {', '.join(node_figures.FIGURES)}.")
    report = node_figures.node_report(selection.query, now=now)
    table = node_figures.nodes_table(report, sort=sort)
    if selection.format:
        return as_format(selection.format, table)
    drill = Drill(selection=selection, user=user)

    def runs_on(row: Row) -> str | None:
        return drill.runs({name: [row[name]] for name in ("cluster", "node")}, selection.period)

    sorting = {key: selection.address(sort=f"-{key}" if key == sort else key) for key in node_figures.FIGURES}
    sorting["node"] = selection.address(sort="node")
    listed = shown(table, links={"node": runs_on}, limit=MAX_PAGE_SIZE)
    listed["sorting"] = [(column, sorting.get(column.key, "")) for column in table.columns]
    heat = node_figures.heat_map(selection.query, table.rows, sort=sort, now=now) if table.rows else None
    return {"table": listed, "heat": heat, "hints": report.hints, "sort": sort, "sorted_by": sort.lstrip("-")}


def _demand(selection: Selection, user: AnyUser) -> Context | str | bytes:
    now = timezone.now()
    found, hints = demands.demands(selection.query, now=now)
    table = Table("Demand", demands.COLUMNS, [each.row for each in found])
    waits = demands.waits_table(selection.query, now=now)
    if selection.format:
        return as_format(selection.format, table, waits)

    def narrowed(row: Row) -> str:
        part = row["demand"]
        within = {part.dimension: part.name} if part.dimension else {}
        return selection.address(cluster=part.cluster, **within)

    charted = [each for each in found if each.dimension != "queue" or "queue" in selection.query.filters]
    return {
        "verdict": demands.verdict(found),
        "hints": hints,
        "table": shown(table, links={"part": narrowed}, bars="queued_percent", limit=MAX_PAGE_SIZE),
        "pairs": [[each.chart(look) for look in _HALVES] for each in charted[:_MOST_CHARTS]],
        "waits": shown(waits, limit=MAX_PAGE_SIZE),
    }


def _waste(selection: Selection, user: AnyUser) -> Context | str | bytes:
    report = wastes.waste_report(query=Visibility.of(user).usage(selection.query), now=timezone.now())
    in_file, runs = bool(selection.format), []
    users = wastes.users_table(report, in_file=in_file)
    if user.has_perm("accounting.view_run"):
        runs.append(wastes.runs_table(report, period=selection.period, in_file=in_file))
    types = wastes.types_table(report, now=timezone.now(), in_file=in_file)
    if selection.format:
        return as_format(selection.format, users, *runs, *([types] if types.rows else []))
    drill = Drill(selection=selection, user=user)

    def runs_of(row: Row) -> str | None:
        names = {"user": [row["user"]], "group": [row["group"]]}
        return drill.runs({**selection.query.filters, **names}, selection.period)

    links = {
        "user": runs_of,
        "group": lambda row: selection.address(group=row["group"]),
        "job_id": lambda row: address("run", row["id"]),
        "gpu_type": lambda row: None if "id" in row else selection.address(gpu_type=row["gpu_type"]),
    }
    by_node = selection.address(by="node", measure="idle_gpu_seconds", view="ranking")
    return {
        "note": wastes.ranking_note(report),
        "by_node": any(row["idle_gpu_seconds"] for row in types.rows) and reverse("admin:explorer") + by_node,
        "figures": [
            (c.heading, c.show(total[c.key])) for total in report.totals for c in wastes.columns_of(report)
        ],
        "tables": [
            shown(table, links=links, bars=wastes.yardstick(report).key, limit=wastes.TOP)
            for table in (users, *runs, types)
            if table.rows
        ],
    }


# By name, which is also the route. The admin site mounts them behind its login.
PAGES: dict[str, Callable[[HttpRequest], HttpResponse]] = {
    "explorer": partial(_page, name="explorer", answer=_explorer, formats=("csv", "xlsx", "svg")),
    "capacity": partial(_site_page, name="capacity", answer=_capacity),
    "demand": partial(_site_page, name="demand", answer=_demand, more=["queue", "gpu_type"]),
    "nodes": partial(_site_page, name="nodes", answer=_nodes, more=["sort"]),
    "waste": partial(
        _page, name="waste", answer=_waste, known=(*TIME, "cluster", "group", "gpu_type", "node")
    ),
    "storage": partial(
        _page,
        name="storage",
        answer=storage.answer,
        known=(*TIME, "by", "interval", *StorageFilterSet.dimensions),
        formats=("csv", "xlsx", "svg"),
        kind=StorageFilterSet,
    ),
    "annual": annual,
}
