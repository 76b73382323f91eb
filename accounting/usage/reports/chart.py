"""A usage report as stacked bars, in SVG that needs no script."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import ceil
from typing import Any

import pygal
from pygal.etree import etree
from pygal.style import Style

from accounting.usage.reports.columns import AVAILABLE_CORES, CORE_SECONDS, PERIOD, UTILIZATION
from accounting.usage.reports.query import Names, UsageReport
from accounting.usage.tables import printable

MAX_BARS = 400
# Okabe and Ito's palette, which colour-blind readers can tell apart. Grey is for the rest.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")
_STYLE = Style(
    background="transparent",
    plot_background="transparent",
    foreground="var(--body-fg)",
    foreground_strong="var(--body-fg)",
    foreground_subtle="var(--border-color)",
    guide_stroke_color="var(--hairline-color)",
    major_guide_stroke_color="var(--border-color)",
    font_family="inherit",
    # pygal reserves room for the legend as if all letters had one width.
    legend_font_family="monospace",
    label_font_size=12,
    major_label_font_size=12,
    legend_font_size=13,
    opacity="1",
    opacity_hover=".8",
    colors=_COLOURS,
)


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str


def usage_chart(report: UsageReport) -> Chart | None:
    """Utilization if it is known wherever there was usage, else core-hours. None past MAX_BARS."""
    if not report.rows or len(report.totals) > MAX_BARS:
        return None
    shares = all(row[UTILIZATION.key] is not None for row in report.totals if row[CORE_SECONDS.key])
    units = {
        row[PERIOD.key]: (row[AVAILABLE_CORES.key] or 1) / 100 if shares else CORE_SECONDS.per
        for row in report.totals
    }
    labels = list(units)
    chart = pygal.StackedBar(
        x_labels=labels,
        x_labels_major=labels[:: ceil(len(labels) / 12)],
        show_minor_x_labels=False,
        x_label_rotation=30 if len(labels) > 8 and len(labels[0]) > 8 else 0,
        max_scale=8,
        value_formatter=lambda value: f"{value:,.2f}".rstrip("0").rstrip(".") + ("%" if shares else ""),
    )
    for name, seconds in _series(report):
        chart.add(name, [seconds[label] / units[label] for label in labels])
    return finished("Utilization" if shares else CORE_SECONDS.heading, chart, height=340)


def finished(title: str, chart: Any, *, height: int) -> Chart:
    """A pygal chart as inline SVG in the admin's colours."""
    chart.add_xml_filter(_without_script)
    options = {"margin": 10, "disable_xml_declaration": True, "truncate_label": -1, "truncate_legend": 28}
    return Chart(
        title, chart.render(is_unicode=True, style=_STYLE, js=[], width=1000, height=height, **options)
    )


def _series(report: UsageReport) -> list[tuple[str, Counter[str]]]:
    """Core-seconds by period for the heaviest names, and for all others together."""
    seconds: dict[Names, Counter[str]] = defaultdict(Counter)
    for row in report.rows:
        seconds[tuple(row[name] for name in report.query.by)][row[PERIOD.key]] = row[CORE_SECONDS.key]
    ranked = sorted(seconds, key=lambda names: (-seconds[names].total(), names))
    named = len(_COLOURS) - (len(ranked) > len(_COLOURS))
    series = [(printable(" / ".join(names)), seconds[names]) for names in ranked[:named]]
    if others := ranked[named:]:
        series.append((f"{len(others):,} others", sum((seconds[names] for names in others), Counter())))
    return series


def _without_script(root: Any) -> Any:
    """Drops pygal's script, and shows the values in the browser's own tooltips instead."""
    for node in list(root.iter()):
        for script in node.findall("script"):
            node.remove(script)
        if (value := node.findtext("desc[@class='value']")) is not None:
            etree.SubElement(node, "title").text = value
    root.remove(root.find("title"))
    return root
