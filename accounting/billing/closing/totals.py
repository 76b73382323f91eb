"""The one sum of a preview or a closing, which reads down from the charges to what is due."""

from collections.abc import Iterable

from django.db.models import QuerySet, Sum

from accounting.billing import money
from accounting.billing.models import StatementLine
from accounting.common.tables import Column, Table

_PARTS = {"charges": "Charges", "credits": "Credits", "adjustments": "Adjustments", "due": "Due"}
_ADJUSTING = (StatementLine.Kind.ADJUSTMENT, StatementLine.Kind.TRANSFER)


def of(lines: Iterable[StatementLine] | QuerySet[StatementLine], currency: str) -> Table:
    """Return the sum of drafted lines, or of issued ones. Its rows have a `part` and an `amount`."""
    if isinstance(lines, QuerySet):
        signed = (lines.filter(amount_minor__gt=0), lines.filter(amount_minor__lt=0))
        amounts = [
            each
            for own in signed
            for each in own.order_by().values_list("kind").annotate(Sum("amount_minor"))
        ]
    else:
        amounts = [(line.kind, line.amount_minor) for line in lines]
    sums = dict.fromkeys(_PARTS, 0)
    for kind, amount in amounts:
        sums["adjustments" if kind in _ADJUSTING else "charges" if amount > 0 else "credits"] += amount
        sums["due"] += amount
    columns = [Column("label", "In all"), Column("amount", currency, money.places(currency))]
    rows = [
        {"part": key, "label": _PARTS[key], "amount": money.from_minor(n, currency)}
        for key, n in sums.items()
    ]
    return Table("Sum", columns, rows)


def as_data(table: Table) -> dict[str, str]:
    return {row["part"]: str(row["amount"]) for row in table.rows}
