"""Statements as tables, for terminals and spreadsheets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from accounting.billing import money
from accounting.billing.charges.compute import Compute
from accounting.billing.closing.corrected import Bills
from accounting.billing.closing.issuing import Draft
from accounting.billing.currency import site_currency
from accounting.billing.exports import wording
from accounting.billing.exports.data import heading_data, line_data, refunds_data
from accounting.billing.models import StatementLine
from accounting.billing.models.allocations import unit_name
from accounting.common.periods import Interval
from accounting.common.tables import Column, Table, as_text, plain, printable


class _Number(Decimal):
    """A Decimal that CSV never spells with an exponent."""

    def __str__(self) -> str:
        return f"{self:f}"


def table_of(title: str, columns: Sequence[Column], rows: Iterable[Mapping[str, Any]]) -> Table:
    """Build a table with numbers in its numeric columns, so that a minus sign isn't taken for a formula."""

    def cell(column: Column, value: Any) -> object:
        return _Number(value) if column.numeric and value is not None else value

    cells = [{column.key: cell(column, row.get(column.key)) for column in columns} for row in rows]
    return Table(title, columns, cells)


def text_columns(keys: str) -> list[Column]:
    return [Column(key, key.replace("_", " ").capitalize()) for key in keys.split()]


def money_column(key: str, drafts: list[Draft]) -> Column:
    currency = drafts[0].statement.currency if drafts else site_currency()
    return Column(key, f"{key.capitalize()} ({currency})", money.places(currency))


def totals_table(drafts: list[Draft]) -> Table:
    keys = "number period cost_centre name department order_reference ledger_code currency"
    columns = [*text_columns(keys), money_column("total", drafts)]
    bills = Bills(draft.statement for draft in drafts)
    rows = [
        heading_data(each.statement) | {"corrects": ", ".join(bills.corrects(each)) or None}
        for each in drafts
    ]
    if any(row["corrects"] for row in rows):
        columns += text_columns("corrects")
    return table_of("Statements", columns, rows)


def refunds_table(drafts: list[Draft]) -> Table:
    """Return the refunds that go back to earlier ledger codes. They are part of the statements' totals."""
    columns = [*text_columns("number cost_centre usage_period ledger_code"), money_column("amount", drafts)]
    rows = (
        refund | {"number": each.number, "cost_centre": each.code, "usage_period": refund["period"]}
        for each in (draft.statement for draft in drafts)
        for refund in refunds_data(each)
    )
    return table_of("Refunds to earlier codes", columns, rows)


def lines_table(drafts: list[Draft]) -> Table:
    lines = [line for draft in drafts for line in draft.lines]
    columns = [
        *text_columns("number period cost_centre name order_reference"),
        Column("position", "Line", 0),
        *text_columns("kind usage_period group cluster resource description first_date last_date"),
        *figure_columns(lines),
        money_column("amount", drafts),
        *text_columns("currency"),
    ]
    if any(line.part for line in lines):
        columns += text_columns("part")
    if any(line.causes for line in lines):
        columns += [
            *text_columns("cause reason corrects"),
            Column("old_price", "Old price", places_needed((line.old_price for line in lines), least=2)),
        ]
    if any(line.prepaid for line in lines):
        columns += text_columns("prepaid")
    if any(draft.statement.refunded_to for draft in drafts):
        columns += text_columns("refunded_to")
    if any(line.quantity is not None and line.source != Compute.name for line in lines):
        columns += text_columns("source filesystem unit")
    return table_of("Lines", columns, (row for draft in drafts for row in _line_rows(draft)))


def _line_rows(draft: Draft) -> Iterator[dict[str, object]]:
    heading = heading_data(draft.statement)
    for line in draft.lines:
        refunds = draft.statement.refunded_to if line.amount_minor < 0 else ()
        codes = [each["ledger_code"] for each in refunds if each["period"] == f"{line.usage_month:%Y-%m}"]
        marks = {"prepaid": "yes" if line.prepaid else None, "refunded_to": ", ".join(codes) or None}
        yield heading | line_data(line) | marks


def balances_table(drafts: list[Draft]) -> Table:
    rows = [
        balance | {"number": each.number, "unit": unit_name(balance["unit"], each.currency)}
        for each in (draft.statement for draft in drafts)
        for balance in each.balances
    ]
    places = max([2, *(money.places(draft.statement.currency) for draft in drafts)])
    figures = [Column(key, key.capitalize(), places) for key in ("opening", "used", "closing")]
    keys = ("number " if len(drafts) > 1 else "") + "description group from to unit"
    return table_of("Allocations", [*text_columns(keys), *figures], rows)


def quantity_heading(lines: Iterable[StatementLine]) -> str:
    return "Hours" if all(line.quantity is None or line.units == "hours" for line in lines) else "Quantity"


def as_terminal_text(drafts: list[Draft]) -> str:
    bills, parts = Bills(draft.statement for draft in drafts), []
    for draft in drafts:
        statement, currency = draft.statement, draft.statement.currency
        heading = (
            f"{'Correction ' * draft.is_correction}{statement.number} for {wording.months_of(draft, '%Y-%m')}"
        )
        title = (
            f"{f'{heading}: {statement.code} {statement.name}'.strip()}, total {statement.total:,} {currency}"
        )
        if bill := bills.corrected(statement):
            title += f", {wording.changed_by(bill)}, now due {bill.due:,} {currency}"
        notes = "".join(f"{printable(note)}\n" for note in wording.refunds(statement))
        parts.append(as_text(terminal_table(title, draft.lines)) + notes)
        if statement.balances:
            parts.append(as_text(balances_table([draft])))
    return "\n".join(parts) or "No statements.\n"


def terminal_table(title: str, lines: list[StatementLine]) -> Table:
    currency = lines[0].currency if lines else site_currency()
    columns = [
        *text_columns("kind usage_period group cluster description"),
        *figure_columns(lines),
        Column("amount", "Amount", money.places(currency)),
    ]
    rows = [
        line_data(line) | {"description": line.item, "days": own_days(line), "why": line.explanation}
        for line in lines
    ]
    columns += text_columns(" ".join(key for key in ("days", "why") if any(row[key] for row in rows)))
    return table_of(title, columns, rows)


def own_days(line: StatementLine) -> str:
    """Spell out the line's days, unless they are all of its month."""
    (first, last), month = line.days, Interval.MONTH.around(line.usage_month)
    is_part = first and (first, last) != (month.first_date, month.last_date)
    return " to ".join(dict.fromkeys(map(str, (first, last)))) if is_part else ""


def quantity_places(lines: Iterable[StatementLine]) -> int:
    """Return enough places for each quantity × price to give the same amount as with all digits."""

    def suffice(places: int, line: StatementLine) -> bool:
        exact, price = line.quantity or Decimal(0), line.price or 0
        shown = round(exact, places)
        amounts = {money.to_minor(each * price, line.currency) for each in (exact, shown)}
        return len(amounts) == 1 and bool(shown) == bool(exact)

    places = 2
    for line in lines:
        while places < 6 and not suffice(places, line):
            places += 1
    return places


def places_needed(numbers: Iterable[Decimal | None], *, least: int) -> int:
    """Return the decimal places that show each of the numbers in full."""
    return max([least, *(len(plain(number).partition(".")[2]) for number in numbers if number)])


def figure_columns(lines: list[StatementLine]) -> list[Column]:
    return [
        Column("share", "Share (%)", places_needed((line.share for line in lines), least=0)),
        Column("quantity", quantity_heading(lines), quantity_places(lines)),
        Column("price", "Price", places_needed((line.price for line in lines), least=2)),
    ]
