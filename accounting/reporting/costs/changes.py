"""Why a group's bill differs from that of the month before: by source, user, queue and price."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any

from django.utils.text import capfirst

from accounting.billing import money
from accounting.billing.bills.lines import group_bill
from accounting.billing.charges import SOURCES
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.fees import Fees, Services
from accounting.billing.charges.storage import Storage
from accounting.billing.models import StatementLine
from accounting.common.periods import DAY, Interval, Period
from accounting.reporting.costs.months import NO_JOBS, Month, name_in
from accounting.reporting.costs.prices import Cause, Effect, effects

_QUANTITIES = (Cause.USAGE, Cause.UNBILLED)
_KINDS = {
    Compute.name: "Jobs",
    Storage.name: "Storage",
    Fees.name: "Fees",
    Services.name: "Services",
    "discount": "Discounts of tiers",
    "credit": "Credits of allocations",
    "prepaid": "Paid from a prepayment",
    "adjustment": "Adjustments for earlier months",
    "correction": "Corrections after the closing",
}
_CAUSES = {
    Fees.name: Cause.FEE,
    Services.name: Cause.SERVICE,
    "discount": Cause.TIER,
    "credit": Cause.ALLOCATION,
    "prepaid": Cause.ALLOCATION,
    "adjustment": Cause.ADJUSTMENT,
    "correction": Cause.ADJUSTMENT,
}


class NotComparable(ValueError):
    pass


@dataclass
class Row:
    """One part of the difference. `change` is that of the known amounts, so the rows always add up."""

    kind: str  # a source or a kind of line; `user` or `queue`; or in the breakdown by price a `Cause`
    name: str
    change: Decimal
    before: Decimal | None = None
    now: Decimal | None = None
    # What `before` and `now` count, if that is not money.
    unit: str = ""
    note: str = ""
    # For each of the two months, whether something is missing from its figure.
    is_incomplete: tuple[bool, bool] = (False, False)
    # The filters that select its runs, besides the group and the days. None if it is not for runs.
    runs: dict[str, str] | None = None
    # In the breakdown by price, the name of the source that it raises or lowers, if it has one.
    source: str = ""

    @property
    def measure(self) -> str:
        """Return the unit, unless the name begins with it."""
        return "" if self.name.startswith(capfirst(self.unit)) else self.unit


@dataclass
class BillChange:
    group: str
    before: Month  # its whole bill
    compared: Month  # the same, or as many of its first days as the later month has had
    now: Month
    breakdowns: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def difference(self) -> Decimal:
        return self.amount(self.now.billed - self.before.billed)

    @property
    def rest(self) -> Decimal:
        """Return what the earlier month was billed for the days that are not compared."""
        compared = sum(line.amount_minor for line in _lines(self.compared))
        return self.amount(self.before.billed - compared)

    @property
    def is_under_way(self) -> bool:
        return self.now.days != self.now.bill.period

    @property
    def sides(self) -> tuple[Month, Month]:
        return self.compared, self.now

    def amount(self, minor: int) -> Decimal:
        return money.from_minor(minor, self.now.currency)


def bill_change(group: str, month: Period, *, today: date) -> BillChange:
    """Compare a month's bill, or its draft so far, with that of the month before."""
    if today < month.first_date:
        raise NotComparable(f"{month.first_date:%B %Y} has not begun.")
    earlier = Interval.MONTH.around(month.first_date - DAY)
    before = Month(group_bill(group, earlier, today=today), earlier)
    now = Month(
        group_bill(group, month, today=today), Period(month.first_date, min(month.end_date, today + DAY))
    )
    for each in (now, before):
        if not (each.bill.is_draft or each.bill.closed):
            raise NotComparable(
                f"{each.days.first_date:%B %Y} has no bill: it lies before the first closing."
            )
    if before.currency != now.currency:
        raise NotComparable(f"One bill is in {before.currency}, and the other in {now.currency}.")
    found = BillChange(group, before, before, now)
    if found.is_under_way and now.days.length < earlier.length:
        days = Period(earlier.first_date, earlier.first_date + now.days.length * DAY)
        found.compared = Month(before.bill, days, is_whole_bill=False)
    sources = list(_by_source(found))
    others = [row for row in sources if row.kind != Compute.name]
    breakdowns = {"source": sources, "price": _by_price(found, sources)}
    breakdowns |= {by: [*_by_name(found, by), *others] for by in ("user", "queue")}
    found.breakdowns = {by: [*rows, *_rest(found)] for by, rows in breakdowns.items()}
    return found


def _lines(month: Month) -> list[StatementLine]:
    return [*month.own.values(), *month.apart]


def _kind(line: StatementLine, month: Month) -> str:
    if line.kind == StatementLine.Kind.ADJUSTMENT:
        return "correction" if line.usage_month == month.days.first_date else "adjustment"
    if line.kind == StatementLine.Kind.CREDIT:
        return "prepaid" if line.prepaid else "credit"
    return "discount" if line.discount else line.source


def _rest(change: BillChange) -> Iterator[Row]:
    if rest := change.rest:
        name = f"The rest of {change.before.days.first_date:%B}, from day {change.compared.days.length + 1}"
        yield Row(Cause.REST, name, -rest, before=rest)


