"""The tables in people's files: where the header is, and what each row holds."""

import io
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import IO, Any

from django.core.exceptions import ValidationError

from accounting.common.sheets.cells import MOST_ROWS, Rows, Unreadable, readings, refusal
from accounting.common.sheets.values import rounding
from scheduler.reading.text import plain

HEADER_WITHIN_ROWS = 30
FROM = "fromdate firstdate validfrom effectivefrom start startdate"
TO = "todate lastdate until validto validuntil end ends enddate"
EMAIL = "emailaddress mail"


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of table, and how their cells are read."""

    holds: str
    # Each column, with the other ways to spell its heading.
    spellings: Mapping[str, str]
    required: tuple[str, ...]
    # Takes a column and the text of a cell that isn't empty. Raises ValueError or ValidationError.
    value: Callable[[str, str], Any]

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {
            spelling: column
            for column, others in self.spellings.items()
            for spelling in (column.replace("_", ""), *others.split())
        }

    def column(self, heading: str) -> str:
        return self._columns.get(plain(heading).replace("center", "centre"), "")


@dataclass
class Contents:
    """A table's rows, problems and warnings, each with the number of its line."""

    rows: list[Any]
    problems: list[tuple[int, str]]
    warnings: list[tuple[int, str]]
    # A row has no value for an empty cell, so this tells one from a column that is absent.
    columns: list[str]


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turn `Unreadable` into the `BadFile` that names the file."""
    try:
        yield
    except Unreadable as error:
        raise refusal(name, [(error.line, str(error))]) from error


def read(file: IO[bytes], name: str, layout: Layout) -> Contents:
    """Read each row as its line and its values by column. Raise `BadFile` if the whole is at fault."""
    with refusing(name):
        header_line, headings, rows = find(readings(file), layout)
        contents = read_bare(rows, name, list(map(layout.column, headings)), layout)
    if not (contents.rows or contents.problems):
        contents.problems.append((header_line, "There are no rows under the header."))
    if unknown := [repr(heading) for heading in headings if heading and not layout.column(heading)]:
        contents.warnings.append((header_line, f"These columns are not read: {', '.join(unknown)}."))
    return contents


def has_header(content: bytes, name: str, layout: Layout) -> bool:
    """Tell whether one of a file's first rows names at least two of the layout's columns."""
    with refusing(name):
        heads = (islice(rows, HEADER_WITHIN_ROWS) for rows in readings(io.BytesIO(content)))
        return any(len(set(map(layout.column, row)) - {""}) > 1 for head in heads for _, row in head)


def bare_rows(content: bytes, name: str) -> list[tuple[int, list[str]]]:
    """Split a file with no header by the separator that fits most of its rows. Raise `BadFile` if empty."""
    with refusing(name):
        found = [list(islice(rows, MOST_ROWS + 1)) for rows in readings(io.BytesIO(content))]
    best = max(found, key=lambda rows: sum(len(row) > 1 for _, row in rows), default=[])
    if not best:
        raise refusal(name, [(1, "The file has no rows.")])
    return best


def read_bare(
    rows: Iterable[tuple[int, list[str]]], name: str, columns: list[str], layout: Layout
) -> Contents:
    """Read rows without their header, such as those of `bare_rows`, as if they stood under these columns."""
    contents = Contents([], [], [], columns)
    for line, cells in rows:
        if list(map(layout.column, cells)) == columns:
            continue  # the header again, where files were joined
        if len(contents.rows) + len(contents.problems) == MOST_ROWS:
            raise refusal(name, [(line, f"The file has more than the limit of {MOST_ROWS:,} rows.")])
        try:
            if any(cells[len(columns) :]):
                raise ValueError("There are more cells than headings. Is a comma not in quotes?")
            named = dict(zip(columns, cells, strict=False))
            contents.rows.append((line, found := _values(named, layout)))
            for column, value in found.items():
                if isinstance(value, Decimal) and (note := rounding(named[column])):
                    contents.warnings.append((line, f"{column}: {note}"))
        except ValueError as error:
            contents.problems.append((line, str(error)))
    return contents


def find(candidates: list[Rows], layout: Layout) -> tuple[int, list[str], Rows]:
    """Return the line and the cells of the one header among the candidates, and the rows below it."""
    tables, nearest = [], (list(layout.required), 1)
    for rows in candidates:
        for line, cells in islice(rows, HEADER_WITHIN_ROWS):
            columns = list(map(layout.column, cells))
            if not (missing := [column for column in layout.required if column not in columns]):
                if twice := sorted({column for column in columns if column and columns.count(column) > 1}):
                    raise Unreadable(f"More than one column means {twice[0]}.", line)
                tables.append((line, cells, rows))
                break
            nearest = min(nearest, (missing, line), key=lambda found: len(found[0]))
    if not tables:
        lacking, needed = ", ".join(nearest[0]), ", ".join(layout.required)
        raise Unreadable(f"The header lacks {lacking}. It needs the columns {needed}.", nearest[1])
    if len(tables) > 1:
        raise Unreadable(f"Several sheets hold {layout.holds}. Hide or remove all but one.", tables[1][0])
    return tables[0]


def _values(cells: dict[str, str], layout: Layout) -> dict[str, Any]:
    if empty := [column for column in layout.required if not cells.get(column)]:
        raise ValueError(f"There is no value for {', '.join(empty)}.")
    found = {}
    for column, text in cells.items():
        try:
            if column and text:
                found[column] = layout.value(column, unicodedata.normalize("NFC", text))
        except ValidationError as error:
            raise ValueError(f"{column}: {text[:60]!r}: {' '.join(error.messages)}") from error
        except ValueError as error:
            raise ValueError(f"{column}: {error}") from error
    return found
