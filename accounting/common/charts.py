"""Charts as SVG, for pages and files. They need no script; `charts.js` adds tooltips and a live legend."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from math import ceil
from xml.etree.ElementTree import Element

import pygal
from django.utils.html import format_html_join
from pygal.etree import etree
from pygal.style import Style

MAX_BARS = 400
# Okabe and Ito's palette, which colour-blind readers can tell apart. Grey is for the rest.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")
_KEY = '<button type="button" aria-pressed="true" data-series="{}"><i style="background:{}"></i>{}</button>'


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
        colors=COLOURS,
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


def over_time(
    kind: type[pygal.Graph], labels: list[str], *, unit: str = "", look: Look = PAGE
) -> pygal.Graph:
    """Return an empty pygal chart with a time axis."""
    return kind(
        x_labels=labels,
        x_labels_major=labels[:: ceil(len(labels) / look.labels)],
        show_minor_x_labels=False,
        x_label_rotation=30 if len(labels) > look.labels * 2 / 3 and len(labels[0]) > 8 else 0,
        max_scale=8,
        include_x_axis=True,
        allow_interruptions=True,
        dots_size=4,
        value_formatter=lambda value: axis_number(value) + unit,
    )


def finished(title: str, chart: pygal.Graph, *, height: int, look: Look = PAGE) -> Chart:
    """Render a pygal chart as SVG; by default inline, in the admin's colours and with a legend of buttons."""
    names = [series["title"] for _, series in chart.raw_series]
    chart.add_xml_filter(partial(_without_script, names=names))
    options: dict[str, object] = {"margin": 10, "truncate_label": -1, "truncate_legend": 28}
    if look.style is FILE.style:
        options |= {"title": f"{title}\n{look.caption}".strip(), "legend_at_bottom": True}
        options |= {"legend_at_bottom_columns": 3, "truncate_legend": 36}
    else:
        options |= {"show_legend": False, "margin_right": 24}
    options |= {"disable_xml_declaration": True, "style": look.style, "width": look.width, "height": height}
    svg = chart.render(is_unicode=True, js=[], **options)
    if look.style is FILE.style:
        return Chart(title, svg)
    legend = format_html_join("", _KEY, zip(count(), cycle(COLOURS), names))
    kind = "chart stacked" if isinstance(chart, pygal.StackedBar) else "chart"
    return Chart(title, f'<div class="{kind}">{svg}<div class="legend">{legend}</div></div>')


def axis_number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def _without_script(root: Element, *, names: Sequence[str]) -> Element:
    """Drop pygal's script, and show each mark's series and value in the browser's own tooltips instead."""
    for node in list(root.iter()):
        for script in node.findall("script"):
            node.remove(script)
        if series := re.match(r"series serie-(\d+)", node.get("class", "")):
            for mark in node.findall(".//desc[@class='value']/.."):
                said = {each.get("class"): each.text for each in mark.findall("desc")}
                parts = [names[int(series[1])], said.get("label") or said.get("x_label")]
                etree.SubElement(mark, "title").text = f"{', '.join(filter(None, parts))}: {said['value']}"
    for title in root.findall("title"):
        root.remove(title)
    return root
