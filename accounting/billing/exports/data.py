"""Statements as JSON values. Money is a string."""

from datetime import date
from decimal import Decimal

from django.utils import timezone

from accounting.billing import money
from accounting.billing.closing import correcting
from accounting.billing.closing.issuing import Draft, Plan
from accounting.billing.closing.months import Preview
from accounting.billing.models import Statement, StatementLine
from accounting.common.tables import plain


def statement_data(draft: Draft) -> dict[str, object]:
    corrects = {"corrects": draft.corrects} if draft.corrects else {}
    return heading_data(draft.statement) | corrects | {"lines": [line_data(line) for line in draft.lines]}


def correction_data(plan: correcting.Preview, *, refusals: list[str], is_dry_run: bool) -> dict[str, object]:
    done = "would_correct" if is_dry_run else "corrected"
    return {
        "status": "refused" if refusals else done if plan.drafts else "nothing_to_adjust",
        "statements": list(map(statement_data, plan.drafts)),
        "held": held_data(plan),
        "warnings": plan.warnings,
        "refusals": refusals,
        "fingerprint": plan.fingerprint if is_dry_run else None,
    }


def held_data(plan: Plan) -> list[dict[str, object]]:
    """Return the lines that are held, each with its cost centre."""
    return [
        line_data(line) | {"cost_centre": centre.code}
        for centre, lines in plan.held.items()
        for line in lines
    ]


def comparison_data(plan: Preview) -> list[dict[str, str | None]]:
    rows = plan.comparison.rows
    return [{key: None if value is None else str(value) for key, value in row.items()} for row in rows]


def heading_data(statement: Statement) -> dict[str, object]:
    return {
        "id": statement.pk,
        "number": statement.number,
        "period": f"{statement.month:%Y-%m}",
        "issued_at": timezone.localtime(statement.issued_at).isoformat(timespec="seconds"),
        "cost_centre": statement.code,
        **{name: getattr(statement, name) for name in Statement.RECIPIENT if name != "code"},
        **{name: getattr(statement, name) for name in Statement.ISSUER},
        "currency": statement.currency,
        "total": str(statement.total),
        **({"correction": statement.correction_id} if statement.correction_id else {}),
        **({"balances": statement.balances} if statement.balances else {}),
        **({"refunded_to": refunds_data(statement)} if statement.refunded_to else {}),
    }


def refunds_data(statement: Statement) -> list[dict[str, str]]:
    """Return the parts of a statement's refunds that go back to earlier ledger codes."""
    return [
        {
            "period": each["period"],
            "ledger_code": each["ledger_code"],
            "amount": str(money.from_minor(each["amount_minor"], statement.currency)),
        }
        for each in statement.refunded_to
    ]


def line_data(line: StatementLine) -> dict[str, object]:
    return {
        "id": line.pk,
        "position": line.position,
        "kind": str(line.kind),
        "source": line.source,
        "usage_period": f"{line.usage_month:%Y-%m}",
        "group": line.group,
        "cluster": line.cluster_name or None,
        "resource": line.resource or None,
        "description": line.description,
        "first_date": _day(line.days[0]),
        "last_date": _day(line.days[1]),
        "share": _number(line.share),
        "quantity": _number(line.quantity),
        "price": _number(line.price),
        "amount": str(line.amount),
        **({"filesystem": line.filesystem} if line.filesystem else {}),
        **({"unit": line.unit} if line.unit else {}),
        **({"allocation": line.allocation_id} if line.is_credit else {}),
        **({"prepaid": True} if line.prepaid else {}),
        **({"part": line.part} if line.part else {}),
        **(_why(line) if line.causes else {}),
    }


def _why(line: StatementLine) -> dict[str, object]:
    return {
        "cause": ", ".join(line.causes),
        "reason": line.shown_reason or None,
        "corrects": line.corrects or None,
        "old_price": _number(line.old_price),
    }


def _day(day: date | None) -> str | None:
    return day.isoformat() if day else None


def _number(number: Decimal | None) -> str | None:
    return None if number is None else plain(number)
