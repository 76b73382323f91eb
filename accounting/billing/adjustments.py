"""The differences between what closed months cost now and what was billed for them."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from django.db.models import F, QuerySet

from accounting.billing.models import Closing, StatementLine
from accounting.billing.pricing import Lines, Pricing, Proof
from accounting.billing.tariffs import LineKey
from accounting.usage.periods import Interval


@dataclass
class Differences:
    billable: Lines
    locked: Lines  # reported, and not billed
    proofs: dict[date, Proof]


def key_of(line: StatementLine, cost_centre_id: int) -> LineKey:
    return LineKey._make([*(getattr(line, name) for name in LineKey._fields[:-1]), cost_centre_id])


def billed(lines: QuerySet[StatementLine]) -> Lines:
    """For each key its latest line, with the amount and quantity of all its lines together."""
    totals: Lines = {}
    for line in lines.annotate(centre=F("statement__cost_centre_id")).order_by("pk").iterator():
        key = key_of(line, line.centre)
        if earlier := totals.get(key):
            line.amount_minor += earlier.amount_minor
            line.micro_hours = (
                None if line.micro_hours is None else line.micro_hours + (earlier.micro_hours or 0)
            )
        totals[key] = line
    return totals


def between(before: Lines, now: Lines) -> Lines:
    """An adjustment for each line whose amount differs."""
    adjustments = {}
    for key in before.keys() | now.keys():
        old, new = before.get(key), now.get(key)
        if amount := (new.amount_minor if new else 0) - (old.amount_minor if old else 0):
            line = adjustments[key] = copy.copy(now[key] if new else before[key])
            line.pk, line._state.adding, line.kind, line.amount_minor = (
                None,
                True,
                StatementLine.Kind.ADJUSTMENT,
                amount,
            )
            if key.manual_id is None:
                line.micro_hours = ((new and new.micro_hours) or 0) - ((old and old.micro_hours) or 0)
            elif old is None:
                line.kind = StatementLine.Kind.MANUAL
    return adjustments


def differences(pricing: Pricing, *, manual_until: date) -> Differences:
    """Prices each closed month again. Manual entries count if their month starts before `manual_until`."""
    found = Differences({}, {}, {})
    for month in closed_months():
        (priced,) = pricing.period(Interval.MONTH.around(month))
        changes = between(
            billed(StatementLine.objects.filter(usage_month=month, manual_id=None)), priced.lines
        )
        (found.locked if month in pricing.rules.locked_months else found.billable).update(changes)
        found.proofs[month] = priced.proof
    entries = (entry for entry in pricing.rules.manual_entries if entry.month < manual_until)
    found.billable |= between(
        billed(StatementLine.objects.exclude(manual_id=None)), pricing.manual_lines(entries)
    )
    return found


def closed_months() -> Iterable[date]:
    return Closing.objects.order_by("month").values_list("month", flat=True)
