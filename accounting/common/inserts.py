"""The two ways in which `Bulk` inserts a frame: MySQL's LOAD DATA, and INSERT.

Each does what it can in the caller's thread, and returns the rest for the database's thread to run.
"""

import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl
from django.db import DataError, connection

ROWS_PER_SLICE = 1_000
# SQLite takes 32,766 values, and the widest mirror has some 100 columns.
_ROWS_PER_STATEMENT = 250
# In bytes. Escaping can double them, and a server takes 16 MiB at once unless it is told otherwise.
TEXT_PER_STATEMENT = 2**20
# A file without a name vanishes with its process, so a killed load leaves no users' data behind.
# The database's client opens it through this folder.
OPEN_FILES = Path("/dev/fd")


def by_load_data(
    table: str, rows: pl.DataFrame, fixed: dict[str, str], *, replace: bool
) -> Callable[[], None]:
    """Prepare a LOAD DATA of the rows, and of the columns in `fixed`, which have one value for all."""
    raw, count = connection.connection, len(rows)
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    rows.write_csv(file, include_header=False, null_value="NULL", quote_style="non_numeric")
    file.seek(0)
    statement = (
        f"LOAD DATA LOCAL INFILE %s {'REPLACE' if replace else ''} INTO TABLE {table} CHARACTER SET utf8mb4 "
        f"FIELDS TERMINATED BY ',' ENCLOSED BY '\"' ESCAPED BY '' ({', '.join(rows.columns)})"
    )
    if fixed:
        statement += " SET " + ", ".join(f"{name} = {value}" for name, value in fixed.items())

    def run() -> None:
        with file:
            cursor = raw.cursor()
            cursor.execute(statement, [f"{OPEN_FILES}/{file.fileno()}"])
        # With LOCAL, the server turns errors into warnings and carries on.
        if raw.warning_count() or cursor.rowcount < count:
            cursor.execute("SHOW WARNINGS")
            raise DataError(f"The database altered or dropped rows: {list(cursor.fetchall())[:3]}")

    return run


def by_insert(table: str, rows: pl.DataFrame, fixed: dict[str, str], *, replace: bool) -> Callable[[], None]:
    """Prepare the same as INSERTs of many rows: after each one, the thread has to win Python's lock back."""
    raw, is_mysql = connection.connection, connection.vendor == "mysql"
    # A failure undoes the whole transaction, so SQLite need keep no journal for each statement.
    verb = "REPLACE" if replace else "INSERT" if is_mysql else "INSERT OR FAIL"
    start = f"{verb} INTO {table} ({', '.join([*rows.columns, *fixed])})"
    values = ", ".join(["%s" if is_mysql else "?"] * rows.width + [*fixed.values()])

    def run() -> None:
        cursor, step = raw.cursor(), _ROWS_PER_STATEMENT * rows.width
        for part in _packets(rows) if is_mysql else rows.iter_slices(ROWS_PER_SLICE):
            flat: list[object] = [None] * (len(part) * part.width)
            for index, column in enumerate(part):
                flat[index :: part.width] = column.to_list() if is_mysql else _for_sqlite(column)
            for at in range(0, len(flat), step):
                some = flat[at : at + step]
                cursor.execute(f"{start} VALUES ({'), ('.join([values] * (len(some) // part.width))})", some)

    return run


def _for_sqlite(column: pl.Series) -> list[object]:
    """Give a null as NaN, which SQLite stores as NULL. Python's driver takes ten times as long for None."""
    values = column.to_list()
    return [math.nan if value is None else value for value in values] if column.has_nulls() else values


def _packets(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield slices that each fit a statement, however long their texts."""
    for part in rows.iter_slices(ROWS_PER_SLICE):
        size = pl.sum_horizontal(pl.repeat(0, pl.len(), dtype=pl.Int64), pl.col(pl.String).str.len_bytes())
        lots = part.with_columns(lot=size.cum_sum() // TEXT_PER_STATEMENT)
        yield from lots.partition_by("lot", include_key=False)
