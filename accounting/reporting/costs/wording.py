"""A change of a bill in plain sentences, and as programs read it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from operator import attrgetter
from typing import Any

from accounting.common.periods import Period
from accounting.common.tables import grouped, plain
from accounting.reporting.costs.changes import BillChange, Row, heading
from accounting.reporting.costs.months import Month
from accounting.reporting.costs.prices import Cause

# Each cause's name in a table, and in a sentence when it raises the bill and when it lowers it.
CAUSES = {
    Cause.USAGE: ("Usage", "more usage", "less usage"),
    Cause.RATE: ("New rate", "a higher rate", "a lower rate"),
    Cause.CLASS: ("Payer’s class", "the rate of another payer’s class", "the rate of another payer’s class"),
    Cause.SURCHARGE: ("Surcharge", "a payer’s surcharge", "a lower surcharge"),
    Cause.UNBILLED: ("Without an amount", "what had no amount before", "what has no amount"),
    Cause.TIER: ("Tier", "less discount from tiers", "more discount from tiers"),
    Cause.ALLOCATION: ("Allocation", "less credit from allocations", "more credit from allocations"),
    Cause.FEE: ("Fee", "", ""),
    Cause.SERVICE: ("Service", "", ""),
    Cause.ADJUSTMENT: ("Adjustment", "", ""),
    Cause.OTHER: ("Other", "", ""),
    Cause.ROUNDING: ("Rounding", "", ""),
    Cause.REST: ("Not compared", "", ""),
}
_SOURCES_TOLD, _CAUSES_TOLD = 2, 3
# A cause that is less than this share of the largest is left to the table.
_SLIGHT = Decimal("0.02")


def days_of(month: Month) -> str:
    days: Period = month.days
    if days == month.bill.period:
        return f"{days.first_date:%B %Y}"
    return f"{'1–' * (days.length > 1)}{days.length} {days.first_date:%B %Y}"


def sentences(change: BillChange) -> list[str]:
    """Say how the bill has changed, and why.

    Sources rank by their change after discounts and credits, since usage that is covered explains nothing.
    """
    rows = [row for row in change.breakdowns["price"] if row.source]
    largest = _largest(rows, attrgetter("source"))[:_SOURCES_TOLD]
    return [_outcome(change), *(_of_source(own, change.now.currency) for own in largest)]


def cautions(change: BillChange) -> Iterator[str]:
    """Say what is missing from either bill."""
    for month in (change.before, change.now):
        if month.unknown:
            reasons = "; ".join(dict.fromkeys(month.unknown.values()))
            yield f"The cost of {month.days.first_date:%B %Y} is not known in full: {reasons}."


def figure(row: Row, side: int) -> str:
    """Spell a row's figure for one of the months. What is unknown is not 0."""
    if (value := (row.before, row.now)[side]) is None:
        return "–"
    if row.is_incomplete[side]:
        return f"at least {value:,}" if value > 0 else "unknown"
    if not row.unit:
        return f"{value:,}"
    is_quantity = row.kind in (Cause.USAGE, Cause.UNBILLED)
    return grouped(round(value, 0 if value >= 100 else 2) if is_quantity and value >= 1 else value)


def as_data(change: BillChange) -> dict[str, Any]:
    """Return the comparison as JSON values, with figures and days as strings."""

    def side(month: Month, compared: Month) -> dict[str, object]:
        return {
            "month": f"{month.days.first_date:%Y-%m}",
            "is_closed": bool(month.closing),
            "total": str(month.cost.amount),
            "unknown": list(dict.fromkeys(month.unknown.values())),
            "from": str(compared.days.first_date),
            "to": str(compared.days.last_date),
        }

    def number(row: Row, side: int) -> str | None:
        if (value := (row.before, row.now)[side]) is None or (row.is_incomplete[side] and not value):
            return None
        return plain(value) if row.unit else str(value)

    def data(row: Row) -> dict[str, object]:
        figures = {"before": number(row, 0), "now": number(row, 1), "unit": row.unit or change.now.currency}
        more = {"change": str(row.change), "is_complete": not any(row.is_incomplete), "runs": row.runs}
        return {"kind": str(row.kind), "name": row.name, "note": row.note} | figures | more

    return {
        "group": change.group,
        "currency": change.now.currency,
        "before": side(change.before, change.compared),
        "now": side(change.now, change.now),
        "difference": str(change.difference),
        "sentences": sentences(change),
        **{f"by_{by}": list(map(data, rows)) for by, rows in change.breakdowns.items()},
    }


def _total(rows: Sequence[Row]) -> Decimal:
    return sum((row.change for row in rows), Decimal(0))


def _outcome(change: BillChange) -> str:
    now, earlier, amount = days_of(change.now), days_of(change.compared), change.difference + change.rest
    than = f"{abs(amount):,} {change.now.currency} {'more' if amount > 0 else 'less'} than"
    compared = f"{than if amount else 'the same as'} {earlier}"
    if change.now.unknown or change.compared.unknown:
        return f"The difference is not known in full. The known charges of {now} are {compared}."
    return f"{now} cost {change.now.cost}, which is {compared}."


def _largest(rows: Sequence[Row], key: Callable[[Row], str]) -> list[list[Row]]:
    """Put rows together by a key, the largest sum first, and leave out those that come to nothing."""
    alike = defaultdict(list)
    for row in rows:
        alike[key(row)].append(row)
    return sorted(filter(_total, alike.values()), key=lambda own: -abs(_total(own)))


def _moved(amount: Decimal) -> str:
    return f"{'added' if amount > 0 else 'took off'} {abs(amount):,}"


def _of_source(rows: Sequence[Row], currency: str) -> str:
    total, reasons = _total(rows), [row for row in rows if row.kind != Cause.ROUNDING]
    causes = _largest(reasons, attrgetter("kind"))
    told = [own for own in causes[:_CAUSES_TOLD] if abs(_total(own)) >= _SLIGHT * abs(_total(causes[0]))]
    # What has moved the bill in this direction comes before what has worked against it.
    told.sort(key=lambda own: _total(own) * total < 0)
    parts = []
    for own in told:
        subject = CAUSES[Cause(own[0].kind)][1 if _total(own) > 0 else 2]
        amount = f" {_moved(_total(own))}" * (len(causes) > 1)
        detail = _detail(own) if own is told[0] or own[0].kind in (Cause.RATE, Cause.ALLOCATION) else ""
        parts.append(
            f"{subject}{amount}{f' ({detail})' * bool(detail)}" if subject else _detail(own) + amount
        )
    return f"{heading(rows[0].source)} {_moved(total)} {currency}: {'; '.join(parts) or 'rounding'}."


def _detail(rows: Sequence[Row]) -> str:
    """Describe the row that has done most for the sum of some rows with one cause."""
    total = _total(rows)
    top = max(rows, key=lambda row: row.change * total)
    if top.kind == Cause.ALLOCATION:
        return f"{top.name} {top.note}" if top.note and total > 0 else ""
    name = _lower(top.name) if top.unit or top.kind in (Cause.TIER, Cause.ADJUSTMENT) else top.name
    moved = f", from {figure(top, 0)} to {figure(top, 1)} {top.measure}".rstrip() if top.unit else ""
    return f"{'above all ' * (len(rows) > 1)}{name}{moved}"


def _lower(name: str) -> str:
    return name[0].lower() + name[1:] if name[1:2].islower() and not name.startswith("GiB") else name
