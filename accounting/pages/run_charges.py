"""One run's usage and cost by month, and its part in the statement lines that billed it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

from django.utils import timezone

from accounting import bulk
from accounting.billing import adjustments, usage
from accounting.billing.models import Closing, StatementLine
from accounting.billing.rules import Rules
from accounting.billing.tariffs import Booking, LineKey, Tariff, Tariffs
from accounting.usage import rollup
from accounting.usage.models import Run, RunVersion
from accounting.usage.periods import DAY


@dataclass
class Month:
    first_date: date
    group: str
    core_seconds: int = 0
    gpu_seconds: int = 0
    cost: Decimal | None = None  # None if no rate applies


def months(run: Run) -> list[Month]:
    """Under today's rules, as the measure `cost` has it."""
    rules = Rules.current()
    found: dict[tuple[date, str], Month] = {}
    for use, tariff in _days(run, rules):
        key = use.day.replace(day=1), tariff.group
        month = found.setdefault(key, Month(*key))
        month.core_seconds += use.amounts[0]
        month.gpu_seconds += use.amounts[1]
        for booking in (*tariff.bookings, *tariff.unfunded):
            month.cost = (month.cost or 0) + _decimal(_amount(run, use, booking, rules))
    return [found[key] for key in sorted(found)]


def billed(run: Run) -> list[tuple[StatementLine, Decimal]]:
    """Each line, with the run's part before rounding. In an adjustment, that is the change of its part."""
    # An earlier version may have been billed for other months. A closing's zone may differ by a day.
    spans = [(each.started_at, each.counted_until) for each in (run, *run.versions.all())]
    dates = [timezone.localdate(moment) for span in spans if span[0] for moment in span if moment]
    if not dates:
        return []
    lines = StatementLine.objects.filter(
        cluster=run.cluster_id, usage_month__range=((min(dates) - DAY).replace(day=1), max(dates) + DAY)
    )
    closings = Closing.objects.filter(pk__in=set(lines.values_list("statement__closing", flat=True)))
    parts = {closing.pk: _parts_at(run, closing) for closing in closings}
    groups = {key.group for amounts in parts.values() for key in amounts}
    found, before = [], defaultdict[LineKey, Fraction](Fraction)
    for line in lines.filter(group__in=groups).select_related("statement"):
        key = adjustments.key_of(line, line.statement.cost_centre_id)
        amount = parts[line.statement.closing_id].get(key, Fraction(0))
        if amount != before[key]:
            found.append((line, _decimal(amount - before[key])))
        before[key] = amount
    return found


def _parts_at(run: Run, closing: Closing) -> dict[LineKey, Fraction]:
    rules = Rules.from_json(closing.rules)
    turn = rules.last_turns.get(run.cluster_id, -1)
    replaced = run.versions.filter(imported_by__turn__lte=turn, superseded_by__turn__gt=turn)
    stood = run if (run.imported_by.turn or 0) <= turn else replaced.first()
    amounts: dict[LineKey, Fraction] = defaultdict(Fraction)
    for use, tariff in _days(stood, rules) if stood else ():
        for booking in tariff.bookings:
            amounts[booking.key] += _amount(run, use, booking, rules)
    return amounts


def _days(run: Run | RunVersion, rules: Rules) -> Iterator[tuple[usage.Use, Tariff]]:
    with bulk.Bulk() as io:
        frame = io.read(type(run), [f"id = {run.pk}"], rollup.RUN_COLUMNS)
    tariffs = Tariffs(rules)
    for use in usage.uses_in(rollup.daily_rows(frame, ZoneInfo(rules.zone))):
        if any(use.amounts):
            yield use, tariffs.of(run.owner, use.outcome, use.day)


def _amount(run: Run, use: usage.Use, booking: Booking, rules: Rules) -> Fraction:
    if run.pk in rules.waived_runs:
        return Fraction(0)
    price = next(rate.price for rate in rules.rates if rate.pk == booking.key.rate_id)
    return use.amounts[booking.column] * booking.hours * Fraction(price)


def _decimal(value: Fraction) -> Decimal:
    return Decimal(value.numerator) / value.denominator
