"""The tables of sums, and the arithmetic on frames of their rows. In a frame a date is days since 1970."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from accounting.common.bulk import as_date, column_types, schema
from accounting.usage.models import DailyUsage, IdleRun, MonthlyNode, MonthlyShape, MonthlyUsage, MonthlyWait

SPLITS = ("outcome", "size", "length", "wait_class")
# Adding up so few rows twice costs more than it saves.
_FEW_ROWS = 1_000


@dataclass(frozen=True)
class Grain:
    model: Any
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
        """Its rows from those of `rollup.pieces`, which may lack some sums."""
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


DAILY = Grain(DailyUsage, ("outcome",), monthly=False)
# The coarsest first.
MONTHLY = (
    Grain(MonthlyUsage, ("outcome",), monthly=True),
    Grain(MonthlyShape, ("size", "length"), monthly=True),
    Grain(MonthlyWait, ("wait_class",), monthly=True),
)
NODES = Grain(MonthlyNode, ("node",), monthly=True, whose="cluster_id")
GRAINS = (DAILY, *MONTHLY, NODES, Grain(IdleRun, ("run_id",), monthly=False))
