"""A chart of what is left of a holder's allocations. It stands apart, since pygal is slow to import."""

from collections.abc import Sequence
from datetime import date

import pygal

from accounting.billing.allocations.balances import Balance
from accounting.billing.allocations.outlook import run_out_dates
from accounting.common import charts
from accounting.common.periods import DAY

_DAYS_BACK, _DAYS_AHEAD = 366, 183


def burndown(found: Sequence[Balance], *, on: date, look: charts.Look) -> charts.Chart:
    """Chart what is left, day by day, of balances in one unit, and on to the last day that one runs out."""
    dates = run_out_dates(found, on=on)
    first = max(min(each.pot.span.first_date for each in found), on - _DAYS_BACK * DAY)
    last = min(max([on, *dates.values()]), on + _DAYS_AHEAD * DAY)
    days = [first + offset * DAY for offset in range((last - first).days + 1)]
    past = dict.fromkeys((day for day in days if day <= on), 0.0)
    for each in found:
        used = each.used_by_day()
        left = float(each.allocated) - sum(amount for day, amount in used.items() if day < first)
        for day in past:
            if each.pot.span.first_date <= day < each.pot.span.end_date:
                left -= used.get(day, 0)
                past[day] += max(left, 0)
    lines = charts.over_time(pygal.Line, list(map(str, days)), look=look)
    lines.config.show_dots = len(days) < 3
    lines.add("left", list(past.values()))
    if dates:
        going = sum(float(each.left) for each in found if each.pot in dates) / (max(dates.values()) - on).days
        ahead = [None if day < on else max(past[on] - going * (day - on).days, 0) for day in days]
        lines.add("at this pace", ahead, stroke_style={"dasharray": "6, 6", "width": 2})
    return charts.finished(f"Left of the allocations ({found[0].unit})", lines, height=260, look=look)
