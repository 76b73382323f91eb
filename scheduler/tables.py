"""A mirror as loading sees it: its columns, which records are the same one, and which version holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

import polars as pl

NAME_LENGTH = 255
CLUSTER_LENGTH = 100
FINISHED = 2**40
Side = Callable[[str], pl.Expr]


class Kind(Enum):
    """The kinds of value in a native record. Readers and mirror models are both built from them."""

    NAME = auto()  # at most NAME_LENGTH characters
    TEXT = auto()
    JSON = auto()  # its text, in a frame
    INTEGER = auto()
    NUMBER = auto()
    TIME = auto()  # Unix seconds, in a frame
    FLAG = auto()


Columns = Mapping[str, Kind]


def all_of(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


def old(name: str) -> pl.Expr:
    """Return a column of the stored version, in a frame that has both versions side by side."""
    return pl.col(f"{name}_old")


def winner(name: str) -> pl.Expr:
    """Return a column of whichever version wins, in a frame that `Table.merge` has marked."""
    return pl.when("_wins").then(name).otherwise(old(name))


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
        """Return the rows whose indexed `column` is among `values` and whose `unset` column is null."""

    def maybe_stored(self, table: "Table", records: pl.DataFrame) -> pl.DataFrame:
        """Return the records without those whose `key` is plainly new."""

    def highest(self, table: "Table", column: str, *, below: int | None = None) -> int | None:
        """Return the latest value of an indexed time, as it was before the batch in hand."""

    def above(self, table: "Table", column: str, moment: int, *, only: Sequence[str]) -> pl.DataFrame:
        """Return the rows with a later time in an indexed column, as they were before the batch in hand."""

    def warn(self, message: str) -> None: ...

    def unshown(self, resource: str) -> None:
        """Note a resource that the records can't show, as `Batch.unshown` does."""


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
        """Return a number that grows as a record goes from pending through running to finished."""
        return pl.lit(FINISHED, pl.Int64)

    def is_live(self) -> pl.Expr:
        """Tell whether a record shows a passing state that no bill rests on, and so needs no history."""
        return pl.lit(False)

    def lasting(self, records: pl.DataFrame) -> pl.DataFrame:
        """Return the records that would be more than a passing state, if none had a stored version."""
        return records.filter(~self.is_live())

    def match(self, records: pl.DataFrame, store: Store) -> pl.DataFrame:
        """Add to each record the `id` of its stored version, or null."""
        numbers = store.maybe_stored(self, records)[self.key[0]]
        stored = store.find(self, self.key[0], numbers, only=("id", *self.key))
        return records.join(stored, on=self.key, how="left", nulls_equal=True, maintain_order="left")

    def latest(self, records: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
        """Keep one version of each record: the furthest on, and of those the last."""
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
        """Merge each pair into the winner's fields, with its blanks filled from the other version."""
        pairs = pairs.with_columns(
            _wins=self.supersedes(),
            _same_moment=(self.progress(old) == self.progress(pl.col))
            & pl.col(self.end).eq_missing(old(self.end)),
        )
        return pairs.with_columns(self.merged(name).alias(name) for name in self.columns)

    def merged(self, name: str) -> pl.Expr:
        loser = pl.when("_wins").then(old(name)).otherwise(pl.col(name))
        if name in self.momentary:
            loser = pl.when("_same_moment").then(loser)
        return pl.coalesce(winner(name), loser)


Derive = Callable[[Mapping[str, pl.DataFrame], Store], pl.DataFrame]
# It gives `family`, `job_number` and `line` for each of the records, and with no line for their stored kin.
Families = Callable[[Mapping[str, pl.DataFrame], Store], pl.DataFrame]
