"""Moves frames in and out of tables without model instances, which are several times slower.

In a frame a time is Unix seconds, a date is days since 1970, and a column has its name in SQL.
"""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from typing import IO, Any, Self

import polars as pl
from django.db import DataError, connection, models

_DTYPES: dict[str, Any] = {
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
_VALUES_PER_QUERY = 20_000
_ROWS_PER_PAGE = 100_000
_ROWS_PER_INSERT = 5_000
Model = type[models.Model]


def column_types(model: Model) -> dict[str, str]:
    return {str(field.column): field.get_internal_type() for field in model._meta.concrete_fields}


def schema(model: Model, columns: Sequence[str] = ()) -> dict[str, Any]:
    types = column_types(model)
    return {name: _DTYPES.get(types[name], pl.Int64) for name in columns or types}


def among(model: Model, column: str, values: pl.Series) -> list[str]:
    """Conditions that together select the rows with these numbers, times or dates."""
    kind = column_types(model)[column]
    literals = values.to_frame(column).select(_for_sql(column, kind).cast(pl.String))
    mark = "'" if kind.startswith("Date") else ""
    return [
        f"{quote(column)} IN ({mark}{part[column].str.join(f'{mark},{mark}').item()}{mark})"
        for part in literals.iter_slices(_VALUES_PER_QUERY)
    ]


def literal(moment: datetime) -> str:
    return f"'{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}'"


def quote(name: str) -> str:
    return connection.ops.quote_name(name)


class Bulk:
    """Reads and writes inside the caller's transaction.

    Writes run on a thread of their own, so that the next batch is parsed while the database works. They
    share the connection: `wait` must come before any other use of it.
    """

    def __init__(self) -> None:
        connection.ensure_connection()
        self._raw, self._vendor = connection.connection, connection.vendor
        self._errors = connection.wrap_database_errors
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._writes: list[Future[None]] = []
        self._failed = False
        self._loads_files = self._vendor == "mysql" and bool(self._query("SELECT @@local_infile")[0][0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._thread.shutdown(cancel_futures=kind is not None)
        if kind is None:
            self.wait()

    def wait(self) -> None:
        writes, self._writes = self._writes, []
        for write in writes:
            write.result()

    def read(self, model: Model, conditions: Iterable[str], columns: Sequence[str] = ()) -> pl.DataFrame:
        """The rows that meet each of the conditions in turn."""
        types, wanted = column_types(model), schema(model, columns)
        listed = ", ".join(
            _SELECT.get((self._vendor, types[name]), "{}").format(quote(name)) for name in wanted
        )
        rows: list[Any] = []
        for condition in conditions:
            self.wait()
            rows += self._query(f"SELECT {listed} FROM {quote(model._meta.db_table)} WHERE {condition}")
        numeric = {name: pl.Int64 if dtype == pl.Boolean else dtype for name, dtype in wanted.items()}
        return pl.DataFrame(rows, schema=numeric, orient="row").cast(wanted)  # type: ignore[arg-type]

    def pages(self, model: Model, condition: str, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Any number of rows in bounded frames, by `id`, which must be among the columns."""
        last = 0
        while len(
            rows := self.read(
                model, [f"{condition} AND id > {last} ORDER BY id LIMIT {_ROWS_PER_PAGE}"], columns
            )
        ):
            yield rows
            if len(rows) < _ROWS_PER_PAGE:
                return
            last = rows["id"][-1]

    def highest(self, model: Model, column: str, condition: str) -> int | None:
        self.wait()
        value = _SELECT.get((self._vendor, column_types(model)[column]), "{}").format(f"MAX({quote(column)})")
        found: int | None = self._query(
            f"SELECT {value} FROM {quote(model._meta.db_table)} WHERE {condition}"
        )[0][0]
        return found

    def delete(self, model: Model, conditions: Iterable[str]) -> None:
        for condition in conditions:
            self._submit(self._query, f"DELETE FROM {quote(model._meta.db_table)} WHERE {condition}")

    def write(self, model: Model, rows: pl.DataFrame, *, replace: bool = False) -> None:
        """Inserts rows; with `replace`, in place of those with the same primary key."""
        if rows.is_empty():
            return
        types = column_types(model)
        filled = [name for name in types if name in rows and rows[name].null_count() < len(rows)]
        rows = rows.select(_for_sql(name, types[name]) for name in filled)
        table, names = quote(model._meta.db_table), ", ".join(map(quote, filled))
        if self._loads_files:
            file = tempfile.NamedTemporaryFile(prefix="hpcreport-", suffix=".csv")  # noqa: SIM115
            rows.write_csv(file.name, include_header=False, null_value="NULL", quote_style="non_numeric")
            self._submit(self._load, file, f"{'REPLACE' * replace} INTO TABLE {table}", names, len(rows))
        else:
            marks = ", ".join(["%s" if self._vendor == "mysql" else "?"] * len(filled))
            verb = "REPLACE" if replace else "INSERT"
            self._submit(self._insert, f"{verb} INTO {table} ({names}) VALUES ({marks})", rows)

    def _submit(self, task: Any, *arguments: Any) -> None:
        def run() -> None:
            # After a failure the transaction may be gone, and a further write would commit by itself.
            if not self._failed:
                self._failed = True
                task(*arguments)
                self._failed = False

        self._writes.append(self._thread.submit(run))

    def _load(self, file: IO[bytes], target: str, names: str, count: int) -> None:
        with file, self._errors:
            cursor = self._raw.cursor()
            cursor.execute(
                f"LOAD DATA LOCAL INFILE %s {target} CHARACTER SET utf8mb4 "
                f"FIELDS TERMINATED BY ',' ENCLOSED BY '\"' ESCAPED BY '' ({names})",
                [file.name],
            )
            # With LOCAL, the server turns errors into warnings and carries on.
            if self._raw.warning_count() or cursor.rowcount < count:
                raise DataError(f"The database altered or dropped rows: {self._query('SHOW WARNINGS')[:3]}")

    def _insert(self, statement: str, rows: pl.DataFrame) -> None:
        with self._errors:
            cursor = self._raw.cursor()
            for part in rows.iter_slices(_ROWS_PER_INSERT):
                cursor.executemany(statement, part.rows())

    def _query(self, statement: str) -> list[Any]:
        with self._errors:
            cursor = self._raw.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall())


def _for_sql(name: str, kind: str) -> pl.Expr:
    if kind == "DateTimeField":
        return (pl.col(name) * 1000).cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S")
    if kind == "DateField":
        return pl.col(name).cast(pl.Int32).cast(pl.Date).cast(pl.String)
    return pl.col(name).cast(pl.Int8) if kind == "BooleanField" else pl.col(name)
