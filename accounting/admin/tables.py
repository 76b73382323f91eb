"""A table as the template `admin/table.html` takes it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from accounting.common.tables import Table
from accounting.usage.organization import NAMED, FullNames

_FEW = 500
Link = Callable[[Any], str | None]
# By column, a function from a row to its cell's address; or each row's addresses by column.
Links = Mapping[str, Link] | Sequence[Mapping[str, str]]


def shown(
    table: Table, links: Links | None = None, *, bars: str = "", limit: int | None = None
) -> dict[str, Any]:
    """The column `bars` is drawn as well. Rows past `limit` are only counted. Names stand beside logins."""
    links, rows = links or {}, table.rows[:limit]
    if isinstance(links, Mapping):
        links = [{key: link(row) or "" for key, link in links.items() if key in row} for row in rows]
    longest = max((row[bars] or 0 for row in rows), default=0) if bars else 0
    named = {row[each.key] for each in table.columns if each.key in NAMED for row in rows}
    names = FullNames(named if len(named) < _FEW else None)
    cells = [
        [
            {
                "key": column.key,
                "text": names.beside(column.key, column.show(row[column.key])),
                "numeric": column.numeric,
                "address": addresses.get(column.key),
                "bar": f"{100 * (row[bars] or 0) / longest:.1f}" if longest and column.key == bars else None,
            }
            for column in table.columns
        ]
        for row, addresses in zip(rows, links, strict=False)
    ]
    return {"title": table.title, "columns": table.columns, "rows": cells, "count": len(table.rows)}
