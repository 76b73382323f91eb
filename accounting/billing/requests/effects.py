"""What an approval does to the bills of its own group."""

from collections import defaultdict
from datetime import date
from decimal import Decimal

from accounting.billing import money
from accounting.billing.bills.lines import group_bill
from accounting.billing.closing.months import next_month
from accounting.billing.currency import site_currency
from accounting.common.periods import DAY, Interval, Period, months_later
from accounting.common.tables import Column, Table

# A site that closes no months is not to price years for each request.
_MOST_OPEN_MONTHS = 3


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


class OpenMonths:
    """What each payer owes so far for a group's latest months that are not closed."""

    def __init__(self, group: str, *, today: date) -> None:
        self._group, self._today = group, today
        self._amounts = defaultdict[tuple[str, str], Decimal](Decimal)
        first = max(
            months_later(today, 1 - _MOST_OPEN_MONTHS), (next_month() or Period(date.min, today)).first_date
        )
        for month in Period(first, max(first, today + DAY)).split(Interval.MONTH):
            for heading, line in group_bill(
                group, Interval.MONTH.around(month.first_date), today=today
            ).lines:
                self._amounts[f"{month.first_date:%Y-%m}", heading.code] += line.amount

    def effect_since(self) -> Table:
        before, after = self._amounts, OpenMonths(self._group, today=self._today)._amounts
        currency = site_currency()
        columns = [Column("month", "Month"), Column("cost_centre", "Cost centre")]
        columns.append(Column("amount", f"Change ({currency})", money.places(currency)))
        rows = [
            {"month": month, "cost_centre": code, "amount": amount}
            for month, code in sorted({*before, *after})
            if (amount := after[month, code] - before[month, code])
        ]
        return Table("Effect on the group’s open months, so far", columns, rows)
