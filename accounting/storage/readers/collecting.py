"""Gathers one file's figures, bad lines and warnings into a `Reading`, within the limits."""

import unicodedata
from collections.abc import Collection, Iterator
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from accounting.common.sheets import values
from accounting.storage import sizes
from accounting.storage.readers.reports import SCHEMA, Reading, Report
from scheduler.limits import Refused
from scheduler.reading.batches import Reject
from scheduler.reading.text import Text
from scheduler.tables import NAME_LENGTH

MOST_ROWS = 2_000_000
MOST_LINES = 10_000_000
MOST_TEXT_BYTES = 2**30
MOST_REPORTS = 20_000
MOST_BAD_LINES = 10_000
BATCH_ROWS = 50_000
# `report` numbers a figure's `Key`, and `at` is its time in Unix seconds.
COLUMNS = {"report": pl.Int32(), **SCHEMA, "at": pl.Int64()}
OWNER = ["report", "name", "user", "part"]
Row = tuple[int, str, str, str, int, int | None, int | None, int, int | None]


class Key(NamedTuple):
    filesystem: str
    rows: str
    mountpoint: str = ""
    day: date | None = None


def past_limit(most: int, what: str) -> Refused:
    return Refused(f"The file has more than the limit of {most:,} {what}. Split it.")


@lru_cache(maxsize=2**15)
def checked_name(text: str) -> str:
    if len(text) > NAME_LENGTH:
        raise ValueError(f"A name is longer than {NAME_LENGTH} characters.")
    return unicodedata.normalize("NFC", values.name(text))


def checked_size(size: int) -> int:
    if size < 0:
        raise ValueError("A figure is negative.")
    if size > sizes.MOST_BYTES:
        raise ValueError(f"A figure is past the limit of {sizes.spelt(sizes.MOST_BYTES)}.")
    return size


def quota_of(soft: int, hard: int) -> int | None:
    """Return the soft limit, else the hard one. Both 0 and a huge number, such as 2⁶⁴ − 1, stand for none."""
    if soft < 0 or hard < 0:
        raise ValueError("A quota is negative.")
    return soft if 0 < soft <= sizes.MOST_BYTES else hard if 0 < hard <= sizes.MOST_BYTES else None


class Collector:
    def __init__(self, format: str) -> None:
        self._reading = Reading(format)
        self._keys: dict[Key, int] = {}
        self._rows: list[Row] = []
        self._frames = [pl.DataFrame(schema=COLUMNS)]
        self._count = 0
        # For each warning, its first line and the number of its lines.
        self._warnings: dict[str, tuple[int, int]] = {}

    def blocks(self, text: Text) -> Iterator[pl.DataFrame]:
        size = 0
        for block, too_long in text.blocks():
            for each in too_long:
                self.reject(*each)
            if text.next_line - 1 > MOST_LINES:
                raise past_limit(MOST_LINES, "lines")
            if (size := size + int(block["text"].str.len_bytes().sum())) > MOST_TEXT_BYTES:
                raise past_limit(MOST_TEXT_BYTES >> 20, "MiB of text")
            yield block

    def report(self, key: Key) -> int:
        """Return the number of a report."""
        if key not in self._keys:
            if len(self._keys) == MOST_REPORTS:
                raise past_limit(MOST_REPORTS, "pictures")
            self._keys[key] = len(self._keys)
        return self._keys[key]

    def add(self, row: Row) -> None:
        self._rows.append(row)
        if len(self._rows) == BATCH_ROWS:
            self._flush()

    def extend(self, figures: pl.DataFrame) -> None:
        self._count += len(figures)
        if self._count > MOST_ROWS:
            raise past_limit(MOST_ROWS, "rows")
        self._frames.append(figures.select(pl.col(name).cast(kind) for name, kind in COLUMNS.items()))

    def reject(self, line: int, reason: str, text: str) -> None:
        rejects = self._reading.rejects
        if len(rejects) == MOST_BAD_LINES:
            first = min(rejects)
            raise Refused(f"Over {MOST_BAD_LINES:,} lines are bad. Line {first.line}: {first.reason}")
        rejects.append(Reject(line, reason, text[:1000]))

    def warn(self, warning: str, lines: Collection[int]) -> None:
        if len(lines):
            least = min(lines)
            first, count = self._warnings.get(warning, (least, 0))
            self._warnings[warning] = (min(first, least), count + len(lines))

    def figures(self) -> Iterator[pl.DataFrame]:
        """Hand over the figures a few reports at a time, as grouping them all at once takes much memory."""
        self._flush()
        frames, self._frames = self._frames, []
        counts = pl.concat(frame["report"] for frame in frames).value_counts().sort("report")
        for _, own in counts.group_by(pl.col("count").cum_sum() // (2 * BATCH_ROWS), maintain_order=True):
            wanted = pl.col("report").is_between(own["report"][0], own["report"][-1])
            yield pl.concat(frames).filter(wanted)

    def keep_latest(self, figures: pl.DataFrame, *, whole: Collection[int] | None = None) -> None:
        """Make reports of each owner's latest figure. Those in `whole`, by default all, list everyone."""
        times = dict(figures.group_by("report").agg(pl.col("at").max()).iter_rows())
        keys = list(self._keys)
        if figures.select(OWNER).is_duplicated().any():
            differs = (pl.col("used").n_unique() > 1).over(*OWNER, "at")
            ordered = figures.with_columns(differs=differs).sort("at", "line", maintain_order=True)
            latest = ordered.unique(OWNER, keep="last", maintain_order=True)
            again = latest.filter("differs")
            for number, line, name in again.select("report", "line", "name").iter_rows():
                if not keys[number].filesystem:
                    raise Refused(
                        f"Line {line}: {name} is listed again with another figure, and nothing says if that "
                        "is of another file system or a later time. Save each output in a file of its own."
                    )
            self.warn(
                "An owner is listed again with another figure, and this later one counts.",
                again["line"].to_list(),
            )
            figures = latest
        # JSON can have many figures on a line, and a file must always give the same order.
        figures = figures.sort("report", "line", "name", "user", maintain_order=True)
        for (number,), own in figures.partition_by("report", as_dict=True).items():
            key, is_whole = keys[number], whole is None or number in whole
            self._reading.reports.append(
                Report(key.filesystem, key.rows, own.select(*SCHEMA), is_whole, key.mountpoint, times[number])
            )

    def reading(self) -> Reading:
        reading = self._reading
        reading.rejects.sort()
        reading.warnings = [
            f"Line {first}{f' and {count - 1:,} more' if count > 1 else ''}: {warning}"
            for warning, (first, count) in sorted(self._warnings.items(), key=lambda each: each[1])
        ]
        if not (reading.reports or reading.rejects):
            raise Refused(" ".join(["The file has no figures.", *reading.warnings]))
        return reading

    def _flush(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            self.extend(
                pl.DataFrame(dict(zip(COLUMNS, zip(*rows, strict=True), strict=True)), schema=COLUMNS)
            )
