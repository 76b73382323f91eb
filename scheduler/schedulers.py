"""What a scheduler's folder tells the rest of the program, and how its formats are recognised."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from scheduler.collecting import Collector
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.reading.text import Text
from scheduler.tables import Derive, Families, Table


@dataclass(frozen=True)
class Format:
    """One kind of file, and its reader."""

    name: str
    recognises: Callable[[str, ReadOptions], bool]
    read: Callable[[Text, ReadOptions], Iterator[Batch]]
    names_cluster: bool = False
    # Each line stands alone, so a file that has grown can be read from where the last load stopped.
    resumable: bool = False
    # The same bytes in a newer file describe a later moment.
    momentary: bool = False
    # Its first line shows the format. What users typed stands below that, and could pass for another one.
    known_by_first_line: bool = False
    # A reader of many short files at once, which may leave any out. It lets them be loaded together, so the
    # scheduler needs `families`, and each record a line of its own.
    read_together: Callable[[Mapping[int, str], ReadOptions], Iterator[Batch]] | None = None


@dataclass(frozen=True)
class Scheduler:
    """All that loading needs to know of one scheduler."""

    name: str  # of its folder, and of its modules in `scheduler/models/` and `scheduler/web/`
    label: str
    formats: tuple[Format, ...]
    tables: tuple[Table, ...]
    derive: Derive
    # Patterns for the start of this scheduler's outputs that must not be loaded, each with the reason.
    refusals: Mapping[str, str] = field(default_factory=dict)
    # Why a file whose records give no run adds no usage.
    without_jobs: str = "none of its records is a job's."
    collectors: tuple[Collector, ...] = ()
    # No record may affect a record or a run of another family.
    families: Families | None = None


def is_log_of(record: re.Pattern[str], head: str) -> bool:
    """Tell whether the file begins with such records, or most of its lines are such.

    A single match is not enough, since a user may have typed a record into another kind of file.
    """
    lines = [
        line for line in head.replace("\ufeff", "").split("\n") if line.strip() and not line.startswith("#")
    ]
    found = [bool(record.match(line)) for line in lines]
    if True not in found:
        return False
    # A log may begin with notes and half a record. Another scheduler's header and records have many fields.
    foreign = sum(max(map(line.count, '|:,\t"!')) > 3 for line in lines[: found.index(True)])
    return foreign < 2 or 2 * sum(found) > len(found) > 10
