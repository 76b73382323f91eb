"""The report's summaries and one job's plans as charts, in SVG that needs no script."""

from collections import defaultdict
from datetime import datetime, timedelta
from math import ceil

import pygal
from django.utils import timezone

from accounting.backfill.jobs import PlannedJob
from accounting.backfill.report import BackfillReport, Row
from accounting.common.charts import MAX_BARS, Chart, axis_number, finished
from accounting.common.tables import printable

_MOST_SERIES = 7
_MOST_STEPS = 500
MINUTE, HOUR, DAY = 60, 3600, 86400
_STEPS = (
    *(1, 5, 15, 30),
    *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
)


def time_ticks(first: float, last: float, *, most: int) -> list[tuple[int, str]]:
    """Return round times of the site's clock for an axis, as Unix seconds and labels.

    The first tick of a day names the day.
    """
    least = (last - first) / most
    step = next((step for step in _STEPS if step >= least), DAY * (int(least) // DAY + 1))
    zone = timezone.get_default_timezone()
    start = datetime.fromtimestamp(first, zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    origin = int(start.timestamp())
    if step <= HOUR:
        # Real time, so that a repeated hour has its ticks twice.
        moments = list(range(origin, int(last) + 1, step))
    else:
        count = int(last - origin) // step + 2
        moments = sorted({int((start + timedelta(seconds=n * step)).timestamp()) for n in range(count)})
    clock = "%H:%M:%S" if step < MINUTE else "%H:%M"
    ticks, day = [], None
    for moment in (moment for moment in moments if first <= moment <= last):
        local = datetime.fromtimestamp(moment, zone)
        form = "%Y-%m-%d" if step >= DAY else clock if local.date() == day else f"%b %d {clock}"
        ticks.append((moment, local.strftime(form)))
        day = local.date()
    return ticks


def report_charts(report: BackfillReport) -> list[Chart]:
    charts = [
        _bars("Median start error (min)", report.partitions, "partition", "start_error_median", MINUTE),
        _bars("Held idle (core-hours)", report.groups, "group", "held_idle_core_seconds", HOUR),
    ]
    return [chart for chart in charts if chart]


def job_chart(job: PlannedJob) -> Chart | None:
    """Draw the planned start against the time at which it was seen."""
    plans = job.full_plans
    points = [
        (seen.timestamp(), plan.start_at.timestamp(), f"{timezone.localtime(plan.start_at):%Y-%m-%d %X}")
        for plan in [*plans[:-1][:: len(plans) // _MOST_STEPS + 1], *plans[-1:]]
        for seen in (plan.first_seen_at, plan.last_seen_at)
        if plan.start_at
    ]
    if not points:
        return None
    series = {"Planned start": points}
    if job.started_at:
        start = job.started_at.timestamp()
        series["Real start"] = [(start, start, f"{timezone.localtime(job.started_at):%Y-%m-%d %X}")]
    # From the first sighting on: pygal loses small differences between large numbers.
    origin = points[0][0]
    options: dict[str, object] = {}
    for axis, (labels, limits) in enumerate([("x_labels", "xrange"), ("y_labels", "range")]):
        values = [(x, y)[axis] for each in series.values() for x, y, _ in each]
        margin = max(10, (max(values) - min(values)) / 15)
        first, last = min(values) - margin, max(values) + margin
        options[limits] = first - origin, last - origin
        ticks = time_ticks(first, last, most=7)
        options[labels] = [{"value": moment - origin, "label": label} for moment, label in ticks]
    chart = pygal.XY(dots_size=4, show_x_guides=True, **options)
    for name, each in series.items():
        chart.add(
            name,
            [{"value": (x - origin, y - origin), "formatter": lambda _, t=text: t} for x, y, text in each],
        )
    return finished("The planned start (up) as it was seen over time (across)", chart, height=240)


def _bars(title: str, rows: list[Row], by: str, key: str, per: int) -> Chart | None:
    periods = sorted({row["period"] for row in rows})
    several = len({row["cluster"] for row in rows if row[key]}) > 1
    series: dict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row[key]:
            series[f"{row['cluster']} / {row[by]}" if several else row[by]][row["period"]] = row[key] / per
    if not series or len(periods) > MAX_BARS:
        return None
    chart = pygal.Bar(
        x_labels=periods,
        x_labels_major=periods[:: ceil(len(periods) / 8)],
        show_minor_x_labels=False,
        max_scale=6,
        value_formatter=axis_number,
    )
    for name in sorted(series, key=lambda name: (-sum(series[name].values()), name))[:_MOST_SERIES]:
        chart.add(printable(name), [series[name].get(period) for period in periods])
    largest = f": the {_MOST_SERIES} largest of {len(series)}" if len(series) > _MOST_SERIES else ""
    return finished(f"{title} by {by}{largest}", chart, height=240)
