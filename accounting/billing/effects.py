"""What a change to the rules would do to the months that are closed."""

from collections import Counter
from collections.abc import Callable
from datetime import date

from django.conf import settings
from django.db import transaction

from accounting.billing import adjustments, closing, money
from accounting.billing.models import MonthLock
from accounting.billing.pricing import Pricing
from accounting.billing.rules import Rules
from accounting.usage.tables import Column, Table

# Month, cost centre, group, and whether it is a manual entry, which no lock holds back.
_Place = tuple[date, str, str, bool]


def effect_on_closed_months(change: Callable[[], object]) -> Table:
    """Tries the change and takes it back. While no month is closed, it isn't even tried."""
    amounts: Counter[_Place] = Counter()
    if month := closing.next_month():
        with transaction.atomic():
            change()
            amounts = _unbilled(until=month.first_date)
            transaction.set_rollback(True)
        amounts.subtract(_unbilled(until=month.first_date))
    locked, currency = set(MonthLock.objects.values_list("closing__month", flat=True)), settings.CURRENCY
    return Table(
        "Effect on closed months",
        [
            Column("month", "Month"),
            Column("cost_centre", "Cost centre"),
            Column("group", "Group"),
            Column("amount", f"Change ({currency})", places=money.places(currency)),
            Column("billed", "Billed"),
        ],
        [
            {
                "month": f"{day:%Y-%m}",
                "cost_centre": code,
                "group": group,
                "amount": money.from_minor(amount, currency),
                "billed": "no: the month is locked"
                if day in locked and not manual
                else "at the next closing",
            }
            for (day, code, group, manual), amount in sorted(amounts.items())
            if amount
        ],
    )


def _unbilled(*, until: date) -> Counter[_Place]:
    pricing = Pricing(Rules.current())
    found = adjustments.differences(pricing, manual_until=until)
    amounts: Counter[_Place] = Counter()
    for key, line in (found.billable | found.locked).items():
        code = pricing.tariffs.centres[key.cost_centre_id].code
        amounts[key.usage_month, code, key.group, key.manual_id is not None] += line.amount_minor
    return amounts
