"""The part of a usage report that does not change as time passes, and so is remembered: what was used."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from accounting.usage.capacity.availability import Pool
from accounting.usage.reports.cells import Cells
from accounting.usage.reports.columns import Cell, Figure, Measure
from accounting.usage.reports.targets import Names

# In the order of the report's measures.
Values = tuple[Figure, ...]


@dataclass(frozen=True)
class Figures:
    """The values of filled `Cells`. Each list has an entry for each period."""

    rows: list[dict[Names, Values]]
    totals: list[Values]
    nothing: Values  # of a row without usage
    use: Sequence[dict[Pool, set[date]]]
    gpu_use: Sequence[Counter[tuple[int, str, date]]]
    node_use: Sequence[set[tuple[int, bool]]]

    @classmethod
    def of(cls, cells: Cells, measures: Sequence[Measure]) -> "Figures":
        cells.fill()
        getters: list[Callable[[Cell], Figure]] = [each.value for each in measures]

        def values(cell: Cell) -> Values:
            return tuple([value(cell) for value in getters])

        return cls(
            [{names: values(own[names]) for names in sorted(own)} for own in cells.rows],
            list(map(values, cells.totals)),
            values(cells.new_cell()),
            cells.use,
            cells.gpu_use,
            cells.node_use,
        )
