"""The differences between what closed months cost now and what was billed for them."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

from django.db.models import F, QuerySet

from accounting.billing.charges.tariffs import LineKey
from accounting.billing.models import Closing, StatementLine
from accounting.billing.pricing.months import Lines, Pricing, Proof, gaps
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.former_names import name_now
from accounting.billing.rules.values import RenameValue
from accounting.common.periods import Interval


@dataclass
class Differences:
    billable: Lines
    locked: Lines  # reported, and not billed
    proofs: dict[date, Proof]  # of the months that were priced
    gaps: list[str] = field(default_factory=list)
    # The months that were priced, and are in order once `billable` is billed.
    settled: list[date] = field(default_factory=list)


def key_of(line: StatementLine, cost_centre_id: int, renames: Sequence[RenameValue] = ()) -> LineKey:
    own = {"cost_centre_id": cost_centre_id, "group": name_now(line.group, line.statement_id, renames)}
    return LineKey._make(own[name] if name in own else getattr(line, name) for name in LineKey._fields)


def billed(lines: QuerySet[StatementLine], renames: Sequence[RenameValue] = ()) -> Lines:
    """What has been billed so far: for each line key, its latest line with the sums of all its lines."""
    totals: Lines = {}
    for line in (
        lines.annotate(centre=F("statement__cost_centre_id"), number=F("statement__number"))
        .order_by("pk")
        .iterator()
    ):
        key = key_of(line, line.centre, renames)
        line.group = key.group
        if earlier := totals.get(key):
            line.amount_minor += earlier.amount_minor
            line.micro_hours = (
                None if line.micro_hours is None else line.micro_hours + (earlier.micro_hours or 0)
            )
        totals[key] = line
    return totals


def billed_in(month: date, renames: Sequence[RenameValue]) -> Lines:
    """For the month's usage, without manual entries."""
    return billed(StatementLine.objects.filter(usage_month=month, manual_id=None), renames)


def between(before: Lines, now: Lines) -> Lines:
    """The adjustment lines that turn what was billed into what is due."""
    adjustments = {}
    for key in before.keys() | now.keys():
        old, new = before.get(key), now.get(key)
        if amount := (new.amount_minor if new else 0) - (old.amount_minor if old else 0):
            line = adjustments[key] = copy.copy(now[key] if new else before[key])
            line.format = StatementLine().format
            line.pk, line._state.adding, line.kind, line.amount_minor = (
                None,
                True,
                StatementLine.Kind.ADJUSTMENT,
                amount,
            )
            line.causes, line.reason, line.corrects = [], "", getattr(old, "number", "")
            line.old_price = line.old_micro_hours = None
            if old and new and old.price != new.price:
                line.old_price, line.old_micro_hours = old.price, old.micro_hours
            if line.micro_hours is not None:
                line.micro_hours = ((new and new.micro_hours) or 0) - ((old and old.micro_hours) or 0)
            elif key.manual_id and old is None:
                line.kind = StatementLine.Kind.MANUAL
    return adjustments


def differences(pricing: Pricing, *, manual_until: date) -> Differences:
    """What each closed month costs today, less what was billed for it.

    A `RememberingPricing` passes over the months in which nothing has changed. Manual entries count if
    their month starts before `manual_until`.
    """
    found, renames = Differences({}, {}, {}), pricing.rules.renames
    for month in closed_months():
        days = Interval.MONTH.around(month)
        if isinstance(pricing, RememberingPricing) and pricing.is_settled(month):
            found.gaps += (f"{month:%Y-%m}: {gap}" for gap in pricing.summary(days).gaps)
            continue
        (priced,) = pricing.period(days)
        changes = between(billed_in(month, renames), priced.lines)
        (found.locked if month in pricing.rules.locked_months else found.billable).update(changes)
        found.proofs[month] = priced.proof
        found.gaps += (f"{month:%Y-%m}: {gap}" for gap in gaps(priced.proof))
        if priced.proof.holds() and not (changes and month in pricing.rules.locked_months):
            found.settled.append(month)
    entries = (entry for entry in pricing.rules.manual_entries if entry.month < manual_until)
    found.billable |= between(
        billed(StatementLine.objects.exclude(manual_id=None), renames), pricing.manual_lines(entries)
    )
    return found


def closed_months() -> Iterable[date]:
    return Closing.objects.order_by("month").values_list("month", flat=True)
