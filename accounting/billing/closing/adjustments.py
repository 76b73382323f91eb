"""The differences between what closed months cost now and what was billed for them."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

from django.db.models import F, QuerySet

from accounting.billing.charges import ONE_OFF, ONE_OFF_LINES, SETTLEMENTS, SOURCES, is_one_off
from accounting.billing.charges.proof import Proof
from accounting.billing.lines import Line, LineKey, Lines
from accounting.billing.models import Closing, StatementLine
from accounting.billing.models.funding import RenameValue
from accounting.billing.pricing.months import Pricing
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.naming import name_now
from accounting.common.periods import Interval, Period

# Lines as a statement holds them, saved or not.
Rows = dict[LineKey, StatementLine]


@dataclass
class Differences:
    billable: Rows = field(default_factory=dict)
    locked: Rows = field(default_factory=dict)  # reported, and not billed
    proofs: dict[date, Proof] = field(default_factory=dict)  # of the months that were priced
    gaps: list[str] = field(default_factory=list)
    # The months that were priced, and are in order once `billable` is billed.
    settled: list[date] = field(default_factory=list)


def key_of(line: StatementLine, cost_centre_id: int, renames: Sequence[RenameValue] = ()) -> LineKey:
    own = {"cost_centre_id": cost_centre_id, "group": name_now(line.group, line.statement_id, renames)}
    return LineKey._make(own[name] if name in own else getattr(line, name) for name in LineKey._fields)


def as_row(key: LineKey, line: Line, currency: str) -> StatementLine:
    """Return an unsaved statement line that bills a line for the first time."""
    kinds, fields = StatementLine.Kind, key._asdict() | line._asdict()
    del fields["cost_centre_id"]
    kind = kinds.CREDIT if key.is_credit else kinds.PREPAYMENT if key.prepaid else SOURCES[key.source].kind
    return StatementLine(kind=kinds.DISCOUNT if key.discount else kind, currency=currency, **fields)


def regular_lines() -> QuerySet[StatementLine]:
    """Return the issued lines without the one-off charges."""
    return StatementLine.objects.exclude(ONE_OFF_LINES)


def billed(lines: QuerySet[StatementLine], renames: Sequence[RenameValue] = ()) -> Rows:
    """Return what has been billed so far: for each key, its latest line with the sums of all its lines."""
    totals: Rows = {}
    for line in (
        lines.annotate(centre=F("statement__cost_centre_id"), number=F("statement__number"))
        .order_by("pk")
        .iterator()
    ):
        key = key_of(line, line.centre, renames)
        line.group = key.group
        if earlier := totals.get(key):
            line.amount_minor += earlier.amount_minor
            if line.micro_hours is not None:
                line.micro_hours += earlier.micro_hours or 0
        totals[key] = line
    return totals


def billed_in(month: date, renames: Sequence[RenameValue]) -> Rows:
    """Return what has been billed for a month, without the one-off charges."""
    return billed(regular_lines().filter(usage_month=month), renames)


def between(before: Rows, now: Lines, currency: str) -> Rows:
    """Return the lines that turn what was billed into what is due."""
    adjustments = {}
    for key in before.keys() | now.keys():
        old, new = before.get(key), now.get(key)
        if amount := (new.amount_minor if new else 0) - (old.amount_minor if old else 0):
            line = adjustments[key] = as_row(key, new, currency) if new else copy.copy(before[key])
            line.pk, line._state.adding, line.amount_minor = None, True, amount
            if old or not is_one_off(key):
                line.kind = StatementLine.Kind.ADJUSTMENT
            line.causes, line.reason, line.corrects = [], "", getattr(old, "number", "")
            line.old_price = line.old_micro_hours = None
            if old and new and old.price != new.price and old.unit == new.unit:
                line.old_price, line.old_micro_hours = old.price, old.micro_hours
            if line.micro_hours is not None:
                line.micro_hours = ((new and new.micro_hours) or 0) - ((old and old.micro_hours) or 0)
    return _without_swaps(adjustments)


def _without_swaps(adjustments: Rows) -> Rows:
    """Leave out the lines that cancel each other, as when a rate is deleted and added again at its price."""

    def alike(key: LineKey) -> tuple[object, ...]:
        line = adjustments[key]
        return key._replace(rate_id=None, allocation_id=None), key.is_credit, line.resource, line.price

    net: Counter[tuple[object, ...]] = Counter()
    for key, line in adjustments.items():
        net[alike(key)] += line.amount_minor
    # The books keep each prepayment apart.
    return {key: line for key, line in adjustments.items() if net[alike(key)] or key.prepaid}


def differences(pricing: Pricing, *, before: date) -> Differences:
    """Return what each closed month costs today, less what was billed for it.

    One-off charges count from any month up to `before`. A `RememberingPricing` passes over the months in
    which nothing has changed.
    """
    found, rules = Differences(), pricing.rules
    for month in closed_months():
        days, is_locked = Interval.MONTH.around(month), month in rules.locked_months
        if isinstance(pricing, RememberingPricing) and pricing.is_settled(month):
            found.gaps += (f"{month:%Y-%m}: {gap}" for gap in pricing.summary(days).gaps)
            continue
        priced = pricing.month(days)
        changes = between(billed_in(month, rules.renames), priced.regular, rules.currency)
        # A lock holds back no manual charge, and so not its credit either.
        locked = {key: line for key, line in changes.items() if is_locked and key.source not in ONE_OFF}
        found.locked |= locked
        found.billable |= {key: line for key, line in changes.items() if key not in locked}
        found.proofs[month] = priced.proof
        found.gaps += (f"{month:%Y-%m}: {gap}" for gap in priced.gaps)
        if priced.proof.holds() and not locked:
            found.settled.append(month)
    one_offs = billed(StatementLine.objects.filter(ONE_OFF_LINES & ~SETTLEMENTS), rules.renames)
    found.billable |= between(one_offs, pricing.one_offs(Period(date.min, before)), rules.currency)
    return found


def closed_months() -> Iterable[date]:
    return Closing.objects.order_by("month").values_list("month", flat=True)
