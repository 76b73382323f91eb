"""What the annual report says of storage."""

from dataclasses import dataclass, field, replace
from datetime import date

from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.reporting.explorer import days
from accounting.reporting.storage.filters import DIMENSIONS
from accounting.reporting.storage.loaded import LoadedStorage
from accounting.reporting.storage.query import storage_report
from accounting.reporting.storage.render import KNOWN_DAYS, MEAN, PEAK, Size, rounded
from accounting.usage.groups.organization import FullNames
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.reports.query import UsageQuery

_BEFORE = Size("before", "Mean the year before", 0)


@dataclass
class StorageSection:
    figures: list[tuple[str, str, str]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def storage_section(query: UsageQuery, span: Period, *, top: int, today: date) -> StorageSection:
    """Report on the storage that the query's filters keep. It is empty if they held none."""
    storage, found, full = LoadedStorage(), StorageSection(), FullNames()
    for by in ("filesystem", "group"):
        asked = replace(query, by=(by,), interval=Interval.TOTAL)
        now, before = (
            storage_report(storage=storage, query=asked.during(each), today=today)
            for each in (span, span.a_year_earlier())
        )
        if not now.rows:
            return found
        earlier = {row[by]: row[MEAN.key] for row in before.rows}
        rows = [
            row
            | {"name": "Not assigned" if row[by] == NO_NAME else full.beside(by, row[by])}
            | {_BEFORE.key: earlier.get(row[by])}
            for row in sorted(now.rows, key=lambda row: -(row[MEAN.key] or 0))[:top]
        ]
        title = f"Storage by {DIMENSIONS[by].lower()}"
        title += f": the {top} largest of {len(now.rows):,}" if len(now.rows) > top else ""
        columns = [Column("name", DIMENSIONS[by]), MEAN, PEAK, KNOWN_DAYS, *([_BEFORE] if earlier else [])]
        found.tables.append(Table(title, columns, rows))
    (total,) = now.totals
    found.figures.append(
        ("Mean storage", rounded(total[MEAN.key]), f"{rounded(total[PEAK.key])} at its peak")
    )
    found.notes += [
        f"Storage covers {days(span)}. Its mean is over the days on which it is known, and its peak is the "
        "largest sum of a day. A TB is 10¹² bytes. Cost leaves out storage, fees and services.",
        *now.hints,
    ]
    return found
