"""The tables of sums, the classes that split them, and the arithmetic on frames of their rows.

In a frame a date is days since 1970.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from accounting.common.bulk import as_date, column_types, schema
from accounting.usage.models import DailyUsage, IdleRun, MonthlyNode, MonthlyShape, MonthlyUsage, MonthlyWait

# Adding up so few rows twice costs more than it saves.
_FEW_ROWS = 1_000


class Classes(NamedTuple):
    """The classes of job size or run length. Stored rows hold their numbers, so the edges are fixed."""

    field: str  # of a run
    starts: tuple[int, ...]  # the least value of each class but the first
    labels: tuple[str, ...]

    def bounds(self, label: str) -> tuple[int, int]:
        """Return the least value of a class, and the least of the next."""
        index, edges = self.labels.index(label), (0, *self.starts, 2**31 - 1)
        return edges[index], edges[index + 1]


SHAPES = {
    "size": Classes(
        "cores", (2, 5, 17, 65, 257, 1025), ("1", "2-4", "5-16", "17-64", "65-256", "257-1024", "1025+")
    ),
    "length": Classes(
        "elapsed",
        (300, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400),
        ("0-5min", "5-60min", "1-4h", "4-12h", "12-24h", "1-3d", "3d+"),
    ),
}


@dataclass(frozen=True)
class Grain:
    model: type[DailyUsage | MonthlyUsage | MonthlyShape | MonthlyWait | MonthlyNode | IdleRun]
    splits: tuple[str, ...]  # its key, after date and owner
    monthly: bool
    whose: str = "owner_id"

    @cached_property
    def key(self) -> tuple[str, ...]:
        return "date", self.whose, *self.splits

    @cached_property
    def sums(self) -> tuple[str, ...]:
        return tuple(name for name in column_types(self.model) if name not in self.key)

    @cached_property
    def nothing(self) -> pl.DataFrame:
        return pl.DataFrame(schema=schema(self.model, (*self.key, *self.sums)))

    def has(self, splits: Iterable[str], sums: Iterable[str]) -> bool:
        return set(splits) <= set(self.splits) and set(sums) <= set(self.sums)

    def rows(self, pieces: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Return this table's rows from the frames of `rollup.pieces`, which may lack some sums."""
        day = as_date()
        date = (day.dt.month_start() if self.monthly else day).cast(pl.Int64)
        parts = []
        for piece in pieces:
            sums = [name for name in self.sums if name in piece]
            if sums and set(self.key) <= set(piece.columns):
                rows = piece.select(date, *self.key[1:], *sums).drop_nulls(self.splits)
                parts.append(rows if len(rows) < _FEW_ROWS else rows.group_by(self.key).sum())
        return self.total(parts).filter(~self.is_empty())

    def total(self, parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return (
            pl.concat([self.nothing, *parts], how="diagonal").group_by(self.key).agg(pl.col(self.sums).sum())
        )

    def negated(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(-pl.col(self.sums))

    def is_empty(self) -> pl.Expr:
        return pl.all_horizontal(pl.col(self.sums) == 0)


# What a price depends on, besides the owner and the day.
PRICED_BY = ("outcome", "held")
DAILY = Grain(DailyUsage, PRICED_BY, monthly=False)
# The coarsest first.
MONTHLY = (
    Grain(MonthlyUsage, PRICED_BY, monthly=True),
    Grain(MonthlyShape, ("size", "length"), monthly=True),
    Grain(MonthlyWait, ("wait_class",), monthly=True),
)
NODES = Grain(MonthlyNode, ("node",), monthly=True, whose="cluster_id")
GRAINS = (DAILY, *MONTHLY, NODES, Grain(IdleRun, ("run_id",), monthly=False))
