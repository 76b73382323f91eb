"""What an approval does to the bills of its own group."""

from collections import Counter, defaultdict
from datetime import date
from decimal import Decimal

from django.db.models import Min
from django.utils import timezone

from accounting.billing import money
from accounting.billing.bills.lines import pricing_for
from accounting.billing.closing.months import next_month
from accounting.billing.currency import site_currency
from accounting.billing.models import Closing, GroupRequest
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period, months_later
from accounting.common.tables import Column, Table
from accounting.usage.models import Run

# Opening a request is not to price years, whether they are closed or open.
_MOST_MONTHS = 3


def reaches_far_back(request: GroupRequest) -> bool:
    """Tell whether so many closed months would be priced again that nobody should wait for it unasked."""
    began = Run.objects.filter(pk__in=request.runs).aggregate(first=Min("started_at"))["first"]
    day = timezone.localdate(began) if began else request.first_date
    return day is not None and Closing.objects.filter(month__gte=day.replace(day=1)).count() > _MOST_MONTHS


def on_closed_months(effect: Table, group: str) -> list[str]:
    """Put a change's effect in words. Its payers and its other groups are not for the group's leaders."""
    amounts = defaultdict[tuple[str, str], Decimal](Decimal)
    for row in (row for row in effect.rows if row["group"] == group):
        amounts[row["month"], row["billed"]] += row["amount"]
    return [
        f"The bill of {month} changes by {amount:+,} {site_currency()} (billed: {billed})."
        for (month, billed), amount in amounts.items()
        if amount
    ]


def on_open_months(group: str, before: Rules, after: Rules, *, today: date) -> Table:
    """Return what other rules change in what each payer owes so far for a group's latest open months."""
    first, following = months_later(today, 1 - _MOST_MONTHS), next_month()
    first = max(first, following.first_date) if following else first
    amounts = Counter[tuple[str, str]]()
    for sign, rules in ((-1, before), (1, after)):
        pricing = pricing_for(group, rules)
        for month in Period(first, max(first, months_later(today, 1))).split(Interval.MONTH):
            for key, line in pricing.so_far(month, today=today).lines.items():
                if key.group == group:
                    code = pricing.payers.centres[key.cost_centre_id].code
                    amounts[f"{month.first_date:%Y-%m}", code] += sign * line.amount_minor
    change = Column("amount", f"Change ({after.currency})", money.places(after.currency))
    rows = [
        {"month": month, "cost_centre": code, "amount": money.from_minor(amount, after.currency)}
        for (month, code), amount in sorted(amounts.items())
        if amount
    ]
    columns = [Column("month", "Month"), Column("cost_centre", "Cost centre"), change]
    return Table("Effect on the group’s open months, so far", columns, rows)
