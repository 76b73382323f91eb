"""The one storage report: the mean and the peak of what was held, by any names and period."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby
from operator import itemgetter
from typing import Any

import polars as pl
from django.conf import settings

from accounting.access.visibility import Visibility
from accounting.common.bulk import day_number
from accounting.common.periods import DAY, Interval, Period
from accounting.common.tables import TooManyRows, some
from accounting.reporting.storage.loaded import LoadedFilesystem, LoadedStorage
from accounting.usage.groups.organization import LEVELS, FullNames
from accounting.usage.reports.query import Row, UsageQuery, UsageReport, periods_of

MAX_ROWS = 100_000
NOT_LOADED = "No storage is loaded yet. Begin with `hpcreport loadstorage FILE`."


class UnknownFilesystem(ValueError):
    pass


def check_filesystems(storage: LoadedStorage, query: UsageQuery, visibility: Visibility) -> None:
    """Refuse a file system that is not among those that the user may know of."""
    known = [each.name for each in storage.known_to(visibility.groups)]
    for name in sorted(set(query.filters.get("filesystem", ())) - set(known)):
        raise UnknownFilesystem(f"No file system {name!r} has pictures. Known: {some(known, 20) or 'none'}.")


def chosen_filesystems(storage: LoadedStorage, query: UsageQuery) -> list[LoadedFilesystem]:
    names, filesystems = query.filters.get("filesystem"), storage.known_to(query.filters.get("group"))
    return [each for each in filesystems if names is None or each.name in names]


def is_of_groups(query: UsageQuery) -> bool:
    """Tell whether the query keeps only some groups. Detail has no group, and so can't answer it."""
    return not {"group", *LEVELS}.isdisjoint(query.filters)


def rows_added(loaded: LoadedFilesystem, query: UsageQuery) -> str:
    """Return the one kind of a file system's rows that answers the query."""
    return ("user" in query.dimensions and not is_of_groups(query) and loaded.users) or loaded.counted


def storage_report(*, storage: LoadedStorage, query: UsageQuery, today: date) -> UsageReport:
    """Report `mean_bytes`, `peak_bytes` and `known_days`. Totals are None for a period that is unknown.

    A row's known days are those on which every file system that it adds is covered, or retired.
    """
    filesystems = chosen_filesystems(storage, query)
    rows: list[Row] = []
    totals: list[Row] = []
    hints = list(query.notes)
    if span := _span(query, filesystems):

        def work_out() -> tuple[list[Row], list[Row], list[str]]:
            calculation = _Calculation(storage, query, filesystems, span, today)
            return *calculation.run(), list(calculation.hints())

        asked = "report", span, query.interval, today
        rows, totals, reasons = storage.remembered_for(asked, query, work_out)
        _check_size(len(rows), query)
        hints += reasons
    names = FullNames()
    for dimension, key in query.name_keys.items():
        for row in rows:
            row[key] = names.of(dimension, row[dimension])
    if not rows:
        hints.append("No storage matches this report." if storage.is_loaded else NOT_LOADED)
    return UsageReport(
        query=query, time_zone=settings.TIME_ZONE, span=span, rows=rows, totals=totals, hints=hints
    )


def _check_size(rows: int, query: UsageQuery) -> None:
    if query.is_bounded and rows > MAX_ROWS:
        raise TooManyRows(
            f"A report here has at most {MAX_ROWS:,} rows. Ask for a shorter period or a longer "
            "interval. The command `hpcreport storagereport` has no limit."
        )


def _span(query: UsageQuery, filesystems: Sequence[LoadedFilesystem]) -> Period | None:
    """Return the days asked for, by default the whole months that have pictures."""
    first = query.first_date or min(
        (each.life.first_date.replace(day=1) for each in filesystems), default=None
    )
    ends = (Interval.MONTH.around(each.last_date).end_date for each in filesystems)
    end = query.end_date or max(ends, default=None)
    return Period(first, end) if first and end and first < end else None


@dataclass(slots=True)
class _Cell:
    """One row's sums so far."""

    filesystems: set[str] = field(default_factory=set)
    peak: int = 0
    # By the number of a coverage, the sum over the days that have it.
    byte_days: dict[int, int] = field(default_factory=dict)


# By the index of a period, and names.
_Cells = dict[tuple[Any, ...], _Cell]


