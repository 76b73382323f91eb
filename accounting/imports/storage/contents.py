"""Says what a load of storage brought: as values for the log and for programs, and in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from django.template.defaultfilters import pluralize

from accounting.common.tables import some
from accounting.imports.models import Import
from accounting.imports.storage.arrivals import moment
from accounting.storage import sizes
from accounting.storage.models import Rows
from accounting.storage.readers.reports import Report
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import NO_NAME

_MOST_NAMED = 5
_ONE = {"groups": "group", "projects": "fileset or project", "users": "user"}


def describe(
    reports: Sequence[Report], *, counted: dict[str, str], grouping: Grouping
) -> Iterator[dict[str, Any]]:
    """Yield, for each file system and kind of rows, its days and the figures of the last one.

    `counted` gives the kind of rows that counts on each file system.
    """
    kinds = defaultdict(list)
    for report in reports:
        kinds[report.filesystem, report.rows].append(report)
    for (filesystem, rows), own in kinds.items():
        days = sorted({moment(report).date() for report in own})
        last = [report for report in own if moment(report).date() == days[-1]]
        figures = pl.concat(report.figures.select("name", pl.col("used").cast(pl.Int128)) for report in last)
        held = figures.group_by("name").sum().sort("used", "name", descending=[True, False])
        lacks = [grouping.holder(filesystem, rows, name, days[-1]) == NO_NAME for name in held["name"]]
        ungrouped = held.filter(pl.Series(lacks, dtype=pl.Boolean), pl.col("used") > 0)
        yield {
            "filesystem": filesystem,
            "rows": rows,
            "counts": rows == counted[filesystem],
            "is_whole": all(report.is_whole for report in last),
            "first_date": str(days[0]),
            "last_date": str(days[-1]),
            "days": len(days),
            "owners": len(held),
            "bytes": held["used"].sum(),
            "ungrouped_owners": len(ungrouped),
            "ungrouped_bytes": ungrouped["used"].sum(),
            "ungrouped_names": ungrouped["name"].head(_MOST_NAMED).to_list(),
        }


def sentences(entry: Import) -> list[str]:
    found = [f"The file system {name} is new." for name in entry.created_filesystems]
    for each in entry.contents:
        when = f" on {each['last_date']}:"
        if each["days"] > 1:
            when = f", {each['days']:,} days from {each['first_date']} to {each['last_date']}. On the last:"
        owners = _owners(each["owners"], each["rows"])
        text = f"{each['filesystem']}{when} {owners} with {_rounded(each['bytes'])}"
        text += "." if each["is_whole"] else ", and nothing is said of others."
        text += " These rows count." if each["counts"] else " These rows are detail, and are not added."
        if each["counts"] and (count := each["ungrouped_owners"]):
            names = some(each["ungrouped_names"], _MOST_NAMED) + (", …" if count > _MOST_NAMED else "")
            text += (
                f" Of them, {count:,} with {_rounded(each['ungrouped_bytes'])} "
                f"{pluralize(count, 'needs,need')} an alias to have a group: {names}"
            )
        found.append(text if text.endswith((".", "…")) else f"{text}.")
    return found


def _rounded(size: int) -> str:
    name, unit = sizes.unit_for(size)
    return f"{size / unit:,.4g} {name}"


def _owners(count: int, rows: str) -> str:
    return f"{count:,} {_ONE[rows] if count == 1 else Rows(rows).label}"
