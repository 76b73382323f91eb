"""A chart of what is left of a holder's allocations. It stands apart, since pygal is slow to import."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date

import pygal

from accounting.billing.allocations.balances import Balance
from accounting.billing.pricing.drawing import Draw
from accounting.billing.pricing.pots import Pot
from accounting.common import charts
from accounting.common.periods import DAY

DAYS_BACK, _DAYS_AHEAD = 366, 183


def burndown(found: Sequence[Balance], *, on: date, look: charts.Look) -> charts.Chart:
    """Chart what is left, day by day, of balances in one unit, and on to the last day that one runs out."""
    first = max(min(each.pot.span.first_date for each in found), on - DAYS_BACK * DAY)
    last = min(max(each.runs_out_date or on for each in found), on + _DAYS_AHEAD * DAY)
    days = [first + offset * DAY for offset in range((last - first).days + 1)]
    past, ahead = [day for day in days if day <= on], [day for day in days if day > on]
    left = dict.fromkeys(days, 0.0)
    for each in found:
        # Backwards from today, since earlier months may be known only by their sums.
        rest, used = float(each.allocated - each.used), _by_day(each.draws)[each.pot]
        for day in _within(each.pot, reversed(past)):
            left[day] += rest
            rest += used[day]
        for pot, used in _by_day(each.ahead).items():
            rest = float(each.left if pot == each.pot else each.allocated)
            for day in _within(pot, ahead):
                rest -= used[day]
                left[day] += max(rest, 0)
    lines = charts.over_time(pygal.Line, list(map(str, days)), look=look)
    lines.config.show_dots = len(days) < 3
    lines.add("left", [left[day] for day in past])
    if ahead:
        projected = [None if day < on else left[day] for day in days]
        lines.add("at this pace", projected, stroke_style={"dasharray": "6, 6", "width": 2})
    return charts.finished(f"Left of the allocations ({found[0].unit})", lines, height=260, look=look)


def _by_day(draws: Iterable[Draw]) -> dict[Pot, dict[date, float]]:
    used: dict[Pot, dict[date, float]] = defaultdict(lambda: defaultdict(float))
    for draw in draws:
        used[draw.pot].update({day: float(amount) for day, amount in draw.by_day().items()})
    return used


def _within(pot: Pot, days: Iterable[date]) -> list[date]:
    return [day for day in days if pot.span.first_date <= day < pot.span.end_date]
