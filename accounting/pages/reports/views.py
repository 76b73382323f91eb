from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from accounting.access.visibility import Visibility
from accounting.pages.reports import capacity as capacities
from accounting.pages.reports import waste as wastes
from accounting.pages.reports.drilling import Drill
from accounting.pages.reports.explorer import Exploration, days, file_name
from accounting.pages.reports.selection import TIME, VIEWS, Selection, parse, quick_periods
from accounting.usage import tables
from accounting.usage.filters import UsageFilterSet, without_blanks
from accounting.usage.models import Utilization
from accounting.usage.periods import Interval
from accounting.usage.reports import chart
from accounting.usage.reports.columns import DIMENSIONS, MEASURES
from accounting.usage.reports.download import FILE_TYPES, attachment
from accounting.usage.reports.query import TooManyPeriods
from accounting.usage.reports.shown import shown
from accounting.usage.tables import Table, TooManyRows
from scheduler.models import Cluster

Context = dict[str, Any]
_LOOKS = (chart.PAGE, chart.PHONE)


def explorer(request: HttpRequest) -> HttpResponse:
    return _page(request, "explorer", _explorer, known=None, formats=("csv", "xlsx", "svg"))


def capacity(request: HttpRequest) -> HttpResponse:
    if Visibility.of(request.user).is_limited:
        raise PermissionDenied
    return _page(
        request, "capacity", _capacity, known=(*TIME, "interval", "cluster"), formats=("csv", "xlsx")
    )


def waste(request: HttpRequest) -> HttpResponse:
    return _page(request, "waste", _waste, known=(*TIME, "cluster", "group"), formats=("csv", "xlsx"))


def _page(
    request: HttpRequest,
    name: str,
    answer: Callable[[Selection, Any], Context | str | bytes],
    *,
    known: Collection[str] | None,
    formats: Collection[str],
) -> HttpResponse:
    """`answer` gives the page's context or, if a format is asked for, the file."""
    if not request.user.has_perm("accounting.view_dailyusage"):
        raise PermissionDenied
    today = timezone.localdate()
    context: Context = {**admin.site.each_context(request), "title": name.capitalize()}
    # The form of a page that is refused still shows what was typed.
    selection = replace(parse(QueryDict(), today=today), parameters=without_blanks(request.GET))
    try:
        selection = parse(request.GET, today=today, known=known, formats=formats)
        found = answer(selection, request.user)
        if not isinstance(found, dict):
            return _download(found, name, selection)
        context |= found | {
            "days": days(selection.period),
            "downloads": {format.upper(): selection.address(format=format) for format in formats},
        }
    except ValidationError as error:
        context["errors"] = error.messages
    except (TooManyPeriods, TooManyRows) as error:
        context["errors"] = [str(error)]
    context |= _controls(selection, known, request.user)
    status = 400 if "errors" in context else 200
    return TemplateResponse(request, f"admin/accounting/reports/{name}.html", context, status=status)


def _download(content: str | bytes, name: str, selection: Selection) -> HttpResponse:
    format = selection.format
    content_type = "image/svg+xml" if format == "svg" else FILE_TYPES[format][1]
    return attachment(content, name=file_name(name, selection.period, format), content_type=content_type)


def _controls(selection: Selection, known: Collection[str] | None, user: Any) -> Context:
    given, period = selection.parameters, selection.period
    form = UsageFilterSet(given, Utilization.objects.none()).form
    for name in ("cluster", "group"):
        form.fields[name].widget.attrs["list"] = f"{name}-names"
    measures = {key: chart.heading(measure) for key, measure in MEASURES.items()}
    menus = [
        ("measure", "Measure", measures, selection.measure.key),
        ("by", "By", DIMENSIONS, selection.by),
        (
            "interval",
            "Interval",
            {interval.value: interval.value for interval in Interval},
            selection.query.interval,
        ),
    ]
    return {
        "selection": selection,
        "menus": [menu for menu in menus if not known or menu[0] in known],
        "first_day": given.get("from", period.first_date.isoformat()),
        "last_day": given.get("to", period.last_date.isoformat()),
        "fields": [form[name] for name in DIMENSIONS if known and name in known],
        "more_fields": [] if known else [form[name] for name in (*DIMENSIONS, "basis")],
        "names": {
            "cluster": Cluster.objects.values_list("name", flat=True),
            "group": sorted(Visibility.of(user).groups or ()),
        },
        "periods": [
            (label, selection.during(quick).address(), quick == period)
            for label, quick in quick_periods(timezone.localdate()).items()
        ],
        "chips": [
            (label, value, selection.address(**{name: [v for v in given.getlist(name) if v != value]}))
            for name, label in DIMENSIONS.items()
            for value in given.getlist(name)
        ],
    }


