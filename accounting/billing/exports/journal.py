"""Statements as double-entry postings: one debit and one credit for each."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from django.conf import settings

from accounting.billing import money
from accounting.billing.closing import Draft
from accounting.billing.exports.sheets import money_column, table_of, text_columns
from accounting.billing.models import Issuer, Statement
from accounting.usage.periods import Interval
from accounting.usage.tables import Column, Table


def table(drafts: list[Draft]) -> Table:
    columns = [
        *text_columns("date"),
        Column("fiscal_year", "Fiscal year", 0),
        Column("fiscal_period", "Fiscal period", 0),
        *text_columns("statement account"),
        money_column("debit", drafts),
        money_column("credit", drafts),
        *text_columns("currency cost_centre order_reference description"),
    ]
    # For statements that were issued before there was a revenue code.
    revenue_code = Issuer.objects.values_list("revenue_code", flat=True).first() or "revenue"
    rows = (row for draft in drafts for row in _postings(draft.statement, revenue_code))
    return table_of("Journal", columns, rows)


def _postings(statement: Statement, revenue_code: str) -> Iterator[dict[str, Any]]:
    year, period = _fiscal(statement.month)
    amount, zero = abs(statement.total), money.from_minor(0, statement.currency)
    accounts = [statement.ledger_code or statement.code, statement.issuer_revenue_code or revenue_code]
    debited, credited = accounts if statement.total >= 0 else accounts[::-1]
    for account, debit, credit in ((debited, amount, zero), (credited, zero, amount)):
        yield {
            "date": Interval.MONTH.around(statement.month).last_date.isoformat(),
            "fiscal_year": year,
            "fiscal_period": period,
            "statement": statement.number,
            "account": account,
            "debit": debit,
            "credit": credit,
            "currency": statement.currency,
            "cost_centre": statement.code,
            "order_reference": statement.order_reference,
            "description": f"Computing {statement.month:%Y-%m}",
        }


def _fiscal(month: date) -> tuple[int, int]:
    """A fiscal year is named after the calendar year in which it ends."""
    first = settings.FISCAL_YEAR_FIRST_MONTH
    return month.year + (1 < first <= month.month), (month.month - first) % 12 + 1