def _by_source(change: BillChange) -> Iterator[Row]:
    sums: dict[str, list[int]] = {kind: [0, 0] for kind in (*_KINDS, *SOURCES)}
    for side, month in enumerate(change.sides):
        for line in _lines(month):
            sums[_kind(line, month)][side] += line.amount_minor
    for kind, (before, now) in sums.items():
        # Only a closing finds a month's adjustments.
        pending = kind == "adjustment" and bool(before or now)
        first, second = (kind in each.unknown or (pending and not each.closing) for each in change.sides)
        if before or now or first or second:
            runs: dict[str, str] | None = {} if kind == Compute.name else None
            yield _row(change, kind, heading(kind), before, now, is_incomplete=(first, second), runs=runs)


def _by_name(change: BillChange, by: str) -> list[Row]:
    before, now = (each.split(by) for each in change.sides)
    unknown = [{name_in(used, by) for used in each.used if used.is_unknown} for each in change.sides]
    rows = []
    for name in sorted({*before, *now}.union(*unknown)):
        first, second = (
            name in names or each.unknown.get(Compute.name) == NO_JOBS
            for each, names in zip(change.sides, unknown, strict=True)
        )
        if before[name] or now[name] or first or second:
            amounts = before[name], now[name]
            rows.append(_row(change, by, name, *amounts, is_incomplete=(first, second), runs={by: name}))
    return sorted(rows, key=lambda row: -abs(row.change))


def _by_price(change: BillChange, sources: Sequence[Row]) -> list[Row]:
    bought = (row for row in sources if row.kind in (Compute.name, Storage.name))
    rows, order = [*_by_line(change), *chain(*(_by_effect(change, row) for row in bought))], list(Cause)
    return sorted((r for r in rows if r.change), key=lambda r: (order.index(Cause(r.kind)), -abs(r.change)))


def _by_effect(change: BillChange, source: Row) -> list[Row]:
    """Explain the row of jobs or of storage."""
    is_compute, reasons = (
        source.kind == Compute.name,
        [each.unknown.get(source.kind) for each in change.sides],
    )
    if NO_JOBS in reasons or (any(reasons) and not is_compute):
        # What is missing would pass for less usage.
        return [replace(source, kind=Cause.UNBILLED, source=source.kind)]
    bought = ([used.bought for used in each.used] if is_compute else each.stored() for each in change.sides)
    alike: dict[tuple[object, ...], list[Effect]] = defaultdict(list)
    for effect in effects(*bought):
        cause, item, _, *figures = effect
        # One change of price is one row, wherever it applies.
        alike[cause, item.unit, *((item.place, item.queue) if cause in _QUANTITIES else figures)].append(
            effect
        )
    rows = [_of_effects(own, change.now.currency) for own in alike.values()]
    left = source.change - sum(row.change for row in rows)
    return [*rows, Row(Cause.ROUNDING, source.name, left, source=source.kind)]


def _of_effects(own: Sequence[Effect], currency: str) -> Row:
    cause, item, _, before, now = own[0]
    amount = money.from_minor(money.to_minor(sum((e.amount for e in own), Fraction(0)), currency), currency)
    if cause in _QUANTITIES:
        before, now = (sum(side, Fraction(0)) for side in zip(*((e.before, e.now) for e in own), strict=True))
        unit, places = f"{item.unit}s", 3
    else:
        unit, places = "times the list price" if cause == Cause.SURCHARGE else f"{currency} a {item.unit}", 8
    first, second = (round(money.as_decimal(each), places) for each in (before, now))
    place = item.place if all(each.item.place == item.place for each in own) else ""
    queue = item.queue if all(each.item.queue == item.queue for each in own) else ""
    where = f" on {place}" * bool(place) + f" in queue {queue}" * bool(queue)
    if item.source == Storage.name:
        return Row(cause, f"Storage{where}", amount, first, second, unit, source=item.source)
    runs = {key: name for key, name in (("cluster", place), ("queue", queue)) if name}
    return Row(
        cause, f"{capfirst(item.unit)}s{where}", amount, first, second, unit, runs=runs, source=item.source
    )


def _by_line(change: BillChange) -> Iterator[Row]:
    """Yield what is not bought by quantity, each thing by its name."""
    sums: dict[tuple[Cause, str, str, str], list[int]] = defaultdict(lambda: [0, 0])
    allocations = {each.pk: each for month in change.sides for each in month.rules.allocations}
    for side, month in enumerate(change.sides):
        for line in _lines(month):
            if (kind := _kind(line, month)) in (Compute.name, Storage.name):
                continue
            cause, source, name, note = _CAUSES.get(kind, Cause.OTHER), line.source, line.description, ""
            if cause == Cause.ADJUSTMENT:
                source, name = kind, f"For {line.usage_month:%B %Y}"
            elif cause == Cause.TIER:
                name = f"{heading(source)} on {line.cluster_name or line.filesystem}"
            elif cause == Cause.ALLOCATION and (given := allocations.get(line.allocation_id or 0)):
                name = given.title + f", for {heading(source).lower()}" * (source != Compute.name)
                if given.last_date and given.last_date < change.now.days.last_date:
                    note = f"ended on {given.last_date}"
                elif given.pk in change.now.used_up:
                    note = "ran out"
            sums[cause, source, name, note][side] += line.amount_minor
    for (cause, source, name, note), (before, now) in sums.items():
        yield _row(change, cause, name, before, now, note=note, source=source)


def _row(change: BillChange, kind: str, name: str, before: int, now: int, **more: Any) -> Row:
    return Row(kind, name, change.amount(now - before), change.amount(before), change.amount(now), **more)


def heading(kind: str) -> str:
    """Name a source, or a kind of line."""
    return _KINDS.get(kind) or SOURCES[kind].labels.heading