def _explorer(selection: Selection, user: Any) -> Context | str | bytes:
    found = Exploration(selection=selection, visibility=Visibility.of(user), now=timezone.now())
    if selection.format:
        if (content := found.file(selection.format)) is None:
            raise ValidationError(f"There is no chart: it needs usage, and at most {chart.MAX_BARS} periods.")
        return content
    drill, key, view = Drill(selection=selection, user=user), selection.measure.key, selection.view
    links, total, comparison = {selection.by: drill.into}, found.total(), found.comparison()
    if view == "ranking":
        links[key] = drill.into
    context: Context = {
        "heading": f"{found.value.heading} by {DIMENSIONS[selection.by]}",
        "hints": found.whole.hints,
        "before": days(found.before),
        "running": selection.period.end_date > timezone.localdate(),
        "figures": [(column.heading, column.show(total[column.key])) for column in found.comparison_columns],
        "views": [(label, selection.address(view=name), name == view) for name, label in VIEWS.items()],
        "runs": drill.runs(selection.query.filters, selection.period),
        "lost_filters": drill.lost_filters(),
        "tables": [shown(comparison, links=links, bars=key if view == "ranking" else "")],
    }
    if user.has_perm("accounting.add_scheduledreport"):
        start = {"view": selection.address(without=TIME)[1:] or "by=group", "name": context["heading"]}
        context["schedule"] = f"{reverse('admin:accounting_scheduledreport_add')}?{urlencode(start)}"
    if view == "table":
        context["tables"].append(shown(found.by_period(), links=links))
    if view == "series" and found.series.rows:
        context["charts"] = [
            chart.series_chart(found.series, key, link=drill.into, look=look) for look in _LOOKS
        ]
        context["tables"].append(shown(found.charted()))
    return context


def _capacity(selection: Selection, user: Any) -> Context | str | bytes:
    found = capacities.capacity_rows(query=selection.query, period=selection.period, now=timezone.now())
    if selection.format:
        columns = [capacities.CLUSTER, *capacities.COLUMNS, capacities.FLAG]
        return _file(selection, Table("Capacity", columns, [row for rows in found.values() for row in rows]))
    clusters = []
    for name, rows in found.items():
        flags: dict[str, list[str]] = {}
        for row in rows:
            if row["flag"]:
                flags.setdefault(row["flag"], []).append(row["period"])
        table = shown(Table(f"Core-hours of {name}", capacities.COLUMNS, rows))
        clusters.append((name, flags, [capacities.capacity_chart(rows, look=look) for look in _LOOKS], table))
    return {"clusters": clusters}


def _waste(selection: Selection, user: Any) -> Context | str | bytes:
    report = wastes.waste_report(query=Visibility.of(user).usage(selection.query), now=timezone.now())
    users = wastes.users_table(report)
    runs = (
        [wastes.runs_table(report, period=selection.period)] if user.has_perm("accounting.view_run") else []
    )
    if selection.format:
        return _file(selection, users, *runs)
    drill = Drill(selection=selection, user=user)

    def runs_of(row: Any) -> str | None:
        names = {"user": [row["user"]], "group": [row["group"]]}
        return drill.runs({**selection.query.filters, **names}, selection.period)

    links = {
        "user": runs_of,
        "group": lambda row: selection.address(group=row["group"]),
        "job_id": lambda row: reverse("admin:accounting_run_change", args=[row["id"]]),
    }
    return {
        "figures": [(c.heading, c.show(total[c.key])) for total in report.totals for c in wastes.figures()],
        "tables": [
            shown(table, links=links, bars=wastes.IDLE.key, limit=wastes.TOP)
            for table in (users, *runs)
            if table.rows
        ],
    }


def _file(selection: Selection, *sheets: Table) -> str | bytes:
    return tables.as_csv(sheets[0]) if selection.format == "csv" else tables.as_xlsx(*sheets)
