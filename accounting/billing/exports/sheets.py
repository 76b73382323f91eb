"""Statements as tables, for terminals and spreadsheets."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from django.conf import settings

from accounting.billing import money
from accounting.billing.closing import Draft
from accounting.billing.exports.data import heading_data, line_data
from accounting.billing.models import StatementLine
from accounting.usage.tables import Column, Table, as_text


class _Number(Decimal):
    """A Decimal that CSV never spells with an exponent."""

    def __str__(self) -> str:
        return f"{self:f}"


def table_of(title: str, columns: Sequence[Column], rows: Iterable[Mapping[str, Any]]) -> Table:
    """Values in numeric columns become numbers, so that a minus sign isn't taken for a formula."""

    def cell(column: Column, value: Any) -> Any:
        return _Number(value) if column.numeric and value is not None else value

    cells = [{column.key: cell(column, row.get(column.key)) for column in columns} for row in rows]
    return Table(title, columns, cells)


def text_columns(keys: str) -> list[Column]:
    return [Column(key, key.replace("_", " ").capitalize()) for key in keys.split()]


def money_column(key: str, drafts: list[Draft]) -> Column:
    currency = drafts[0].statement.currency if drafts else settings.CURRENCY
    return Column(key, f"{key.capitalize()} ({currency})", money.places(currency))


def totals_table(drafts: list[Draft]) -> Table:
    keys = "number period cost_centre name department order_reference ledger_code currency"
    columns = [*text_columns(keys), money_column("total", drafts)]
    return table_of("Statements", columns, (heading_data(draft.statement) for draft in drafts))


def lines_table(drafts: list[Draft]) -> Table:
    columns = [
        *text_columns("number period cost_centre name order_reference"),
        Column("position", "Line", 0),
        *text_columns("kind usage_period group cluster resource description first_date last_date"),
        *_figures([line for draft in drafts for line in draft.lines]),
        money_column("amount", drafts),
        *text_columns("currency"),
    ]
    headed = ((heading_data(draft.statement), draft.lines) for draft in drafts)
    return table_of("Lines", columns, (head | line_data(line) for head, lines in headed for line in lines))


def as_terminal_text(drafts: list[Draft]) -> str:
    tables = []
    for draft in drafts:
        statement = draft.statement
        title = f"{statement.number} for {statement.month:%Y-%m}: {statement.code} {statement.name}".strip()
        tables.append(terminal_table(f"{title}, total {statement.total:,} {statement.currency}", draft.lines))
    return as_text(*tables) or "No statements.\n"


def terminal_table(title: str, lines: list[StatementLine]) -> Table:
    currency = lines[0].currency if lines else settings.CURRENCY
    columns = [
        *text_columns("kind usage_period group cluster description"),
        *_figures(lines),
        Column("amount", "Amount", money.places(currency)),
    ]
    return table_of(title, columns, map(line_data, lines))


def places_needed(numbers: Iterable[Decimal | None], *, least: int) -> int:
    """The decimal places that show each of the numbers in full."""
    return max([least, *(len(money.plain(number).partition(".")[2]) for number in numbers if number)])


def _figures(lines: list[StatementLine]) -> list[Column]:
    return [
        Column("share", "Share (%)", places_needed((line.share for line in lines), least=0)),
        Column("quantity", "Hours", 2),
        Column("price", "Price", places_needed((line.price for line in lines), least=2)),
    ]
