"""Moves a price list in time, so that past usage can be priced as a later day's list would price it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from dateutil.relativedelta import relativedelta

from accounting.billing.models.tiers import Within
from accounting.billing.rules.kinds import Kind
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Period


def as_on(rules: Rules, day: date, period: Period, kinds: Sequence[Kind]) -> Rules:
    """Return the rules with those of some kinds holding throughout a period as they do on a later day.

    Earlier months keep their own prices, and what belongs to one group or payer keeps its own days.
    """
    own = {each.billing.field: getattr(rules, each.billing.field) for each in kinds if each.billing}
    dated = {name: rows for name, rows in own.items() if rows and hasattr(rows[0], "first_date")}
    prices = {name: rows for name, rows in dated.items() if not hasattr(rows[0], "every_group")}
    moved: dict[str, Any] = held_since(prices, day, counting_start(rules, period))
    for name in dated.keys() - prices.keys():
        moved[name] = [new for row in dated[name] for new in _allowance(row, day, period.first_date)]
    return replace(rules, **moved)


def counting_start(rules: Rules, period: Period) -> date:
    """Return the first day whose usage counts towards a tier in the period."""
    spans = (Within(each.within).around(period.first_date, rules.fiscal_first_month) for each in rules.tiers)
    return min((span.first_date for span in spans), default=period.first_date)


def held_since(prices: Mapping[str, Sequence[Any]], day: date, start: date) -> dict[str, list[Any]]:
    """Return lists of dated prices in which those of `day` hold from `start` on, without end."""
    # Of two rules the later holds, and a rate's tiers go with it by their day. So the days keep their order.
    days, latest = {}, start
    for first in sorted({row.first_date for rows in prices.values() for row in rows}, reverse=True):
        if first <= day:
            days[first] = min(first, latest)
            latest = days[first] - DAY

    def moved(row: Any) -> Any:
        if not (last := getattr(row, "last_date", None)):
            return replace(row, first_date=days[row.first_date])
        if last >= day:
            return replace(row, first_date=days[row.first_date], last_date=None)
        return row.first_date < start and replace(
            row, first_date=days[row.first_date], last_date=min(last, start - DAY)
        )

    return {
        name: [new for row in rows if row.first_date <= day and (new := moved(row))]
        for name, rows in prices.items()
    }


def _allowance(row: Any, day: date, start: date) -> list[Any]:
    first, last = row.first_date, row.last_date
    if not row.every_group:
        return [row]
    if not first <= day <= (last or date.max):
        return [replace(row, last_date=start - DAY)] if first < start else []
    if first <= start:
        return [replace(row, last_date=None)]
    if getattr(row, "every", None) == "":
        if last != first + relativedelta(years=1) - DAY:
            return [replace(row, first_date=start, last_date=last and start + (last - first))]
        # One year's amount is given in each year.
        row = replace(row, every="year")
    # By whole years, so that it renews on its own days.
    return [replace(row, first_date=first - relativedelta(years=first.year - start.year + 1), last_date=None)]
