"""Tells Open XDMoD's files, which have no header, from tables that have one."""

import io
from itertools import islice
from typing import Any

from accounting.common.sheets import cells, tables
from accounting.common.sheets.cells import refusal


def has_header(content: bytes, name: str, layout: tables.Layout) -> bool:
    """Whether one of its first rows names at least two of the layout's columns."""
    with tables.refusing(name):
        heads = (islice(rows, tables.HEADER_WITHIN_ROWS) for rows in cells.readings(io.BytesIO(content)))
        return any(len(set(map(layout.column, row)) - {""}) > 1 for head in heads for _, row in head)


def bare_rows(content: bytes, name: str) -> list[tuple[int, list[str]]]:
    """By the separator that splits most of its rows. Raises `BadFile`."""
    with tables.refusing(name):
        found = [list(islice(rows, cells.MOST_ROWS + 1)) for rows in cells.readings(io.BytesIO(content))]
    best = max(found, key=lambda rows: sum(len(row) > 1 for _, row in rows), default=[])
    if not best:
        raise refusal(name, [(1, "The file has no rows.")])
    return best


def read_bare(rows: list[Any], name: str, columns: list[str], layout: tables.Layout) -> tables.Contents:
    with tables.refusing(name):
        return tables.read_rows(iter(rows), columns, layout)