class _Calculation:
    """Adds up a month at a time, so that its memory grows with the rows and not with the days.

    A coverage is the set of the file systems that are known on a day. Few days differ in it.
    """

    def __init__(
        self,
        storage: LoadedStorage,
        query: UsageQuery,
        filesystems: Sequence[LoadedFilesystem],
        span: Period,
        today: date,
    ) -> None:
        self._storage, self._query, self._filesystems = storage, query, filesystems
        self._periods = [each for each in periods_of(span, query.interval) if each.first_date <= today]
        self._days = Period(span.first_date, max(span.first_date, min(span.end_date, today + DAY)))
        self._covered = {
            each.name: storage.holdings.covered(each.filesystem, self._days, rows=rows_added(each, query))
            for each in filesystems
        }
        self._coverages: dict[frozenset[str], int] = {}
        # By period, how many of its days have each coverage.
        self._counts: list[Counter[int]] = [Counter() for _ in self._periods]
        days = []
        since = min((each.life.first_date for each in filesystems), default=date.max)
        for index, period in enumerate(self._periods):
            begun = Period(max(period.first_date, since), min(period.end_date, self._days.end_date))
            for day in begun.dates():
                known = frozenset(each.name for each in filesystems if self._is_known(each, day))
                number = self._coverages.setdefault(known, len(self._coverages))
                self._counts[index][number] += 1
                days.append((day_number(day), index, number))
        schema = dict.fromkeys(("day", "period", "coverage"), pl.Int64)
        self._calendar = pl.DataFrame(days, schema=schema, orient="row")
        self._added: set[str] = set()
        self._known_days: dict[tuple[int, frozenset[str]], tuple[list[int], int]] = {}

    def run(self) -> tuple[list[Row], list[Row]]:
        by = self._query.by
        cells: _Cells = defaultdict(_Cell)
        totals: _Cells = defaultdict(_Cell)
        for frame in self._months():
            self._add(frame, cells, totals)
            _check_size(len(cells), self._query)
        self._added = {name for cell in totals.values() for name in cell.filesystems}
        labels = [self._query.interval.label(each.first_date) for each in self._periods]
        rows = [
            {
                "period": labels[key[0]],
                **dict(zip(by, key[1:], strict=True)),
                **self._figures(key[0], cells[key]),
            }
            for key in sorted(cells)
        ]
        return rows, [
            {"period": label, **self._figures(index, totals[index,])} for index, label in enumerate(labels)
        ]

    def hints(self) -> Iterator[str]:
        # A unit's report must not name the file systems of other units.
        is_of_units = not LEVELS.keys().isdisjoint(self._query.filters)
        for loaded in (each for each in self._filesystems if each.name in self._added or not is_of_units):
            name, life, days = loaded.name, loaded.life, self._days
            if days.first_date < life.first_date < days.end_date:
                yield f"What {name} held before its first picture, of {life.first_date}, is unknown."
            alive = Period(max(days.first_date, life.first_date), min(days.end_date, life.end_date))
            if gap := [day for day in alive.dates() if day not in self._covered[name]]:
                when = f"{len(gap):,} days between {gap[0]} and {gap[-1]}" if gap[1:] else gap[0]
                yield f"No picture of {name} covers {when}. What it held then is unknown, and is left out."
            if rows_added(loaded, self._query) != loaded.counted:
                yield f"The users’ figures on {name} are detail: they have no group, and are not billed."

    def _is_known(self, loaded: LoadedFilesystem, day: date) -> bool:
        return day in self._covered[loaded.name] or day >= loaded.life.end_date

    def _months(self) -> Iterator[pl.DataFrame]:
        """Yield each month's sums of all file systems."""
        query = self._query
        own = [
            self._storage.sums(
                each, rows_added(each, query), self._days, dimensions=query.by, filters=query.filters
            )
            for each in self._filesystems
        ]
        for _, frames in groupby(heapq.merge(*own, key=itemgetter(0)), key=itemgetter(0)):
            yield pl.concat(frame for _, frame in frames)

    def _add(self, frame: pl.DataFrame, cells: _Cells, totals: _Cells) -> None:
        by, used = self._query.by, pl.col("used")
        dated = frame.lazy().join(self._calendar.lazy(), on="day")

        def sums(*names: str) -> pl.LazyFrame:
            daily = dated.group_by("day", *names).agg(pl.col("period", "coverage").first(), used.sum())
            return daily.group_by("period", *names, "coverage").agg(total=used.sum(), peak=used.max())

        places = dated.select("period", *by, place="filesystem").unique()
        *found, placed = pl.collect_all([sums(*by), sums(), places])
        for own, rows in zip((cells, totals), found, strict=True):
            for *key, coverage, total, peak in rows.iter_rows():
                cell = own[tuple(key)]
                cell.peak = max(cell.peak, peak)
                cell.byte_days[coverage] = cell.byte_days.get(coverage, 0) + total
        for *key, filesystem in placed.iter_rows():
            cells[tuple(key)].filesystems.add(filesystem)
            totals[key[0],].filesystems.add(filesystem)

    def _figures(self, index: int, cell: _Cell) -> Row:
        # That nothing was held is known only where every file system is.
        if (key := (index, frozenset(cell.filesystems or self._covered))) not in self._known_days:
            numbers = [number for known, number in self._coverages.items() if key[1] <= known]
            self._known_days[key] = numbers, sum(self._counts[index][number] for number in numbers)
        numbers, days = self._known_days[key]
        total = sum(cell.byte_days.get(number, 0) for number in numbers)
        return {
            "mean_bytes": (2 * total + days) // (2 * days) if days else None,
            "peak_bytes": cell.peak if days or cell.filesystems else None,
            "known_days": days,
        }
