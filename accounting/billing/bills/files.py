"""A group's bill as a file."""

from collections.abc import Callable

from accounting.billing.bills.tables import ABOUT_USERS, BillTables, payers_table
from accounting.billing.exports import Export, as_file
from accounting.billing.exports.sheets import text_columns
from accounting.common.files import as_json
from accounting.common.tables import Table, as_csv, as_text, as_xlsx, printable


def _as_pdf(tables: BillTables) -> bytes:
    # reportlab is slow to import, and most commands never need it.
    from accounting.billing.bills.pdf import as_pdf

    return as_pdf(tables)


def _as_xlsx(tables: BillTables) -> bytes:
    notes = [tables.title, tables.total, *tables.notes(), ABOUT_USERS]
    about = Table("About", text_columns("note"), [{"note": each} for each in notes])
    sheets = [tables.users(), tables.statements(), tables.lines(), tables.lines_by_user(), tables.payers()]
    # A workbook opens at its first sheet, where nobody can miss that it is a draft.
    sheets.insert(0 if tables.bill.is_draft else len(sheets), about)
    return as_xlsx(*sheets)


def _as_text(tables: BillTables) -> str:
    notes = "".join(f"{printable(each)}\n" for each in (tables.title, tables.total, *tables.notes()))
    shown = (
        [tables.shown_users(), tables.shown_statements(), tables.shown_lines()] if tables.bill.lines else []
    )
    return f"{notes}\n{as_text(*shown, payers_table(tables.paying))}"


_FORMATS: dict[str, Callable[[BillTables], str | bytes]] = {
    "table": _as_text,
    "json": lambda tables: as_json(tables.as_data()),
    "csv": lambda tables: as_csv(tables.lines_by_user()),
    "xlsx": _as_xlsx,
    "pdf": _as_pdf,
}
FORMATS = tuple(_FORMATS)


def export(tables: BillTables, *, format: str, period: str) -> Export:
    name = f"{'draft-' * tables.bill.is_draft}bill-{period.strip()}-{tables.bill.group}"
    return as_file(_FORMATS[format](tables), format=format, name=name)
