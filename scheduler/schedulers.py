from collections.abc import Mapping
from dataclasses import dataclass, field

from scheduler.reading import Format
from scheduler.tables import Derive, Table


@dataclass(frozen=True)
class Scheduler:
    """All that loading needs to know of one scheduler."""

    formats: tuple[Format, ...]
    tables: tuple[Table, ...]
    derive: Derive
    # Patterns for the start of this scheduler's outputs that must not be loaded, each with the reason.
    refusals: Mapping[str, str] = field(default_factory=dict)
