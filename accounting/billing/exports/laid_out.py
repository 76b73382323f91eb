"""A batch's postings in a finance office's own layout."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from accounting.billing.models import JournalLayout
from accounting.billing.models.layouts import DATE_PARTS, Cell
from accounting.common.tables import csv_rows

_DIRECTIVES = {"YYYY": "%Y", "YY": "%y", "MON": "%b", "MM": "%m", "DD": "%d"}


class UnfitCodes(Exception):
    """Some ledger codes can't be cut as the layout asks. Today's may, if they have been corrected since."""

    def __init__(self, faults: list[str], *, current_ones_fit: bool) -> None:
        super().__init__(*faults)
        self.faults, self.current_ones_fit = faults, current_ones_fit


@dataclass(frozen=True)
class _Amount:
    """A number as the layout spells it. It is no text, so that its minus sign isn't taken for a formula."""

    spelt: str

    def __str__(self) -> str:
        return self.spelt


def headings(layout: JournalLayout) -> str:
    return _csv(layout, [[cell.name for cell in layout.cells]] if layout.headings else [])


def text(
    layout: JournalLayout, postings: list[dict[str, Any]], *, number: int | None, current_codes: bool
) -> str:
    """Return the file, or raise `UnfitCodes`. With `current_codes`, today's code replaces an unfit one."""
    rows: list[dict[str, Any]] = [
        each | {"batch": number, "row": row, "amount": each["debit"] - each["credit"]}
        for row, each in enumerate(_fitted(layout, postings, current_codes=current_codes), start=1)
    ]
    control = rows[0] | {
        "control_total": sum(row["debit"] for row in rows),
        "row_count": len(rows),
        "date": max(row["date"] for row in rows),
    }
    first = [[_value(layout, Cell(**each), control) for each in layout.first_row]] if layout.first_row else []
    cells = layout.cells
    body = [[_value(layout, cell, row) for cell in cells] for row in rows]
    return _csv(layout, first) + headings(layout) + _csv(layout, body)


def _csv(layout: JournalLayout, rows: list[list[Any]]) -> str:
    return csv_rows(rows, separator=layout.separator.replace("tab", "\t"))


def _value(layout: JournalLayout, cell: Cell, row: Mapping[str, Any]) -> object:
    value: Any = row[cell.field] if cell.field else cell.text
    if isinstance(value, Decimal):
        return _Amount(f"{value:f}".replace(".", layout.decimal_mark))
    if isinstance(value, date):
        return value.strftime(
            DATE_PARTS.sub(lambda at: _DIRECTIVES[at[0].upper()], layout.date_format)
        ).upper()
    return _piece(layout, cell, value) if cell.is_piece else value


def _piece(layout: JournalLayout, cell: Cell, whole: str) -> str:
    if cell.part:
        return "".join(whole.split(layout.code_separator)[cell.part - 1 : cell.part]).strip()
    return whole[cell.positions.start : cell.positions.stop]


def _fitted(
    layout: JournalLayout, postings: list[dict[str, Any]], *, current_codes: bool
) -> list[dict[str, Any]]:
    cells = [cell for cell in layout.cells if cell.field == "account"]
    codes = {each[key] for each in postings for key in ("account", "current_account")}
    misfits = {code: next(_misfits(layout, cells, code), None) for code in codes}
    faults: dict[tuple[str, str], str] = {}
    fitted, current_ones_fit = [], True
    for each in postings:
        code, current = each["account"], each["current_account"]
        if misfits[code] and current_codes and not misfits[current]:
            code = current
        elif misfits[code]:
            fault = f"{each['holder']} has the code {code!r} in {each['statement']}, which {misfits[code]}."
            if current != code:
                fault += f" Its code is now {current!r}, which {misfits[current] or 'fits'}."
            faults.setdefault((each["holder"], code), fault)
            current_ones_fit &= not misfits[current]
        fitted.append(each | {"account": code})
    if faults:
        raise UnfitCodes(list(faults.values()), current_ones_fit=current_ones_fit)
    return fitted


def _misfits(layout: JournalLayout, cells: list[Cell], code: str) -> Iterator[str]:
    """Say what the code lacks for these cells, and what of it none of them would hold."""
    for cell in (cell for cell in cells if cell.is_piece):
        piece = _piece(layout, cell, code)
        if len(piece) < max(len(cell.positions), 1) and (piece or not cell.optional):
            lacking = f"part {cell.part}" if cell.part else f"characters {cell.characters}"
            yield f"lacks {lacking} for the column {cell.name}"
    if not all(cell.is_piece for cell in cells):
        return
    if most := max(cell.part or 0 for cell in cells):
        if (count := len(code.split(layout.code_separator))) > most:
            yield f"has {count} parts, where the layout takes {most}"
        return
    taken = {place for cell in cells for place in cell.positions}
    for place, character in enumerate(code):
        if place not in taken and character.isalnum():
            yield f"has {character!r} as character {place + 1}, where the layout takes none"
