"""What a reader is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from scheduler import limits
from scheduler.tables import ClusterSettings

# Where short files share a frame, each one's lines count on from its number times this. A lone file is 0.
LINES_PER_FILE = 2**40
FILE = (pl.col("line") // LINES_PER_FILE).alias("file")


class Reject(NamedTuple):
    line: int
    reason: str
    text: str


@dataclass
class Batch:
    """Native records by mirror. Each frame has `line`, and `cluster` if the file names one."""

    records: dict[str, pl.DataFrame] = field(default_factory=dict)
    rejects: list[Reject] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Mirrors whose rows came inside other records, and are not counted as records themselves.
    nested: frozenset[str] = frozenset()
    # The resources (gpu, memory, node, billing) that these records can't show, and so count as none.
    unshown: frozenset[str] = frozenset()
    # Where the records are those of several files, the rest of what each one gave, by its `FILE`.
    files: dict[int, "Batch"] = field(default_factory=dict)

    def of(self, file: int) -> "Batch":
        """Return the batch that takes the warnings of this `FILE`."""
        return self.files.setdefault(file, Batch()) if file else self

    def warn_of(self, rows: pl.DataFrame, message: str) -> None:
        """Give the warning to each file that has some of these rows."""
        for file in rows.select(FILE).to_series().unique():
            self.of(file).warnings.append(message)


@dataclass(frozen=True)
class ReadOptions:
    zone: ZoneInfo
    modified_at: int
    zone_chosen: bool = False
    observed_at: int | None = None
    columns: tuple[str, ...] = ()
    settings: ClusterSettings = field(default_factory=ClusterSettings)

    def observation(self, newest_event: int | None) -> int:
        """Return the moment that the file describes."""
        is_possible = limits.FIRST_TIME <= (newest_event or 0) <= limits.LAST_TIME
        return self.observed_at or (newest_event if is_possible else None) or self.modified_at
