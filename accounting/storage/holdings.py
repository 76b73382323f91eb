"""What each owner held on each day: the one rule by which pictures hold, replace each other and add up."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import polars as pl
from django.db.models import Min, Sum

from accounting.common.bulk import day_number
from accounting.common.periods import DAY, Period
from accounting.storage import figures
from accounting.storage.models import Filesystem, FilesystemValue, Picture, Rows, StorageOwner

# A figure holds for at most so many days, with its own.
HOLDS_DAYS = 35
_PICTURES_PER_QUERY = 200
AnyFilesystem = Filesystem | FilesystemValue


class _Head(NamedTuple):
    """A picture without its figures."""

    pk: int
    mountpoint: str
    date: date
    is_whole: bool
    is_damaged: bool


@dataclass(frozen=True)
class Held:
    """One kind of rows of one file system, over some days."""

    days: Period
    # A row for each figure that holds on some of the days: `owner_id`, the columns that were asked for,
    # `picture_id`, and the day numbers `first` and `end`. `ran_out` says that only its age ends it.
    stretches: pl.DataFrame
    # The days on which some picture holds. On the others, what was held is unknown.
    covered: frozenset[date]

    def daily(self) -> pl.DataFrame:
        """Return a row for each figure and day, with the number of that `day`."""
        rows = self.stretches.drop("ran_out")
        if (rows["end"] - rows["first"] == 1).all():
            return rows.rename({"first": "day"}).drop("end")
        return rows.with_columns(day=pl.int_ranges("first", "end")).drop("first", "end").explode("day")

    def byte_days(self, days: Period) -> int:
        """Add up what was held on some of the days, from the figures as they are stored."""
        first = pl.col("first").clip(lower_bound=day_number(days.first_date))
        length = (pl.col("end").clip(upper_bound=day_number(days.end_date)) - first).clip(lower_bound=0)
        return int(self.stretches.select((pl.col("used").cast(pl.Int128) * length).sum()).item())


def during(days: Period) -> pl.Expr:
    """Select the rows of `Held.daily` that are for these days."""
    return pl.col("day").is_between(day_number(days.first_date), day_number(days.end_date), closed="left")


class Holdings:
    """The pictures that stand today, or that stood after a turn."""

    def __init__(self, turn: int | None = None) -> None:
        self._pictures = Picture.standing(turn).order_by()

    @cached_property
    def _first_dates(self) -> dict[int, dict[str, date]]:
        found: dict[int, dict[str, date]] = defaultdict(dict)
        for pk, rows, day in self._pictures.values_list("filesystem", "rows").annotate(Min("date")):
            found[pk][rows] = day
        return found

    def kinds(self, filesystem: AnyFilesystem) -> list[str]:
        """Return the kinds of rows that a file system has, in the order of `Rows`."""
        return [each for each in Rows.values if each in self._first_dates[filesystem.pk]]

    def counted(self, filesystem: AnyFilesystem) -> str:
        """Return the kind of rows that counts on a file system."""
        return filesystem.counts or next(iter(self.kinds(filesystem)), Rows.GROUPS)

    def life(self, filesystem: AnyFilesystem) -> Period:
        """Return the days from a file system's first picture to its retirement. There may be none."""
        first = min(self._first_dates[filesystem.pk].values(), default=date.max)
        return Period(first, max(first, filesystem.retired_on or date.max))

    def marks(self) -> dict[date, int]:
        """Return, for each day with pictures, a number that changes with them."""
        return dict(self._pictures.values_list("date").annotate(Sum("mark")))

    def held(
        self, filesystem: AnyFilesystem, days: Period, *, rows: str = "", columns: Sequence[str] = ("used",)
    ) -> Held:
        """Return the figures of a kind of rows, by default of that which counts."""
        rows, end = rows or self.counted(filesystem), min(days.end_date, self.life(filesystem).end_date)
        heads = self._heads(filesystem, rows, Period(days.first_date, end))
        stretches = [
            frame
            for _, own in groupby(heads, key=lambda head: head.mountpoint)
            for frame in _stretches(list(own), days.first_date, ("owner_id", *columns))
        ]
        kinds = dict.fromkeys(("owner_id", *columns, "picture_id", "first", "end"), pl.Int64)
        found = pl.concat(stretches) if stretches else pl.DataFrame(schema=kinds | {"ran_out": pl.Boolean})
        first, last = day_number(days.first_date), day_number(end)
        found = found.with_columns(
            pl.col("first").clip(lower_bound=first),
            pl.col("end").clip(upper_bound=last),
            pl.col("ran_out") & (pl.col("end") < last),
        )
        return Held(
            days, found.filter(pl.col("first") < pl.col("end")), _covered(heads, days.first_date, end)
        )

    def covered(self, filesystem: AnyFilesystem, days: Period, *, rows: str) -> frozenset[date]:
        """Return the days on which some picture of a kind of rows holds, and read no figures."""
        end = min(days.end_date, self.life(filesystem).end_date)
        return _covered(self._heads(filesystem, rows, Period(days.first_date, end)), days.first_date, end)

    def _heads(self, filesystem: AnyFilesystem, rows: str, days: Period) -> list[_Head]:
        """Return the pictures that can hold on these days, by mount point, and then the earliest first."""
        if days.end_date <= max(days.first_date, self._first_dates[filesystem.pk].get(rows, date.max)):
            return []
        since = max(days.first_date, date.min + HOLDS_DAYS * DAY) - HOLDS_DAYS * DAY
        own = self._pictures.filter(
            filesystem=filesystem.pk, rows=rows, date__gt=since, date__lt=days.end_date
        )
        ordered = own.order_by("mountpoint", "date", "observed_at", "pk")
        return list(map(_Head._make, ordered.values_list(*_Head._fields)))


