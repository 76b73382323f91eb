"""A table as the template `reports/table.html` takes it."""

from collections.abc import Callable, Mapping
from typing import Any

from accounting.usage.tables import Table
from scheduler.web.api import MAX_PAGE_SIZE

Link = Callable[[Any], str | None]


def shown(
    table: Table, *, links: Mapping[str, Link] | None = None, bars: str = "", limit: int = MAX_PAGE_SIZE
) -> dict[str, Any]:
    """`links` gives, by column, a cell's address from its row. The column `bars` is drawn as well."""
    links, rows = links or {}, table.rows[:limit]
    longest = max((row[bars] or 0 for row in rows), default=0) if bars else 0
    cells = [
        [
            {
                "text": column.show(row[column.key]),
                "numeric": column.numeric,
                "address": links[column.key](row) if column.key in links else None,
                "bar": f"{100 * (row[bars] or 0) / longest:.1f}" if longest and column.key == bars else None,
            }
            for column in table.columns
        ]
        for row in rows
    ]
    return {"title": table.title, "columns": table.columns, "rows": cells, "count": len(table.rows)}
