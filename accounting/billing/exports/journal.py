"""Statements as double-entry postings, which balance for each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from accounting.billing import money
from accounting.billing.charges import SOURCES, revenue_labels
from accounting.billing.charges.base import GENERAL_REVENUE
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import wording
from accounting.billing.exports.sheets import money_column, table_of, text_columns
from accounting.billing.models import CostCentre, Issuer, StatementLine
from accounting.common.periods import Interval, first_fiscal_month, fiscal_year
from accounting.common.tables import Column, Table

# Some of a statement's lines, the refunds among them that go to earlier ledger codes, and further columns.
_Part = tuple[Sequence[StatementLine], Sequence[dict], dict[str, object]]


def table(drafts: list[Draft], *, detail: bool = False) -> Table:
    """Return the postings. With `detail`, each usage month and kind of line is posted apart."""
    return table_of("Journal", _columns(drafts, detail=detail), postings(drafts, detail=detail))


def batch_table(
    drafts: list[Draft], rows: list[dict[str, Any]], *, number: int | None, detail: bool
) -> Table:
    """Return some postings in the standard layout, each with its batch's number as the last column."""
    columns = [*_columns(drafts, detail=detail), Column("batch", "Batch", 0)]
    return table_of("Journal", columns, (row | {"batch": number} for row in rows))


def _columns(drafts: list[Draft], *, detail: bool) -> list[Column]:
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
    return columns


def postings(drafts: list[Draft], *, detail: bool) -> list[dict[str, Any]]:
    """Return each posting's fields, with the `holder` of its account, and that one's `current_account`."""
    issuer, first_month = Issuer.objects.first() or Issuer(), first_fiscal_month()
    centres = CostCentre.objects.values_list("pk", "ledger_code", "code")
    accounts = {pk: ledger_code or code for pk, ledger_code, code in centres}
    return [
        heading | posting | more
        for draft, heading in ((draft, _heading(draft, first_month)) for draft in drafts)
        for lines, refunds, more in (
            _parts(draft, first_month) if detail else [(draft.lines, draft.statement.refunded_to, {})]
        )
        for posting in _postings(draft, lines, refunds, issuer, accounts[draft.statement.cost_centre_id])
    ]


def _parts(draft: Draft, first_month: int) -> Iterator[_Part]:
    parts: dict[tuple[date, str, str], list[StatementLine]] = defaultdict(list)
    for line in draft.lines:
        parts[line.usage_month, str(line.kind), SOURCES[line.source].labels.posting].append(line)
    unplaced = [dict(each) for each in draft.statement.refunded_to]
    for (month, kind, posting), lines in parts.items():
        period, room, refunds = f"{month:%Y-%m}", -sum(line.amount_minor for line in lines), []
        # No part sends more back to earlier ledger codes than it refunds.
        for each in unplaced:
            if each["period"] == period and (amount := min(room, each["amount_minor"])) > 0:
                refunds.append(each | {"amount_minor": amount})
                room, each["amount_minor"] = room - amount, each["amount_minor"] - amount
        dated = {"usage_period": period, "usage_fiscal_year": fiscal_year(month, first_month).last_date.year}
        yield lines, refunds, {"kind": kind, **dated, "description": f"{posting} {period}, {kind}"}


def _heading(draft: Draft, first_month: int) -> dict[str, object]:
    statement = draft.statement
    return {
        "date": Interval.MONTH.around(statement.month).last_date,
        "fiscal_year": fiscal_year(statement.month, first_month).last_date.year,
        "fiscal_period": (statement.month.month - first_month) % 12 + 1,
        "statement": statement.number,
        "currency": statement.currency,
        "cost_centre": statement.code,
        "cost_centre_name": statement.name,
        "department": statement.department,
        "order_reference": statement.order_reference,
    }


def _postings(
    draft: Draft,
    lines: Sequence[StatementLine],
    refunds: Sequence[dict],
    issuer: Issuer,
    current_account: str,
) -> Iterator[dict[str, object]]:
    """Yield the debits, and then the credits. Today's issuer has the codes that the statement's had not."""
    statement, period = (
        draft.statement,
        wording.months_of(draft, "%Y-%m") + ", correction" * draft.is_correction,
    )

    def code(name: str) -> str:
        return getattr(statement, f"issuer_{name}") or getattr(issuer, name)

    # By account, and by the heading under which its revenue is posted apart.
    paying, earning = Counter({(statement.account, ""): 0}), Counter[tuple[str, str]]()
    # By the same key, the account that the issuer would give today.
    current: dict[tuple[str, str], str] = {}
    for line in lines:
        paying[statement.account, ""] += line.amount_minor
        labels = revenue_labels(line)
        if line.prepaid:
            place = code("deferred_code") or "deferred revenue", ""
            current[place] = issuer.deferred_code
        else:
            stand_in = labels.revenue.removesuffix("_code").replace("_", " ")
            apart = "" if labels.revenue == GENERAL_REVENUE else labels.posting
            place = code(labels.revenue) or code(GENERAL_REVENUE) or stand_in, apart
            current[place] = getattr(issuer, labels.revenue) or issuer.revenue_code
        earning[place] -= line.amount_minor
    for each in refunds:
        paying[statement.account, ""] += each["amount_minor"]
        paying[each["ledger_code"], ""] -= each["amount_minor"]
    amounts = [
        (*at, amount, side is paying) for side in (paying, earning) for at, amount in side.items() if amount
    ]
    nothing = [(statement.account, "", 0, True), (code(GENERAL_REVENUE) or "revenue", "", 0, False)]
    for account, apart, amount, pays in sorted(amounts, key=lambda each: each[2] < 0) or nothing:
        debit, credit = (money.from_minor(max(each, 0), statement.currency) for each in (amount, -amount))
        yield {
            "account": account,
            "holder": f"The cost centre {statement.code}" if pays else "The issuer",
            "current_account": current_account if pays else current.get((account, apart)) or account,
            "debit": debit,
            "credit": credit,
            "description": f"{apart or 'Computing'} {period}",
        }