def owners(filesystem: AnyFilesystem, rows: str) -> pl.DataFrame:
    """Return the names of each `owner_id` of one kind of rows."""
    names = ("mountpoint", "name", "user", "part")
    found = StorageOwner.objects.filter(filesystem=filesystem.pk, rows=rows).values_list("pk", *names)
    schema = {"owner_id": pl.Int64(), **dict.fromkeys(names, pl.String())}
    return pl.DataFrame(list(found), schema=schema, orient="row")


def _covered(heads: Iterable[_Head], first: date, end: date) -> frozenset[date]:
    days, until = set[date](), first
    for day in sorted({head.date for head in heads}):
        start, until = max(day, until), max(until, min(day + HOLDS_DAYS * DAY, end))
        days.update(Period(start, until).dates())
    return frozenset(days)


def _stretches(heads: list[_Head], since: date, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Yield the figures of one mount point's pictures, each with the days for which it holds."""
    by_day = [list(own) for _, own in groupby(heads, key=lambda head: head.date)]
    fresh = [own[0].date for own in by_day if _starts_afresh(own)]
    earliest = max((day for day in fresh if day <= since), default=date.min)
    heads = [head for head in heads if head.date >= earliest]
    frames = dict(_figures(heads, columns))
    for number, own in groupby(heads, key=lambda head: bisect_right(fresh, head.date)):
        # Whoever the next whole picture lacks holds nothing from its day on.
        until = day_number(fresh[number] if number < len(fresh) else date.max)
        parts = [_placed(frames[head.pk], head, until) for head in own]
        if len(parts) == 1:
            yield parts[0]
            continue
        following = pl.col("first").shift(-1).over("owner_id")
        yield pl.concat(parts).with_columns(
            end=pl.min_horizontal("end", following),
            ran_out=pl.col("ran_out") & (following > pl.col("end")).fill_null(True),
        )


def _placed(frame: pl.DataFrame, head: _Head, until: int) -> pl.DataFrame:
    first = day_number(head.date)
    fixed = {"picture_id": head.pk, "first": first, "end": min(first + HOLDS_DAYS, until)}
    return frame.with_columns(
        *(pl.lit(value, pl.Int64).alias(name) for name, value in fixed.items()),
        ran_out=pl.lit(first + HOLDS_DAYS < until),
    )


def _starts_afresh(day: list[_Head]) -> bool:
    """Tell whether one day's pictures list everyone. A damaged one doesn't, until another has its owners."""
    if not any(head.is_whole and not head.is_damaged for head in day):
        return False
    if not any(head.is_whole and head.is_damaged for head in day):
        return True
    listed = {pk: set(frame["owner_id"]) for pk, frame in _figures(day, ["owner_id"])}
    sound = [listed[head.pk] for head in day if head.is_whole and not head.is_damaged]
    damaged = (listed[head.pk] for head in day if head.is_whole and head.is_damaged)
    return all(any(own <= other for other in sound) for own in damaged)


def _figures(heads: Sequence[_Head], columns: Sequence[str]) -> Iterator[tuple[int, pl.DataFrame]]:
    for start in range(0, len(heads), _PICTURES_PER_QUERY):
        own = Picture.objects.filter(pk__in=[head.pk for head in heads[start : start + _PICTURES_PER_QUERY]])
        yield from ((pk, figures.unpack(text, columns)) for pk, text in own.values_list("pk", "packed"))
