"""Small steps on frames that every reader needs."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from scheduler import limits
from scheduler.columns import NAME_LENGTH, Columns, Kind
from scheduler.reading.batches import Reject

DTYPES: dict[Kind, Any] = {
    Kind.NAME: pl.String,
    Kind.TEXT: pl.String,
    Kind.JSON: pl.String,
    Kind.INTEGER: pl.Int64,
    Kind.NUMBER: pl.Float64,
    Kind.TIME: pl.Int64,
    Kind.FLAG: pl.Boolean,
}
Problem = tuple[pl.Expr, pl.Expr | str]


def schema(columns: Columns) -> dict[str, Any]:
    return {name: DTYPES[kind] for name, kind in columns.items()}


def complete(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """The frame with all of `columns` in their types, null where it had none."""
    have = frame.schema
    return frame.with_columns(
        (pl.col(name) if name in have else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema(columns).items()
        if have.get(name) != dtype
    )


def sift(frame: pl.DataFrame, problems: Iterable[Problem], rejects: list[Reject]) -> pl.DataFrame:
    """The rows without a problem. Each other row joins `rejects` with its first reason."""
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
    """A reason that shows the value: `slots 'x' is not a number`."""
    return pl.concat_str(
        pl.lit(f"{label} '"),
        pl.col(column).cast(pl.String).str.head(60).fill_null(""),
        pl.lit(f"' {complaint}"),
    )


def out_of_bounds(columns: Columns) -> list[Problem]:
    """Names that their column would cut, and times that no job can have."""
    problems: list[Problem] = []
    for name, kind in columns.items():
        if kind is Kind.NAME:
            problems.append(
                (
                    pl.col(name).str.len_chars() > NAME_LENGTH,
                    f"{name} is longer than {NAME_LENGTH} characters",
                )
            )
        elif kind is Kind.TIME:
            outside = ~pl.col(name).is_between(limits.FIRST_TIME, limits.LAST_TIME)
            problems.append((outside, f"{name} is not between 1980 and 2100"))
    return problems


def impossible_run(*, start: pl.Expr, end: pl.Expr, elapsed: pl.Expr, cores: pl.Expr) -> list[Problem]:
    return [
        (end < start, "it ends before it starts"),
        (elapsed < 0, "its elapsed time is negative"),
        (pl.max_horizontal(end - start, elapsed) > limits.RUN_SECONDS, "it runs past the limit of 5 years"),
        (~cores.is_between(0, limits.CORES), f"its cores are not between 0 and {limits.CORES:,}"),
    ]


def from_rows(rows: Iterable[Mapping[str, Any]], columns: Mapping[str, Any]) -> pl.DataFrame:
    rows = list(rows)
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in columns}, schema=dict(columns))


def duration(text: pl.Expr) -> pl.Expr:
    """Seconds from `[D-][HH:]MM:SS[.mmm]`; null for anything else."""
    # Unicode's classes take milliseconds to compile, and each use of `parts` would match again.
    parts = text.str.extract_groups(r"(?-u)^(?:(\d{1,6})-)?(?:(\d{1,8}):)?(\d{1,8}):([0-5]\d(?:\.\d+)?)$")
    days, hours, minutes, seconds = (pl.field(str(n)).cast(pl.Float64, strict=False) for n in (1, 2, 3, 4))
    total = days.fill_null(0) * 86400 + hours.fill_null(0) * 3600 + minutes * 60 + seconds
    return parts.struct.with_fields(total=total).struct.field("total")


def size(text: pl.Expr, *, unit: int = 1) -> pl.Expr:
    """A number with an optional K, M, G, T or P, in powers of 1024. A bare number counts `unit`s."""
    factors = {letter: 1024.0**power for power, letter in enumerate("KMGTP", 1)}
    factor = (
        text.str.tail(1).str.to_uppercase().replace_strict(factors, default=unit, return_dtype=pl.Float64)
    )
    return whole(text.str.strip_chars_end("KMGTPkmgtp").cast(pl.Float64, strict=False) * factor)


def whole(number: pl.Expr) -> pl.Expr:
    """Rounded half up; null where 64 bits can't hold it."""
    return (number + 0.5).floor().cast(pl.Int64, strict=False)
