"""One run's usage and cost by month, and its part in the statement lines that billed it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction

import polars as pl
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing import money
from accounting.billing.charges import usage
from accounting.billing.charges.compute import Compute
from accounting.billing.closing import adjustments
from accounting.billing.lines import LineKey
from accounting.billing.models import Closing, Correction, GroupRename, StatementLine
from accounting.billing.rules.naming import name_now, visible_lines
from accounting.billing.rules.snapshots import Rules
from accounting.common import bulk
from accounting.common.periods import DAY
from accounting.usage.models import Run
from accounting.usage.reports.columns import service_units
from accounting.usage.resources import Resource


@dataclass
class Month:
    first_date: date
    group: str
    core_seconds: int = 0
    gpu_seconds: int = 0
    cost: Decimal | None = None  # None if no rate applies
    units: Decimal = Decimal(0)
    has_tiers: bool = False  # so that its group may pay another price


def months(run: Run) -> list[Month]:
    """Return a run's usage and cost by month and group, at today's list prices."""
    with bulk.Bulk() as io:
        runs = io.read(Run, [f"id = {run.pk}"])
    found: dict[tuple[date, str], Month] = {}
    for _, use, tariff, bookings in Compute(Rules.current()).by_run(runs):
        key = use.day.replace(day=1), tariff.group
        month = found.setdefault(key, Month(*key))
        month.core_seconds += use.amounts[Resource.CORE.position]
        month.gpu_seconds += use.amounts[Resource.GPU.position]
        month.units += service_units(use.amounts[Resource.UNIT.position])
        for booking in bookings:
            month.cost = (month.cost or 0) + money.as_decimal(booking.money)
        month.has_tiers |= tariff.terms.has_tiers
    return [found[key] for key in sorted(found)]


def billed(run: Run, visibility: Visibility | None = None) -> list[tuple[StatementLine, Decimal]]:
    """Return each line that billed the run, with its part before rounding, or the change of that part."""
    # An earlier version may have been billed for other months. A closing's zone may differ by a day.
    spans = [(each.started_at, each.counted_until) for each in (run, *run.versions.all())]
    dates = [timezone.localdate(moment) for span in spans if span[0] for moment in span if moment]
    if not dates:
        return []
    lines = StatementLine.objects.filter(
        cluster=run.cluster_id, usage_month__range=((min(dates) - DAY).replace(day=1), max(dates) + DAY)
    )
    issues = set(lines.order_by().values_list("statement__closing", "statement__correction").distinct())
    parts: dict[tuple[int, int | None], dict[LineKey, Fraction]] = {
        issue: _parts_at(run, *issue) for issue in issues
    }
    groups = {key.group for amounts in parts.values() for key in amounts}
    found, before, renames = [], defaultdict[LineKey, Fraction](Fraction), list(GroupRename.objects.all())
    groups |= {each.new_name for each in renames}
    visible = visible_lines(lines, visibility or Visibility(None))
    for line in visible.filter(group__in=groups).select_related("statement"):
        statement = line.statement
        key = adjustments.key_of(line, statement.cost_centre_id)
        amount = parts[statement.closing_id, statement.correction_id].get(key, Fraction(0))
        key = key._replace(group=name_now(key.group, statement.pk, renames))
        if amount != before[key]:
            found.append((line, money.as_decimal(amount - before[key])))
        before[key] = amount
    return found


def _parts_at(run: Run, closing: int, correction: int | None) -> dict[LineKey, Fraction]:
    issue = Correction.objects.get(pk=correction) if correction else Closing.objects.get(pk=closing)
    rules = Rules.from_json(issue.rules)
    with bulk.Bulk() as io:
        pages = list(usage.runs_as_of(io, rules.last_turns, run_id=run.pk))
    amounts: dict[LineKey, Fraction] = defaultdict(Fraction)
    for *_, bookings in Compute(rules).by_run(pl.concat(pages)) if pages else ():
        for booking in bookings:
            amounts[booking.key] += booking.money
    return amounts
