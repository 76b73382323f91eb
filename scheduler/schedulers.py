from dataclasses import dataclass

from scheduler.reading import Format
from scheduler.tables import Derive, Table


@dataclass(frozen=True)
class Scheduler:
    """All that loading needs to know of one scheduler."""

    formats: tuple[Format, ...]
    tables: tuple[Table, ...]
    derive: Derive
