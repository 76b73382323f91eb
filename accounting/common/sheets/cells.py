"""A CSV or XLSX file as numbered rows of text, each cell as a spreadsheet shows it."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from accounting.common.tables import XLSX_ROWS, plain
from scheduler.limits import Refused
from scheduler.reading.decoding import Decoder

MOST_ERRORS = 100
MOST_BYTES = 10 * 2**20
MOST_UNPACKED_BYTES = 50 * 2**20
MOST_ROWS = 20_000
MOST_COLUMNS = 200
# openpyxl holds a whole row in memory, and all styles and strings, at about 300 bytes for each XML element.
MOST_ELEMENTS = 2_000_000
_TOO_MANY_CELLS = "The workbook passes the limit of {:,} {}, empty ones included. Save the table as CSV."

Rows = Iterator[tuple[int, list[str]]]


class BadFile(Exception):
    """A file of which nothing was loaded. Each of its `errors` reads `FILE:LINE: reason`."""

    def __init__(self, errors: list[str]) -> None:
        super().__init__("\n".join(errors))
        self.errors = errors


def located(name: str, notes: list[tuple[int, str]]) -> list[str]:
    """Spell each note as `FILE:LINE: text`, in the order of their lines."""
    return [f"{name}:{line}: {text}" for line, text in sorted(notes)]


def refusal(name: str, problems: list[tuple[int, str]]) -> BadFile:
    errors = located(name, problems)
    if rest := errors[MOST_ERRORS:]:
        errors[MOST_ERRORS:] = [f"{rest[0]} ({len(rest) - 1:,} more errors follow it.)"]
    return BadFile(errors)


class Unreadable(Exception):
    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


def readings(file: IO[bytes]) -> list[Rows]:
    """Return each way to read a file: a workbook's visible sheets, or a text split by each separator."""
    data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise Unreadable(f"The file is larger than the limit of {MOST_BYTES >> 20} MiB.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("This is an XLS file, or one with a password. Save it as plain XLSX or CSV.")
    if data.startswith(b"PK\x03\x04"):
        return list(map(iter, _sheets(data)))
    try:
        text = Decoder(data).decode(data, final=True)
    except Refused as error:
        raise Unreadable(str(error)) from error
    if "\0" in text:
        raise Unreadable("This is neither XLSX nor text in a known encoding. Save it as CSV in UTF-8.")
    return [_filled(_csv_rows(text, separator)) for separator in ",;\t|"]


def _csv_rows(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # Exports write ="0042" to stop a spreadsheet from dropping the zeros.
            yield line, [re.sub(r'^="(.*)"$', r"\1", cell) for cell in cells[:MOST_COLUMNS]]
            line = reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(f"Is a quotation mark left open? ({error})", line) from error


def _filled(rows: Rows) -> Rows:
    for line, cells in rows:
        if any(cells := [cell.replace("\xa0", " ").strip() for cell in cells]):
            yield line, cells


def _sheets(data: bytes) -> list[list[tuple[int, list[str]]]]:
    # Importing it takes a noticeable part of a second, which every command would pay.
    import openpyxl

    try:
        _check_size(zipfile.ZipFile(io.BytesIO(data)))
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            return [list(_filled(_sheet_rows(s))) for s in book.worksheets if s.sheet_state == "visible"]
    except Unreadable:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise Unreadable(f"This is not a readable XLSX file: {str(error) or repr(error)}") from error


def _check_size(archive: zipfile.ZipFile) -> None:
    # `zipfile` never unpacks more than a member's stated size.
    if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
        raise Unreadable(f"Unpacked, it is larger than the limit of {MOST_UNPACKED_BYTES >> 20} MiB.")
    parts = map(archive.read, archive.infolist())
    if sum(part.count(b"<") - part.count(b"</") for part in parts) > MOST_ELEMENTS:
        raise Unreadable(_TOO_MANY_CELLS.format(MOST_ELEMENTS, "cells, values and styles"))


def _sheet_rows(sheet: Any) -> Rows:
    # Some programs state too small a size, and rows past it would be dropped.
    sheet.reset_dimensions()
    spanned = 0
    for line, cells in enumerate(islice(sheet.iter_rows(), XLSX_ROWS), 1):
        # One cell far to the right makes a row of thousands.
        if (spanned := spanned + len(cells)) > MOST_ROWS * MOST_COLUMNS:
            raise Unreadable(_TOO_MANY_CELLS.format(MOST_ROWS * MOST_COLUMNS, "cells in a sheet"), line)
        yield line, [_shown(cell) for cell in cells[:MOST_COLUMNS]]


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    number, style = Decimal(f"{value:.15g}"), cell.number_format.partition(";")[0]
    if "%" in re.sub(r'"[^"]*"|\\.', "", style):
        return f"{plain(round(number * 100, 4))}%"
    mask = re.sub(r'["\\]', "", style)
    if size := re.fullmatch(r"(?:General|[#0,.]*[#0]) *([kKMGTP]i?B)", mask):
        return f"{plain(number)} {size[1]}"
    if re.fullmatch(r"0[0 /-]*", mask) and (digits := plain(number)).isdecimal():
        # A code such as 0042 or 01-200, stored as a number.
        padded = list(digits.zfill(mask.count("0")))
        shown = [padded.pop() if char == "0" else char for char in reversed(mask)]
        return "".join([*padded, *reversed(shown)]).strip()
    return plain(number)
