"""The end of a prepayment. What is left then lapses, and what a later refund frees is paid back.

Both follow from the lines that were billed, so that an ended prepayment leaves nothing in the books.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import date

from django.db.models import Sum

from accounting.billing.charges.settlements import Lapses
from accounting.billing.closing import adjustments
from accounting.billing.closing.adjustments import Rows
from accounting.billing.lines import NOBODY, Line, LineKey, Lines
from accounting.billing.models import StatementLine
from accounting.billing.models.allocations import AllocationValue
from accounting.billing.rules.snapshots import Rules


def lines_for(drafted: Rows, rules: Rules, *, before: date, without: Collection[int]) -> Rows:
    """Return the lines for the prepayments that ended before a day, once `drafted` is billed.

    The cost centres in `without` get none, as some of what they owe is not billed now.
    """
    issued = StatementLine.objects.filter(source=Lapses.name)
    ended = [
        (each, each.last_date)
        for each in rules.allocations
        if each.prepaid and each.last_date and each.last_date < before
    ]
    billed = adjustments.billed(issued)
    if not (ended or billed):
        return {}
    left, most, due = _left(drafted), _most_lapsed(), Lines()
    for given, last_date in ended:
        payer = given.cost_centre_id or NOBODY
        key = LineKey(Lapses.name, last_date.replace(day=1), "", item_id=given.pk, cost_centre_id=payer)
        rest = max(left[payer, given.pk], 0)
        due.update(_due(given, key, rest=rest, lapsed=min(rest, most.get(key, rest))))
    found = adjustments.between(billed, due, rules.currency)
    # Even a lapse of nothing has its line, which says that any later refund is paid back.
    for key in (key for key in due if not key.prepaid and key not in most and key not in found):
        found[key] = adjustments.as_row(key, due[key], rules.currency)
    return {key: line for key, line in found.items() if key.cost_centre_id not in without}


def _due(given: AllocationValue, key: LineKey, *, rest: int, lapsed: int) -> Iterator[tuple[LineKey, Line]]:
    yield key, Line(f"{given.title}: unused at its end on {given.last_date}, and lapsed", lapsed)
    yield (
        key._replace(allocation_id=given.pk, prepaid=True),
        Line(f"{given.title}, for what has lapsed", -lapsed),
    )
    # It stands in the month of the payment, and so goes back to the ledger code that made that.
    back = key._replace(usage_month=given.first_date.replace(day=1), prepaid=True)
    yield back, Line(f"{given.title}: paid back for refunds after its end", lapsed - rest)


def _left(drafted: Rows) -> Counter[tuple[int, int | None]]:
    """Return, by cost centre and prepayment, what was paid less what it has paid for."""
    issued = StatementLine.objects.filter(prepaid=True).exclude(source=Lapses.name).order_by()
    totals = issued.values_list("statement__cost_centre", "allocation_id", "item_id").annotate(
        Sum("amount_minor")
    )
    left: Counter[tuple[int, int | None]] = Counter()
    for centre_id, allocation_id, item_id, amount in totals:
        left[centre_id, allocation_id or item_id] += amount
    for key, line in drafted.items():
        left[key.cost_centre_id, key.allocation_id or key.item_id] += line.amount_minor if key.prepaid else 0
    return left


def _most_lapsed() -> dict[LineKey, int]:
    """Return the most that has ever stood as lapsed. Withdrawing a late job goes back up to that."""
    most: dict[LineKey, int] = {}
    running: Counter[LineKey] = Counter()
    for line in StatementLine.objects.filter(source=Lapses.name, prepaid=False).select_related("statement"):
        key = adjustments.key_of(line, line.statement.cost_centre_id)
        running[key] += line.amount_minor
        most[key] = max(most.get(key, 0), running[key])
    return most
