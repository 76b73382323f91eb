"""Statements as double-entry postings: one debit and one credit for each."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from accounting.billing import money
from accounting.billing.charges import SOURCES
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports.sheets import money_column, table_of, text_columns
from accounting.billing.models import Issuer, Statement
from accounting.common.periods import Interval, fiscal_month, fiscal_year
from accounting.common.tables import Column, Table


def table(drafts: list[Draft], *, detail: bool = False) -> Table:
    """Return the postings. With `detail`, each usage month and kind of line is posted apart."""
    columns = [
        *text_columns("date"),
        Column("fiscal_year", "Fiscal year", 0),
        Column("fiscal_period", "Fiscal period", 0),
        *text_columns("statement account"),
        money_column("debit", drafts),
        money_column("credit", drafts),
        *text_columns("currency cost_centre order_reference description"),
    ]
    if detail:
        columns += [*text_columns("kind usage_period"), Column("usage_fiscal_year", "Usage fiscal year", 0)]
    # For statements that were issued before there was a revenue code.
    revenue_code = Issuer.objects.values_list("revenue_code", flat=True).first() or "revenue"
    rows = (
        row | more
        for draft in drafts
        for total, more in (_parts(draft) if detail else [(draft.statement.total, {})])
        for row in _postings(draft.statement, total, revenue_code)
    )
    return table_of("Journal", columns, rows)


def _parts(draft: Draft) -> Iterator[tuple[Decimal, dict[str, object]]]:
    totals: dict[tuple[date, str, str], Decimal] = defaultdict(Decimal)
    for line in draft.lines:
        totals[line.usage_month, str(line.kind), SOURCES[line.source].labels.posting] += line.amount
    for (month, kind, posting), total in totals.items():
        period = {"usage_period": f"{month:%Y-%m}", "usage_fiscal_year": fiscal_year(month).last_date.year}
        yield total, {"kind": kind, **period, "description": f"{posting} {month:%Y-%m}, {kind}"}


def _postings(statement: Statement, total: Decimal, revenue_code: str) -> Iterator[dict[str, object]]:
    amount, zero = abs(total), money.from_minor(0, statement.currency)
    accounts = [statement.ledger_code or statement.code, statement.issuer_revenue_code or revenue_code]
    debited, credited = accounts if total >= 0 else accounts[::-1]
    for account, debit, credit in ((debited, amount, zero), (credited, zero, amount)):
        yield {
            "date": Interval.MONTH.around(statement.month).last_date.isoformat(),
            "fiscal_year": fiscal_year(statement.month).last_date.year,
            "fiscal_period": fiscal_month(statement.month),
            "statement": statement.number,
            "account": account,
            "debit": debit,
            "credit": credit,
            "currency": statement.currency,
            "cost_centre": statement.code,
            "order_reference": statement.order_reference,
            "description": f"Computing {statement.month:%Y-%m}",
        }
