"""Reports on storage as tables, charts, JSON or a file's content."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from accounting.common import charts
from accounting.common.files import as_format
from accounting.common.tables import Column, Table
from accounting.reporting.storage.filters import StorageFilterSet
from accounting.reporting.storage.standing import NEAR_PERCENT, OUTLOOKS, Standing
from accounting.storage.sizes import unit_for
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.reports.chart import series_chart
from accounting.usage.reports.columns import PERIOD, Measure
from accounting.usage.reports.query import Row, UsageReport


def rounded(size: int | None) -> str:
    """Spell a size for a reader, such as 4.20 TB."""
    if size is None:
        return "–"
    name, unit = unit_for(size)
    return f"{size / unit:,.{2 if unit > 1 else 0}f} {name}"


class Size(Column):
    def show(self, value: Any) -> str:
        return rounded(value)


class Growth(Column):
    def show(self, value: Any) -> str:
        return f"{'+' if value and value > 0 else ''}{rounded(value)}"


MEAN, PEAK, USED = Size("mean_bytes", "Mean", 0), Size("peak_bytes", "Peak", 0), Size("used_bytes", "Used", 0)
KNOWN_DAYS = Column("known_days", "Known days", 0, in_csv=False)
_FILESYSTEM, _OWNER = Column("filesystem", "File system"), Column("owner", "Owner")


def storage_table(report: UsageReport) -> Table:
    labels, names = StorageFilterSet.labels(), []
    for name in report.query.by:
        names.append(Column(name, labels[name]))
        if key := report.query.name_keys.get(name):
            names.append(Column(key, "Name"))
    return Table("Storage", [PERIOD, *names, MEAN, PEAK, KNOWN_DAYS], report.rows)


def totals_table(report: UsageReport) -> Table:
    return Table("Totals", [PERIOD, MEAN, PEAK, KNOWN_DAYS], report.totals)


def plain_rows(report: UsageReport) -> list[Row]:
    """Return the rows as JSON has them."""
    return [{key: value for key, value in row.items() if key != KNOWN_DAYS.key} for row in report.rows]


def render(report: UsageReport, *, format: str) -> str | bytes:
    days = f" from {report.span.first_date} to {report.span.last_date}" if report.span else ""
    tables, caption = (storage_table(report), totals_table(report)), f"Storage{days} ({report.time_zone})"
    return as_format(format, *tables, data=lambda: {"rows": plain_rows(report)}, caption=caption)


def storage_chart(report: UsageReport, look: charts.Look) -> charts.Chart | None:
    """Stack the rows' means, in the unit that suits the largest total."""
    name, unit = unit_for(max((row[PEAK.key] or 0 for row in report.totals), default=0))
    (by,) = (StorageFilterSet.labels()[each].lower() for each in report.query.by)
    heading = f"Mean {name} by {by}"
    measure = Measure(MEAN.key, heading, 2, unit, value=lambda cell: cell.sums[MEAN.key], additive=True)
    return series_chart(report, measure, look=look)


def growth_table(report: UsageReport) -> Table:
    """Compare each name's first period with its last. Those that hold most in the latest come first."""
    (by,), own = report.query.by, defaultdict(list)
    for row in report.rows:
        own[row[by]].append(row)
    rows = []
    for periods in own.values():
        first, last = (each[MEAN.key] for each in (periods[0], periods[-1]))
        span = " to ".join(dict.fromkeys(each[PERIOD.key] for each in (periods[0], periods[-1])))
        change = last - first if periods[1:] and None not in (first, last) else None
        peak = max(each[PEAK.key] for each in periods)
        rows.append(periods[-1] | {"span": span, "first": first, "change": change, PEAK.key: peak})
    rows.sort(key=lambda row: (row[PERIOD.key], row[MEAN.key] or 0), reverse=True)
    label = StorageFilterSet.labels()[by]
    columns = [Column(by, label), Column("span", "Periods"), PEAK, Size("first", "First mean", 0)]
    columns += [replace(MEAN, heading="Last mean"), Growth("change", "Change", 0)]
    return Table(f"Growth by {label.lower()}", columns, rows)


def quota_table(found: Standing) -> Table:
    """List who is near their quota. A column of names that has none is left out."""
    rows = [row | {"whose": _whose(row)} for row in found.near_quota]
    names = {"mountpoint": "Mount point", "part": "Part", "group": "Group"}
    further = [Column(key, text) for key, text in names.items() if any(row[key] != NO_NAME for row in rows)]
    figures = [USED, Size("quota_bytes", "Quota", 0), Column("percent", "Used %", 1)]
    columns = [Column("whose", "Whose"), _FILESYSTEM, *further, *figures]
    return Table(f"At {NEAR_PERCENT}% of their quota or more", columns, rows)


def _whose(row: Row) -> str:
    if row["user"] != NO_NAME:
        return f"user {row['user']}"
    return f"{row['rows'].removesuffix('s')} {row['owner']}"


def ungrouped_table(found: Standing) -> Table:
    return Table("Without a group", [_OWNER, _FILESYSTEM, USED], found.ungrouped)


def tiles(filesystems: Sequence[Row]) -> list[dict[str, object]]:
    """Describe each file system, as `storage_tiles.html` takes it."""
    found = []
    for row in filesystems:
        used, size, growth = row[USED.key], row.get("size_bytes"), row.get("growth_bytes_per_day")
        parts = [] if growth is None else [f"{Growth('', '').show(30 * growth)} in 30 days"]
        if size:
            parts.append(OUTLOOKS[row["outlook"]].format(row["full_date"]))
        share = f"of {rounded(size)} ({used / size:.0%})" if size and used is not None else ""
        found.append(
            row | {"used": used is not None and rounded(used), "share": share, "trend": "; ".join(parts)}
        )
    return found


def own_tiles(figures: Sequence[Row]) -> list[dict[str, object]]:
    """Describe each of a user's own figures."""
    return [
        row
        | {"used": rounded(row[USED.key]), "quota": rounded(row["quota_bytes"])}
        | {"is_near": (row["percent"] or 0) >= NEAR_PERCENT}
        | {
            "place": [
                row[key] for key in ("filesystem", "mountpoint", "part", "group") if row[key] != NO_NAME
            ]
        }
        for row in figures
    ]
