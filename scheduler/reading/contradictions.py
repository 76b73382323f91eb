"""Finds records that contradict a finished one of the same dump.

Where a scheduler escapes nothing, text that a user typed can hold a line that reads as a record.
"""

from collections.abc import Sequence

import polars as pl

from scheduler.reading import frames
from scheduler.reading.batches import Reject
from scheduler.tables import old

_MOST_REMEMBERED = 1_000_000


def reason(line: pl.Expr) -> pl.Expr:
    return pl.format(
        "it contradicts the record of the same job at line {}, and may be text that a user typed", line
    )


class FinishedRecords:
    """The finished records of one file so far. Two with the same `key` must agree in `facts`.

    They must agree in `spans` too, unless `may_differ` holds, which sees the earlier one's as `NAME_old`.
    """

    def __init__(
        self,
        *,
        key: Sequence[str | pl.Expr],
        facts: Sequence[str | pl.Expr],
        is_finished: pl.Expr,
        spans: Sequence[str] = (),
        may_differ: pl.Expr | bool = False,
    ) -> None:
        self._columns = ("line", _hash(key).alias("key"), _hash(facts).alias("facts"), *spans)
        self._is_finished, self._spans, self._may_differ = is_finished, spans, may_differ
        self._seen: list[pl.DataFrame] = []

    def sift(self, records: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
        """Keep the records that contradict none before them. Each needs `line` and `text`."""
        if len(found := self.contradicted(records)):
            records = records.join(found, on="line", how="left", maintain_order="left")
            earlier = pl.col("line_old")
            problem = earlier.is_not_null(), reason(earlier)
            records = frames.sift(records, [problem], rejects).drop("line_old")
        self.remember(records)
        return records

    def contradicted(self, records: pl.DataFrame) -> pl.DataFrame:
        """Return each `line` that contradicts an earlier record, with that record's as `line_old`."""
        new = self._digest(records)
        keys = new["key"].implode()
        earlier = [seen.filter(pl.col("key").is_in(keys)) for seen in self._seen]
        both = pl.concat([*earlier, new])
        if both["key"].n_unique() == len(both):
            return new.select("line", line_old="line").clear()
        first = both.unique("key", keep="first")
        pairs = new.join(first, on="key", suffix="_old").filter(pl.col("line") != pl.col("line_old"))
        moved = pl.any_horizontal(False, *(pl.col(name).ne_missing(old(name)) for name in self._spans))
        excused = pl.any_horizontal(self._may_differ).fill_null(False)
        differs = (pl.col("facts") != old("facts")) | (moved & ~excused)
        return pairs.filter(differs).select("line", "line_old")

    def remember(self, records: pl.DataFrame) -> None:
        seen = pl.concat([*self._seen, self._digest(records)])
        self._seen = [seen.tail(_MOST_REMEMBERED)]

    def _digest(self, records: pl.DataFrame) -> pl.DataFrame:
        return records.lazy().filter(self._is_finished).select(self._columns).collect()


def _hash(columns: Sequence[str | pl.Expr]) -> pl.Expr:
    parts = (pl.col(column) if isinstance(column, str) else column for column in columns)
    return pl.struct(part.alias(str(index)) for index, part in enumerate(parts)).hash()
