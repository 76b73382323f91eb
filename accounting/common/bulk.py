"""Moves frames in and out of tables without model instances, which are several times slower.

In a frame a time is Unix seconds, a date is days since 1970, and a column has its name in SQL.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from functools import cache, partial
from itertools import chain
from typing import Any, Self

import polars as pl
from django.db import connection, models, transaction
from polars.datatypes import DataTypeClass

from accounting.common import inserts
from accounting.common.threads import Pipeline

_DTYPES: dict[str, DataTypeClass] = {
    "CharField": pl.String,
    "TextField": pl.String,
    "JSONField": pl.String,
    "FloatField": pl.Float64,
    "BooleanField": pl.Boolean,
}
_SELECT = {
    ("mysql", "DateTimeField"): "TIMESTAMPDIFF(SECOND, '1970-01-01', {})",
    ("mysql", "DateField"): "DATEDIFF({}, '1970-01-01')",
    ("sqlite", "DateTimeField"): "CAST(strftime('%s', {}) AS INTEGER)",
    ("sqlite", "DateField"): "CAST(strftime('%s', {}) AS INTEGER) / 86400",
    # An expression has no declared type, so Django's converter leaves it a number.
    ("sqlite", "BooleanField"): "+{}",
}
_FROM_HEX = {"mysql": "_utf8mb4 x'{}'", "sqlite": "CAST(x'{}' AS TEXT)"}
_VALUES_PER_QUERY = 20_000
_ROWS_PER_PAGE = 100_000
_ROWS_FOR_STATISTICS = 10_000
Model = type[models.Model]


@cache
def column_types(model: Model) -> dict[str, str]:
    return {str(field.column): field.get_internal_type() for field in model._meta.concrete_fields}


def schema(model: Model, columns: Sequence[str] = ()) -> dict[str, DataTypeClass]:
    types = column_types(model)
    return {name: _DTYPES.get(types[name], pl.Int64) for name in columns or types}


def day_number(day: date) -> int:
    """Return the date as a frame holds it."""
    return (day - date(1970, 1, 1)).days


def as_date(column: str = "date") -> pl.Expr:
    """Turn a frame's column of day numbers into dates."""
    return pl.col(column).cast(pl.Int32).cast(pl.Date)


def among(model: Model, column: str, values: pl.Series) -> list[str]:
    """Return SQL conditions that together select the rows with these numbers, times or dates."""
    if values.is_empty():
        return []
    kind = column_types(model)[column]
    literals = values.to_frame(column).select(_for_sql(column, kind).cast(pl.String))
    mark = "'" if kind.startswith("Date") else ""
    return [
        f"{quote(column)} IN ({mark}{part[column].str.join(f'{mark},{mark}').item()}{mark})"
        for part in literals.iter_slices(_VALUES_PER_QUERY)
    ]


def literal(moment: datetime) -> str:
    return f"'{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}'"


def text(value: str) -> str:
    """Spell any text as an SQL literal. In hexadecimal, it needs no escaping."""
    return _FROM_HEX[connection.vendor].format(value.encode().hex())


def quote(name: str) -> str:
    # SQLite takes MySQL's marks too.
    return f"`{name}`"


