"""A mirror as loading sees it: which records are the same one, and which of two versions holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from scheduler.columns import Columns

FINISHED = 2**40
Side = Callable[[str], pl.Expr]


def old(name: str) -> pl.Expr:
    """A column of the stored version, in a frame that has both side by side."""
    return pl.col(f"{name}_old")


@dataclass(frozen=True)
class ClusterSettings:
    """What staff have said about a cluster that changes how its records become runs."""

    gpu_consumable: str = ""
    gpus_per_slot: bool = True
    keep_environment: bool = False
    gpus_per_host: bool = False  # overrides `gpus_per_slot`
    shards_per_gpu: int | None = None


class Store(Protocol):
    """One cluster's records, with those of the batch in hand."""

    import_id: int
    settings: ClusterSettings

    def find(
        self, table: "Table", column: str, values: pl.Series, *, only: Sequence[str] = (), unset: str = ""
    ) -> pl.DataFrame:
        """Rows whose indexed `column` is among `values` and whose `unset` column, if named, is null."""

    def highest(self, table: "Table", column: str, *, below: int | None = None) -> int | None:
        """Of an indexed time, before the batch in hand."""

    def above(self, table: "Table", column: str, moment: int, *, only: Sequence[str]) -> pl.DataFrame:
        """Rows with a later time in an indexed column, before the batch in hand."""

    def warn(self, message: str) -> None: ...

    def unshown(self, resource: str) -> None:
        """Notes a resource that the records can't show, as `Batch.unshown` does."""


class Table:
    model: str
    columns: Columns
    key: tuple[str, ...]  # the first is indexed
    start: str
    end: str
    # False for a table whose rows only head others, and are no records of their own in a load's counts.
    counted = True
    # These describe one moment of a record's life, so a version from another moment can't supply them.
    momentary: frozenset[str] = frozenset()
    # These say how a record was read, so a difference in them alone is no change.
    incidental: frozenset[str] = frozenset()

    def progress(self, side: Side) -> pl.Expr:
        """Grows as a record goes from pending through running to finished."""
        return pl.lit(FINISHED, pl.Int64)

    def is_live(self) -> pl.Expr:
        """Whether a record shows a passing state that no bill rests on, and so needs no history."""
        return pl.lit(False)

    def lasting(self, records: pl.DataFrame) -> pl.DataFrame:
        """The records that would be more than a passing state, if none had a stored version."""
        return records.filter(~self.is_live())

    def match(self, records: pl.DataFrame, store: Store) -> pl.DataFrame:
        """The records, each with the `id` of its stored version or null."""
        stored = store.find(self, self.key[0], records[self.key[0]], only=("id", *self.key))
        return records.join(stored, on=self.key, how="left", nulls_equal=True, maintain_order="left")

    def latest(self, records: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
        """One version of each record: the furthest on, and of those the last."""
        if records.select(key).n_unique() == len(records):
            return records
        ranked = records.with_columns(_progress=self.progress(pl.col)).sort("_progress", "line")
        return ranked.unique(key, keep="last").sort("line").drop("_progress")

    def supersedes(self) -> pl.Expr:
        before, now = self.progress(old), self.progress(pl.col)
        start, end = pl.col(self.start), pl.col(self.end)
        within = (start >= old(self.start)) & (end <= old(self.end))
        just_a_part = (within & (end - start < old(self.end) - old(self.start))).fill_null(False)
        return (now > before) | ((now == before) & ~just_a_part)

    def merge(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Each pair's resulting version: the winner's fields, with its blanks filled from the other."""
        pairs = pairs.with_columns(
            _wins=self.supersedes(),
            _same_moment=(self.progress(old) == self.progress(pl.col))
            & pl.col(self.end).eq_missing(old(self.end)),
        )
        return pairs.with_columns(self.merged(name).alias(name) for name in self.columns)

    def merged(self, name: str) -> pl.Expr:
        winner = pl.when("_wins").then(pl.col(name)).otherwise(old(name))
        loser = pl.when("_wins").then(old(name)).otherwise(pl.col(name))
        return pl.coalesce(winner, pl.when("_same_moment").then(loser) if name in self.momentary else loser)


Derive = Callable[[Mapping[str, pl.DataFrame], Store], pl.DataFrame]
