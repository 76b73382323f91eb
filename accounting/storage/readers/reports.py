"""What a reader makes of a file."""

from dataclasses import dataclass, field

import polars as pl

from scheduler.reading.batches import Reject

# `name` is the owner's, or its number. `user` and `part` are "" where the report has none, and in users' rows
# `user` is the name again. Sizes are bytes. `quota` is the soft quota, else the hard one, else null.
SCHEMA = {
    **dict.fromkeys(("name", "user", "part"), pl.String()),
    **dict.fromkeys(("used", "quota", "files", "line"), pl.Int64()),
}


@dataclass(frozen=True)
class Report:
    """One kind of rows for one file system, mount point and day. No two have one name, user and part."""

    filesystem: str  # empty if the file doesn't name it
    rows: str  # of `Rows`, or empty if the file doesn't say
    figures: pl.DataFrame
    is_whole: bool  # it lists everyone
    mountpoint: str = ""
    observed_at: int | None = None  # in Unix seconds, if the file says when


@dataclass
class Reading:
    """All that one file holds."""

    format: str
    reports: list[Report] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
