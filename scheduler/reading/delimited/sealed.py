"""Tables whose delimiter no user could foresee. Its count alone tells where a record ends."""

from collections.abc import Iterable, Iterator

import polars as pl

from scheduler.limits import Refused
from scheduler.reading.batches import Reject
from scheduler.reading.delimited.layout import Layout, Vocabulary
from scheduler.reading.frames import LINES
from scheduler.reading.text import BLOCK_BYTES, Block


def whole_records(blocks: Iterable[Block], vocabulary: Vocabulary, layout: Layout) -> Iterator[Block]:
    """Join each record's lines into one row, so that no line inside it is taken for anything else."""
    joiner = _Joiner(vocabulary, layout)
    for block, rejects in blocks:
        yield joiner.join(block, rejects), rejects
    rejects = []
    if (rows := joiner.give_up(rejects)) or rejects:
        yield pl.DataFrame(rows, LINES, orient="row"), rejects


class _Joiner:
    def __init__(self, vocabulary: Vocabulary, layout: Layout) -> None:
        self._vocabulary, self._layout = vocabulary, layout
        # The lines of the record that is still open. None stands for one that was too long to read.
        self._open: list[tuple[int, str | None]] = []
        self._delimiters = self._size = 0

    def join(self, block: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
        if rejects:
            lost = pl.DataFrame([(reject.line, None) for reject in rejects], LINES, orient="row")
            block = pl.concat([block, lost]).sort("line")
        parts = []
        while len(block) and self._layout.is_secret:
            part, block = self._up_to_a_header(block, rejects)
            parts.append(part)
        return pl.concat([*parts, block.drop_nulls()])

    def give_up(self, rejects: list[Reject]) -> list[tuple[int, str]]:
        """Close an open record that lacks its end. A single line is left for the reader to explain."""
        lines = [(number, text) for number, text in self._open if text is not None]
        is_single = len(self._open) == 1
        self._open, self._delimiters, self._size = [], 0, 0
        if lines and not is_single:
            reason = f"lines {lines[0][0]} to {lines[-1][0]} belong to a record that is not whole"
            rejects.append(Reject(lines[0][0], reason, "\n".join(text for _, text in lines)[:10_000]))
        return lines if is_single else []

    def _up_to_a_header(
        self, block: pl.DataFrame, rejects: list[Reject]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the records down to the next header of another layout, and the lines below it."""
        wanted, last = len(self._layout.columns) - 1, block["line"][-1]
        count = pl.col("text").str.count_matches(self._layout.delimiter, literal=True)
        counted = block.with_columns(count=count.fill_null(-1))
        rows: list[tuple[int, str]] = []
        for number, text, delimiters in counted.filter(pl.col("count") != wanted).iter_rows():
            if self._open and number != self._open[-1][0] + 1:
                rows += self.give_up(rejects)
            if self._open or text is None:
                rows += self._add(number, text, delimiters)
            elif header := self._vocabulary.header(text):
                self._layout, last = header, number
                rows.append((number, text))
                break
            elif 0 < delimiters < wanted:
                self._add(number, text, delimiters)
            else:
                rows.append((number, text))
        if self._open and self._open[-1][0] != last:
            rows += self.give_up(rejects)
        whole = counted.filter(pl.col("count") == wanted, pl.col("line") <= last).drop("count")
        if rows:
            whole = pl.concat([whole, pl.DataFrame(rows, LINES, orient="row")]).sort("line")
        return whole, block.filter(pl.col("line") > last)

    def _add(self, number: int, text: str | None, delimiters: int) -> list[tuple[int, str]]:
        """Add a line to the open record, and return that if it is whole. With a line lost, it never is."""
        self._open.append((number, text))
        self._delimiters += -BLOCK_BYTES if text is None else delimiters
        self._size += len(text or "") + 1
        if self._size > BLOCK_BYTES // 2:
            raise Refused(f"The record at line {self._open[0][0]} does not end. Is its dump cut short?")
        if self._delimiters < len(self._layout.columns) - 1:
            return []
        lines, self._open, self._delimiters, self._size = self._open, [], 0, 0
        return [(lines[0][0], "\n".join(text or "" for _, text in lines))]
