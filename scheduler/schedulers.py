"""What a scheduler's folder tells the rest of the program."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from scheduler.collecting import Collector
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.reading.text import Text
from scheduler.tables import Derive, Table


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


@dataclass(frozen=True)
class Scheduler:
    """All that loading needs to know of one scheduler."""

    formats: tuple[Format, ...]
    tables: tuple[Table, ...]
    derive: Derive
    # Patterns for the start of this scheduler's outputs that must not be loaded, each with the reason.
    refusals: Mapping[str, str] = field(default_factory=dict)
    # Why a file whose records give no run adds no usage.
    without_jobs: str = "none of its records is a job's."
    # That of its folder, and of its modules in `scheduler/models/` and `scheduler/web/`.
    name: str = ""
    label: str = ""
    collectors: tuple[Collector, ...] = ()
