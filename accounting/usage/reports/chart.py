"""A usage report as a chart."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import pygal
from django.conf import settings

from accounting.common import charts
from accounting.common.tables import printable
from accounting.usage.groups.organization import FullNames
from accounting.usage.reports.columns import (
    AVAILABLE_CORES,
    CORE_SECONDS,
    MEASURES,
    PERIOD,
    UTILIZATION,
    Measure,
)
from accounting.usage.reports.query import Row, UsageReport

_ROUNDING = 0.0051  # of a percentage with two places
Figure = int | float | Decimal | None


@dataclass(frozen=True)
class Series:
    """Stored values by period. `rows` is empty where a series stands for several names."""

    name: str
    values: Mapping[str, Figure]
    rows: dict[str, Row]


def heading(measure: Measure, currency: str = "") -> str:
    return f"{measure.heading} ({currency or settings.CURRENCY})" if measure.is_money else measure.heading


def series_of(report: UsageReport, measure: Measure) -> list[Series]:
    """Return the series of the heaviest names, and the sum of the others where the measure has one."""
    rows: dict[tuple[str, ...], dict[str, Row]] = defaultdict(dict)
    for row in report.rows:
        rows[tuple(row[name] for name in report.query.by)][row[PERIOD.key]] = row
    weight = measure.key if measure.additive else CORE_SECONDS.key
    ranked = sorted(rows, key=lambda names: (-sum(row[weight] or 0 for row in rows[names].values()), names))
    # The last colour is kept for the others, if there are any.
    named = len(charts.COLOURS) - 1 if len(ranked) > len(charts.COLOURS) else len(ranked)
    full = FullNames({name for names in ranked[:named] for name in names})
    series = []
    for names in ranked[:named]:
        values = {at: row[measure.key] for at, row in rows[names].items()}
        series.append(Series(" / ".join(map(full.beside, report.query.by, names)), values, rows[names]))
    if (others := ranked[named:]) and measure.additive:
        rest: dict[str, int | Decimal] = {}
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
    measure: str | Measure,
    *,
    link: Callable[[Row], str | None] | None = None,
    look: charts.Look = charts.PAGE,
) -> charts.Chart | None:
    """Draw stacked bars if the measure adds up, else lines. `link` gives the address of a row's bar or dot.

    Return None without rows, or past `MAX_BARS`.
    """
    if not report.rows or len(report.totals) > charts.MAX_BARS:
        return None
    measure = MEASURES[measure] if isinstance(measure, str) else measure
    labels = [row[PERIOD.key] for row in report.totals]
    kind = pygal.StackedBar if measure.additive else pygal.Line if len(labels) > 2 else pygal.Bar
    chart = charts.over_time(kind, labels, look=look)
    for series in series_of(report, measure):
        links = {at: link(row) for at, row in series.rows.items()} if link else {}
        points = [_point(measure, series.values.get(at), at, links.get(at)) for at in labels]
        chart.add(printable(series.name), points)
    return charts.finished(heading(measure, report.currency), chart, height=340, look=look)


def ranking_chart(
    values: Sequence[tuple[str, Figure, Figure]], measure: Measure, *, look: charts.Look, currency: str
) -> charts.Chart:
    """Draw a pair of bars for each name, value and previous value."""
    upwards = values[::-1]
    names = [printable(name)[:40] for name, _, _ in upwards]
    chart = pygal.HorizontalBar(x_labels=names, value_formatter=charts.axis_number, max_scale=6)
    chart.add("this period", [_point(measure, value, name) for name, value, _ in upwards])
    chart.add("compared with", [_point(measure, value, name) for name, _, value in upwards])
    return charts.finished(heading(measure, currency), chart, height=110 + 32 * len(values), look=look)


def usage_chart(report: UsageReport) -> charts.Chart | None:
    """Draw utilization if it is known wherever there was usage, else core-hours.

    Utilization is stacked only if all rows are shares of one capacity, which those of queues need not be.
    """
    used = [row for row in (*report.totals, *report.rows) if row[CORE_SECONDS.key]]
    if any(row[UTILIZATION.key] is None for row in used):
        return series_chart(report, CORE_SECONDS.key)
    if not report.rows or len(report.totals) > charts.MAX_BARS:
        return None
    units = {row[PERIOD.key]: (row[AVAILABLE_CORES.key] or 1) / 100 for row in report.totals}
    shares = ((row[CORE_SECONDS.key] / units[row[PERIOD.key]], float(row[UTILIZATION.key])) for row in used)
    if any(abs(of_all - own) > _ROUNDING for of_all, own in shares):
        return series_chart(report, UTILIZATION.key)
    chart = charts.over_time(pygal.StackedBar, list(units), unit="%")
    for series in series_of(report, CORE_SECONDS):
        values = {at: float(seconds or 0) / units[at] for at, seconds in series.values.items()}
        values |= {at: float(row[UTILIZATION.key] or 0) for at, row in series.rows.items()}
        chart.add(printable(series.name), [_point(UTILIZATION, values.get(at), at) for at in units])
    return charts.finished("Utilization", chart, height=340)


def _point(measure: Measure, value: Figure, name: str, address: str | None = None) -> dict[str, object]:
    shown = None if value is None else float(value) / measure.per
    point: dict[str, object] = {"value": shown, "label": printable(name)}
    if value is None:
        # A stack would otherwise call a missing value 0.
        point["formatter"] = lambda _: measure.show(None)
    if address:
        point["xlink"] = {"href": address, "target": "_self"}
    return point
