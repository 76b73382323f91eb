"""The part of a usage report that does not change as time passes, and so is remembered: what was used."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

from accounting.common import memo
from accounting.common.periods import Period
from accounting.usage.capacity.availability import Pool
from accounting.usage.reports.cells import Cells
from accounting.usage.reports.columns import Cell, Figure, Measure
from accounting.usage.reports.targets import Names
from accounting.usage.sums import stamps

# In the order of the report's measures.
Values = tuple[Figure, ...]


class Figures(NamedTuple):
    """One period of filled `Cells`."""

    rows: dict[Names, Values]
    total: Values
    use: dict[Pool, set[date]]
    gpu_use: Counter[tuple[int, str, date]]
    node_use: set[tuple[int, bool]]


def values(cell: Cell, measures: Sequence[Measure]) -> Values:
    return tuple([each.value(cell) for each in measures])


def figures_of(
    periods: Sequence[Period],
    cells_of: Callable[[Sequence[Period]], Cells],
    *,
    mark: Callable[[], object],
    today: date,
) -> list[Figures]:
    """Return each period's figures. `mark` gives all that the cells depend on, besides the sums.

    The periods before this month are kept apart from the others, since few imports change them.
    """
    past = sum(each.end_date <= today.replace(day=1) for each in periods)
    parts = [part for part in (range(past), range(past, len(periods))) if part]

    def inputs() -> dict[range, object]:
        asked = mark()
        return {
            part: (asked, periods[part.start : part.stop], stamps.before(periods[part[-1]].end_date))
            for part in parts
        }

    def work_out(missing: list[range]) -> dict[range, list[Figures]]:
        first = missing[0].start
        found = _filled(cells_of(periods[first : missing[-1].stop]))
        return {part: found[part.start - first : part.stop - first] for part in missing}

    before = inputs()
    kept = memo.remember(before, work_out, keep_if=lambda: inputs() == before)
    return [each for part in parts for each in kept[part]]


def _filled(cells: Cells) -> list[Figures]:
    cells.fill()
    return [
        Figures(
            {names: values(rows[names], cells.measures) for names in sorted(rows)},
            values(cells.totals[index], cells.measures),
            cells.use[index],
            cells.gpu_use[index],
            cells.node_use[index],
        )
        for index, rows in enumerate(cells.rows)
    ]
