"""Any columns and rows as a terminal table, CSV or XLSX. Text stays text in each of them."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import rich.box
import rich.table
import xlsxwriter
from rich.console import Console
from rich.text import Text

XLSX_ROWS = 1_048_576
_HOUR = 3600


class TooManyRows(ValueError):
    pass


@dataclass(frozen=True)
class Column:
    """A column of a table. Files hold exact values under `key`; people see them divided by `per`."""

    key: str
    heading: str
    places: int | None = None
    per: int = 1
    # False for one that only some filters bring: programs that read CSV expect the same columns each time.
    in_csv: bool = True

    @property
    def numeric(self) -> bool:
        return self.places is not None

    def show(self, value: Any) -> str:
        if value is None:
            return "–"
        if self.places is None:
            return str(value)
        shown = Decimal(value) / self.per
        # Hours that round to nothing would read as no usage.
        if self.per >= _HOUR and shown > 0 and not round(shown, self.places):
            return f"<{Decimal(1).scaleb(-self.places)}"
        return f"{shown:,.{self.places}f}"


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Mapping[str, Any]]


def plain(number: Decimal) -> str:
    """Spell a decimal without trailing zeros or an exponent."""
    return f"{number.normalize():f}"


def grouped(number: Decimal) -> str:
    """Spell a decimal in the same way, with commas between its thousands."""
    return f"{number.normalize():,f}"


def some(names: Sequence[object], most: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    first = ", ".join(map(str, names[:most]))
    return f"{first} and {len(names) - most:,} more" if len(names) > most else first


def printable(text: str) -> str:
    """Spell out the characters that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def as_text(*tables: Table) -> str:
    # A line that is wider than the terminal wraps there; a narrower console would cut digits off.
    console = Console(file=io.StringIO(), width=100_000, color_system=None)
    parts = []
    for table in tables:
        grid = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for column in table.columns:
            grid.add_column(Text(column.heading), justify="right" if column.numeric else "left", no_wrap=True)
        for row in table.rows:
            grid.add_row(*(Text(printable(column.show(row[column.key]))) for column in table.columns))
        with console.capture() as capture:
            console.print(grid)
        parts.append(f"{printable(table.title)}\n\n{capture.get()}")
    return "\n".join(parts)


def as_csv(table: Table) -> str:
    return "".join(csv_pieces([column.key for column in table.columns if column.in_csv], [table.rows]))


def csv_pieces(keys: Sequence[str], pages: Iterable[Iterable[Mapping[str, object]]]) -> Iterator[str]:
    """Yield the header, and then each page of rows as it comes."""
    yield _csv([keys])
    for rows in pages:
        yield csv_rows([row[key] for key in keys] for row in rows)


def csv_rows(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    return _csv((map(_inert, row) for row in rows), separator)


def _csv(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    output = io.StringIO()
    # With CRLF as the line end, the writer quotes a lone CR as well as a lone LF.
    csv.writer(output, delimiter=separator, lineterminator="\r\n").writerows(rows)
    return output.getvalue()


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    # CSV is also printed to terminals.
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_xlsx(*tables: Table) -> bytes:
    """Return a workbook with one sheet for each table, named by its title."""
    for table in tables:
        if len(table.rows) >= XLSX_ROWS:
            raise TooManyRows(f"{len(table.rows):,} rows and a heading don't fit an XLSX sheet. Use CSV.")
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"constant_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        for table in tables:
            sheet = workbook.add_worksheet(table.title)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(table.rows), len(table.columns) - 1)
            for index, column in enumerate(table.columns):
                digits = {"num_format": f"#,##0.{'0' * (column.places or 0)}".rstrip(".")}
                style = workbook.add_format(digits if column.numeric and column.per == 1 else {})
                sheet.set_column(index, index, max(len(column.key) + 4, 16), style)
                sheet.write_string(0, index, column.key, bold)
            for number, row in enumerate(table.rows, start=1):
                for index, column in enumerate(table.columns):
                    if (value := row[column.key]) is None:
                        continue
                    if column.numeric:
                        sheet.write_number(number, index, value)
                    else:
                        sheet.write_string(number, index, str(value))
    return output.getvalue()