class Bulk:
    """A reader and writer of frames, inside the caller's transaction.

    Its statements run on another thread: `wait` must come before any other use of the connection.
    """

    def __init__(self) -> None:
        connection.ensure_connection()
        self._raw, self._vendor = connection.connection, connection.vendor
        self._errors = connection.wrap_database_errors
        self._pipeline, self._written = Pipeline(), Counter[str]()
        self._loads_files = (
            self._vendor == "mysql"
            and inserts.OPEN_FILES.is_dir()
            and bool(self._query("SELECT @@local_infile")[0][0])
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._pipeline.close(abandon=kind is not None)
        grown = ", ".join(table for table, count in self._written.items() if count >= _ROWS_FOR_STATISTICS)
        if grown and kind is None and self._vendor == "mysql":
            # MariaDB would go on planning queries for the size that a table had when it was opened.
            transaction.on_commit(lambda: self._query(f"ANALYZE TABLE {grown}"), robust=True)

    def wait(self) -> None:
        self._pipeline.wait()

    def read(self, model: Model, conditions: Iterable[str], columns: Sequence[str] = ()) -> pl.DataFrame:
        """Read the rows that meet each of the conditions in turn."""
        wanted = schema(model, columns)
        listed = ", ".join(self._for_frame(model, name) for name in wanted)
        flat: list[object] = []
        for condition in conditions:
            flat += chain.from_iterable(self._select(model, listed, condition))
        if not flat:
            return _no_rows(model, tuple(wanted)).clone()
        # Twice as quick as letting polars take the rows apart.
        found = [
            pl.Series(name, flat[index :: len(wanted)], pl.Int64 if dtype == pl.Boolean else dtype)
            for index, (name, dtype) in enumerate(wanted.items())
        ]
        return pl.DataFrame(found).cast(wanted)  # type: ignore[arg-type]

    def pages(self, model: Model, condition: str, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Read any number of rows in bounded frames, by `id`, which must be among the columns."""
        page, last = f"ORDER BY id LIMIT {_ROWS_PER_PAGE}", 0
        while len(rows := self.read(model, [f"{condition} AND id > {last} {page}"], columns)):
            yield rows
            if len(rows) < _ROWS_PER_PAGE:
                return
            last = rows["id"][-1]

    def highest(self, model: Model, column: str, condition: str) -> int | None:
        return self._select(model, self._for_frame(model, column, "MAX({})"), condition)[0][0]

    def span(self, model: Model, start: str, end: str, condition: str) -> tuple[int, int]:
        """Return the earliest `start` and the latest `end` of the rows that meet a condition. Some must."""
        both = f"{self._for_frame(model, start, 'MIN({})')}, {self._for_frame(model, end, 'MAX({})')}"
        return self._select(model, both, condition)[0]

    def delete(self, model: Model, conditions: Iterable[str]) -> None:
        table = quote(model._meta.db_table)
        for condition in conditions:
            self._pipeline.write(table, partial(self._query, f"DELETE FROM {table} WHERE {condition}"))

    def write(self, model: Model, rows: pl.DataFrame, *, replace: bool = False) -> None:
        """Insert rows; with `replace`, in place of those with the same primary key."""
        if rows.is_empty():
            return
        types, table = column_types(model), quote(model._meta.db_table)
        self._written[table] += len(rows)
        filled = [name for name in types if name in rows and rows[name].null_count() < len(rows)]
        spell = _for_sql if self._vendor == "sqlite" else _for_mysql
        rows = rows.select(spell(name, types[name]).alias(quote(name)) for name in filled)
        # The database's time goes on each value that it reads, and a third of the columns never vary.
        fixed = {
            column.name: repr(column[0])
            for column in rows.get_columns()[1:]
            if column.dtype.is_integer() and not column.has_nulls() and column.min() == column.max()
        }
        prepare = inserts.by_load_data if self._loads_files else inserts.by_insert
        self._pipeline.write(table, self._errors(prepare(table, rows.drop(fixed), fixed, replace=replace)))

    def add(self, model: Model, rows: pl.DataFrame) -> None:
        """Add the last column to the stored rows that have the other columns as their primary key."""
        types, table = column_types(model), quote(model._meta.db_table)
        *key, last = map(quote, rows.columns)
        values = {name: _literals(name, types[name], self._vendor) for name in rows.columns}
        if self._vendor == "mysql":
            # IGNORE lets it leave the other sums out.
            verb, ending = "INSERT IGNORE", f"ON DUPLICATE KEY UPDATE {last} = {last} + VALUES({last})"
        else:
            verb = "INSERT"
            ending = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {last} = {last} + excluded.{last}"
            values = dict.fromkeys(types, pl.lit(0)) | values
        start = f"{verb} INTO {table} ({', '.join(map(quote, values))}) VALUES"
        texts = rows.select(row=pl.concat_str(values.values(), separator=","))
        statements = [
            f"{start} ({'),('.join(part['row'])}) {ending}"
            for part in texts.iter_slices(inserts.ROWS_PER_SLICE)
        ]
        self._pipeline.write(table, lambda: list(map(self._query, statements)))

    def _for_frame(self, model: Model, column: str, function: str = "{}") -> str:
        """Return the SQL that gives a column, or a function of it, as a frame holds it."""
        conversion = _SELECT.get((self._vendor, column_types(model)[column]), "{}")
        return conversion.format(function.format(quote(column)))

    def _select(self, model: Model, columns: str, condition: str) -> list[Any]:
        table = quote(model._meta.db_table)
        statement = f"SELECT {columns} FROM {table} WHERE {condition}"
        return self._pipeline.read(table, partial(self._query, statement))

    def _query(self, statement: str) -> list[Any]:
        with self._errors:
            cursor = self._raw.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall())


@cache
def _no_rows(model: Model, columns: tuple[str, ...]) -> pl.DataFrame:
    return pl.DataFrame(schema=schema(model, columns))


def _for_sql(name: str, kind: str) -> pl.Expr:
    if kind == "DateTimeField":
        return (pl.col(name) * 1000).cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S")
    if kind == "DateField":
        return as_date(name).cast(pl.String)
    return pl.col(name).cast(pl.Int8) if kind == "BooleanField" else pl.col(name)


def _literals(name: str, kind: str, vendor: str) -> pl.Expr:
    if _DTYPES.get(kind) == pl.String:
        return pl.format(_FROM_HEX[vendor], pl.col(name).str.encode("hex"))
    return pl.format("'{}'" if kind.startswith("Date") else "{}", _for_sql(name, kind))


def _for_mysql(name: str, kind: str) -> pl.Expr:
    """Spell a column for MySQL, with a time as the number 20260301120000, which is quicker to load."""
    if kind != "DateTimeField":
        return _for_sql(name, kind)
    time = (pl.col(name) * 1000).cast(pl.Datetime("ms")).dt
    digits = time.year().cast(pl.Int64)
    for part in (time.month(), time.day(), time.hour(), time.minute(), time.second()):
        digits = digits * 100 + part
    return digits
