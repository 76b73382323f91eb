"""Small steps on frames that every reader needs."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from scheduler import limits
from scheduler.reading.batches import Reject
from scheduler.tables import NAME_LENGTH, Columns, Kind

DTYPES: dict[Kind, type[pl.DataType]] = {
    Kind.NAME: pl.String,
    Kind.TEXT: pl.String,
    Kind.JSON: pl.String,
    Kind.INTEGER: pl.Int64,
    Kind.NUMBER: pl.Float64,
    Kind.TIME: pl.Int64,
    Kind.FLAG: pl.Boolean,
}
# Where a record stands in its file, and the text to keep if it is rejected.
SOURCE = {"line": Kind.INTEGER, "text": Kind.TEXT}
LINES = {name: DTYPES[kind] for name, kind in SOURCE.items()}
_ZERO = pl.lit(0)
# A test that finds bad rows, and the reason to give for them.
Problem = tuple[pl.Expr, pl.Expr | str]
# One record's values, by column.
Row = dict[str, Any]


def schema(columns: Columns) -> dict[str, type[pl.DataType]]:
    return {name: DTYPES[kind] for name, kind in columns.items()}


def complete(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """Give the frame all of `columns` in their types, with nulls where it had no such column."""
    have = frame.schema
    return frame.with_columns(
        (pl.col(name) if name in have else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema(columns).items()
        if have.get(name) != dtype
    )


def sift(frame: pl.DataFrame, problems: Iterable[Problem], rejects: list[Reject]) -> pl.DataFrame:
    """Keep the rows without a problem. Each other row joins `rejects` with its first reason."""
    problems = list(problems)
    bad = frame.select(pl.any_horizontal(test for test, _ in problems).fill_null(False)).to_series()
    if not bad.any():
        return frame
    reason = pl.coalesce(
        pl.when(test).then(pl.lit(why) if isinstance(why, str) else why) for test, why in problems
    )
    rejects += map(Reject._make, frame.filter(bad).select("line", reason.alias("reason"), "text").iter_rows())
    return frame.filter(~bad)


def quoting(label: str, column: str, complaint: str) -> pl.Expr:
    """Build a reason that shows the value: `slots 'x' is not a number`."""
    return pl.concat_str(
        pl.lit(f"{label} '"),
        pl.col(column).cast(pl.String).str.head(60).fill_null(""),
        pl.lit(f"' {complaint}"),
    )


def out_of_bounds(columns: Columns) -> list[Problem]:
    """List the tests for names that their column would cut, and for times that no job can have."""
    problems: list[Problem] = []
    for name, kind in columns.items():
        if kind is Kind.NAME:
            too_long = pl.col(name).str.len_chars() > NAME_LENGTH
            problems.append((too_long, f"{name} is longer than {NAME_LENGTH} characters"))
        elif kind is Kind.TIME:
            outside = ~pl.col(name).is_between(limits.FIRST_TIME, limits.LAST_TIME)
            problems.append((outside, f"{name} is not between 1980 and 2100"))
    return problems


def impossible_run(
    *, start: pl.Expr, end: pl.Expr, cores: pl.Expr, elapsed: pl.Expr = _ZERO
) -> list[Problem]:
    return [
        (end < start, "it ends before it starts"),
        (elapsed < 0, "its elapsed time is negative"),
        (pl.max_horizontal(end - start, elapsed) > limits.RUN_SECONDS, "it runs past the limit of 5 years"),
        (~cores.is_between(0, limits.CORES), f"its cores are not between 0 and {limits.CORES:,}"),
    ]


def from_rows(
    rows: Iterable[Mapping[str, object]], columns: Mapping[str, pl.DataType | type[pl.DataType]]
) -> pl.DataFrame:
    rows = list(rows)
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in columns}, schema=dict(columns))


def split(frame: pl.DataFrame, column: str, delimiter: str, names: list[str]) -> pl.DataFrame:
    """Add the pieces of a column's text under these names. The last takes all the rest."""
    pieces = pl.col(column).str.splitn(delimiter, len(names)).struct.rename_fields(names)
    return frame.with_columns(pieces.alias("_pieces")).unnest("_pieces")


def duration(text: pl.Expr) -> pl.Expr:
    """Parse `[D-][HH:]MM:SS[.mmm]` as seconds. Anything else gives null."""
    # Unicode's classes take milliseconds to compile, and each use of `parts` would match again.
    parts = text.str.extract_groups(r"(?-u)^(?:(\d{1,6})-)?(?:(\d{1,8}):)?(\d{1,8}):([0-5]\d(?:\.\d+)?)$")
    days, hours, minutes, seconds = (pl.field(str(n)).cast(pl.Float64, strict=False) for n in (1, 2, 3, 4))
    total = days.fill_null(0) * 86400 + hours.fill_null(0) * 3600 + minutes * 60 + seconds
    return parts.struct.with_fields(total=total).struct.field("total")


def size(text: pl.Expr, *, unit: int = 1) -> pl.Expr:
    """Parse a number with an optional K, M, G, T or P, in powers of 1024. A bare number counts `unit`s."""
    factors = {letter: 1024.0**power for power, letter in enumerate("KMGTP", 1)}
    factor = (
        text.str.tail(1).str.to_uppercase().replace_strict(factors, default=unit, return_dtype=pl.Float64)
    )
    return whole(text.str.strip_chars_end("KMGTPkmgtp").cast(pl.Float64, strict=False) * factor)


def whole(number: pl.Expr) -> pl.Expr:
    """Round half up, and give null where 64 bits can't hold the result."""
    return (number + 0.5).floor().cast(pl.Int64, strict=False)
