"""A usage report as a chart, in SVG. It needs no script; `charts.js` adds tooltips and a live legend."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import pygal
from django.conf import settings
from django.utils.html import format_html_join
from pygal.etree import etree
from pygal.style import Style

from accounting.common.tables import printable
from accounting.usage.organization import FullNames
from accounting.usage.reports.columns import (
    AVAILABLE_CORES,
    CORE_SECONDS,
    MEASURES,
    PERIOD,
    UTILIZATION,
    Measure,
)
from accounting.usage.reports.query import Row, UsageReport

MAX_BARS = 400
_ROUNDING = 0.0051  # of a percentage with two places
# Okabe and Ito's palette, which colour-blind readers can tell apart. Grey is for the rest.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")


def _style(*, background: str, text: str, line: str, hairline: str, font: str) -> Style:
    return Style(
        background=background,
        plot_background=background,
        foreground=text,
        foreground_strong=text,
        foreground_subtle=line,
        guide_stroke_color=hairline,
        major_guide_stroke_color=line,
        font_family=font,
        legend_font_family=font,
        title_font_family=font,
        title_font_size=14,
        label_font_size=12,
        major_label_font_size=12,
        legend_font_size=13,
        opacity="1",
        opacity_hover=".8",
        stroke_width=2,
        colors=_COLOURS,
    )


@dataclass(frozen=True)
class Look:
    style: Style
    width: int
    labels: int = 12  # how many fit along the time axis
    caption: str = ""  # under the title of a file


_ADMIN = _style(
    background="transparent",
    text="var(--body-fg)",
    line="var(--border-color)",
    hairline="var(--hairline-color)",
    font="inherit",
)
PAGE, PHONE = Look(_ADMIN, 1000), Look(_ADMIN, 380, labels=4)
FILE = Look(_style(background="#fff", text="#222", line="#ccc", hairline="#eee", font="sans-serif"), 1000)


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str


@dataclass(frozen=True)
class Series:
    """Stored values by period. `rows` is empty where a series stands for several names."""

    name: str
    values: dict[str, Any]
    rows: dict[str, Row]


def heading(measure: Measure, currency: str = "") -> str:
    return f"{measure.heading} ({currency or settings.CURRENCY})" if measure.is_money else measure.heading


def series_of(report: UsageReport, measure: Measure) -> list[Series]:
    """The heaviest names, and the sum of the others where the measure has one."""
    rows: dict[tuple[str, ...], dict[str, Row]] = defaultdict(dict)
    for row in report.rows:
        rows[tuple(row[name] for name in report.query.by)][row[PERIOD.key]] = row
    weight = measure.key if measure.additive else CORE_SECONDS.key
    ranked = sorted(rows, key=lambda names: (-sum(row[weight] or 0 for row in rows[names].values()), names))
    named = len(_COLOURS) - (len(ranked) > len(_COLOURS))
    full = FullNames({name for names in ranked[:named] for name in names})
    series = [
        Series(
            " / ".join(map(full.beside, report.query.by, names)),
            {at: row[measure.key] for at, row in rows[names].items()},
            rows[names],
        )
        for names in ranked[:named]
    ]
    if (others := ranked[named:]) and measure.additive:
        rest: dict[str, Any] = {}
        for names in others:
            for label, row in rows[names].items():
                if row[measure.key] is not None:
                    rest[label] = rest.get(label, 0) + row[measure.key]
        series.append(Series(f"{len(others):,} others", rest, {}))
    elif others:
        totals = {row[PERIOD.key]: row[measure.key] for row in report.totals}
        series.append(Series(f"all {len(ranked):,} together", totals, {}))
    return series


def series_chart(
    report: UsageReport,
    measure_key: str,
    *,
    link: Callable[[Row], str | None] | None = None,
    look: Look = PAGE,
) -> Chart | None:
    """Stacked bars if the measure adds up, else lines. `link` gives the address of a row's bar or dot.

    None without rows, or past MAX_BARS.
    """
    if not report.rows or len(report.totals) > MAX_BARS:
        return None
    measure, labels = MEASURES[measure_key], [row[PERIOD.key] for row in report.totals]
    kind = pygal.StackedBar if measure.additive else pygal.Line if len(labels) > 2 else pygal.Bar
    chart = over_time(kind, labels, look=look)
    for series in series_of(report, measure):
        points = []
        for label in labels:
            address = link(series.rows[label]) if link and label in series.rows else None
            points.append(_point(measure, series.values.get(label), label, address))
        chart.add(printable(series.name), points)
    return finished(heading(measure, report.currency), chart, height=340, look=look)


def ranking_chart(
    values: Sequence[tuple[str, Any, Any]], measure: Measure, *, look: Look, currency: str = ""
) -> Chart:
    """A pair of bars for each name, value and previous value."""
    upwards = values[::-1]
    names = [printable(name)[:40] for name, _, _ in upwards]
    chart = pygal.HorizontalBar(x_labels=names, value_formatter=_number, max_scale=6)
    chart.add("this period", [_point(measure, value, name) for name, value, _ in upwards])
    chart.add("compared with", [_point(measure, value, name) for name, _, value in upwards])
    return finished(heading(measure, currency), chart, height=110 + 32 * len(values), look=look)


def usage_chart(report: UsageReport) -> Chart | None:
    """Utilization if it is known wherever there was usage, else core-hours. None past MAX_BARS.

    Utilization is stacked only if all rows are shares of one capacity, which those of queues need not be.
    """
    used = [row for row in (*report.totals, *report.rows) if row[CORE_SECONDS.key]]
    if any(row[UTILIZATION.key] is None for row in used):
        return series_chart(report, CORE_SECONDS.key)
    if not report.rows or len(report.totals) > MAX_BARS:
        return None
    units = {row[PERIOD.key]: (row[AVAILABLE_CORES.key] or 1) / 100 for row in report.totals}
    shares = ((row[CORE_SECONDS.key] / units[row[PERIOD.key]], float(row[UTILIZATION.key])) for row in used)
    if any(abs(of_all - own) > _ROUNDING for of_all, own in shares):
        return series_chart(report, UTILIZATION.key)
    chart = over_time(pygal.StackedBar, list(units), unit="%")
    for series in series_of(report, CORE_SECONDS):
        values = {at: seconds / units[at] for at, seconds in series.values.items()}
        values |= {at: float(row[UTILIZATION.key] or 0) for at, row in series.rows.items()}
        chart.add(printable(series.name), [_point(UTILIZATION, values.get(at), at) for at in units])
    return finished("Utilization", chart, height=340)


def over_time(kind: Any, labels: list[str], *, unit: str = "", look: Look = PAGE) -> Any:
    """An empty pygal chart with a time axis."""
    return kind(
        x_labels=labels,
        x_labels_major=labels[:: ceil(len(labels) / look.labels)],
        show_minor_x_labels=False,
        x_label_rotation=30 if len(labels) > look.labels * 2 / 3 and len(labels[0]) > 8 else 0,
        max_scale=8,
        include_x_axis=True,
        allow_interruptions=True,
        dots_size=4,
        value_formatter=lambda value: _number(value) + unit,
    )


def finished(title: str, chart: Any, *, height: int, look: Look = PAGE) -> Chart:
    """A pygal chart as SVG; by default inline, in the admin's colours and with a legend of buttons."""
    names = [series["title"] for _, series in chart.raw_series]
    chart.add_xml_filter(partial(_without_script, names=names))
    options: dict[str, Any] = {"margin": 10, "truncate_label": -1, "truncate_legend": 28}
    if look.style is FILE.style:
        options |= {"title": f"{title}\n{look.caption}".strip(), "legend_at_bottom": True}
        options |= {"legend_at_bottom_columns": 3, "truncate_legend": 36}
    else:
        options |= {"show_legend": False, "margin_right": 24}
    options |= {"disable_xml_declaration": True, "style": look.style, "width": look.width, "height": height}
    svg = chart.render(is_unicode=True, js=[], **options)
    if look.style is FILE.style:
        return Chart(title, svg)
    keys = ((number, _COLOURS[number % len(_COLOURS)], name) for number, name in enumerate(names))
    legend = format_html_join(
        "",
        '<button type="button" aria-pressed="true" data-series="{}"><i style="background:{}"></i>{}</button>',
        keys,
    )
    kind = "chart stacked" if isinstance(chart, pygal.StackedBar) else "chart"
    return Chart(title, f'<div class="{kind}">{svg}<div class="legend">{legend}</div></div>')


def _number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def _point(measure: Measure, value: Any, name: str, address: str | None = None) -> dict[str, Any]:
    point: dict[str, Any] = {
        "value": None if value is None else float(value) / measure.per,
        "label": printable(name),
    }
    # A stack would otherwise call a missing value 0.
    point |= {"formatter": lambda _: measure.show(None)} if value is None else {}
    return point | ({"xlink": {"href": address, "target": "_self"}} if address else {})


def _without_script(root: Any, *, names: Sequence[str]) -> Any:
    """Drops pygal's script, and shows each mark's series and value in the browser's own tooltips instead."""
    for node in list(root.iter()):
        for script in node.findall("script"):
            node.remove(script)
        if series := re.match(r"series serie-(\d+)", node.get("class", "")):
            for mark in node.findall(".//desc[@class='value']/.."):
                said = {each.get("class"): each.text for each in mark.findall("desc")}
                parts = [names[int(series[1])], said.get("label") or said.get("x_label")]
                etree.SubElement(mark, "title").text = f"{', '.join(filter(None, parts))}: {said['value']}"
    root.remove(root.find("title"))
    return root
