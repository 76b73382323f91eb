"""Statements as JSON values. Money is a string."""

from datetime import date
from decimal import Decimal
from typing import Any

from django.utils import timezone

from accounting.billing import money
from accounting.billing.closing import Draft
from accounting.billing.models import Statement, StatementLine


def statement_data(draft: Draft) -> dict[str, Any]:
    return heading_data(draft.statement) | {"lines": [line_data(line) for line in draft.lines]}


def heading_data(statement: Statement) -> dict[str, Any]:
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
    }


def line_data(line: StatementLine) -> dict[str, Any]:
    return {
        "id": line.pk,
        "position": line.position,
        "kind": str(line.kind),
        "usage_period": f"{line.usage_month:%Y-%m}",
        "group": line.group,
        "cluster": line.cluster_name or None,
        "resource": line.resource or None,
        "description": line.description,
        "first_date": _day(line.first_date),
        "last_date": _day(line.last_date),
        "share": _number(line.share),
        "quantity": _number(line.quantity),
        "price": _number(line.price),
        "amount": str(line.amount),
    }


def _day(day: date | None) -> str | None:
    return day.isoformat() if day else None


def _number(number: Decimal | None) -> str | None:
    return None if number is None else money.plain(number)
