"""The loaded pictures as figures with names, and results that are remembered until those change."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from typing import TypeVar

import polars as pl
from django.db.models import Max, Sum

from accounting.common import memo
from accounting.common.periods import DAY, Interval, Period
from accounting.storage import holdings
from accounting.storage.models import Filesystem, Picture, Rows
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.holders import daily_by_group
from accounting.usage.groups.organization import LEVELS, Organization
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.models import GroupAlias
from accounting.usage.reports.query import UsageQuery

T = TypeVar("T")
Filters = Mapping[str, Collection[str]]
# By dimension, the field of an owner that it is.
OWNER_FIELDS = {"mountpoint": "mountpoint", "owner": "name", "user": "user", "part": "part"}
_ALIAS_FIELDS = ("name", "group", "cluster_id", "filesystem", "first_date", "last_date")


@dataclass(frozen=True)
class LoadedFilesystem:
    """What is known of a file system that has pictures."""

    filesystem: Filesystem
    life: Period
    kinds: list[str]
    counted: str
    # The kind of rows that names users, if it has one.
    users: str | None
    last_date: date
    # Those that the counted rows are booked to, on any day.
    groups: frozenset[str]

    @property
    def name(self) -> str:
        return self.filesystem.name


class LoadedStorage:
    """The pictures that stand. Each part is read when it is first needed."""

    def __init__(self) -> None:
        self.holdings = holdings.Holdings()
        self._mark = _mark()
        self._owners = cache(holdings.owners)

    @property
    def is_loaded(self) -> bool:
        return self._mark is not None

    def remembered(self, name: object, work_out: Callable[[], T]) -> T:
        """Return a result that depends on the pictures, the file systems, the aliases and its name alone."""
        inputs = "storage", name, self._mark, self._rules
        return memo.remember_one(inputs, work_out, keep_if=self._is_unchanged)

    def remembered_for(self, name: object, query: UsageQuery, work_out: Callable[[], T]) -> T:
        """Return a result that depends on a query's dimensions and filters as well."""
        # The organization is no part of the key.
        if not self.is_loaded or not LEVELS.keys().isdisjoint(query.dimensions):
            return work_out()
        return self.remembered((name, query.by, query.sorted_filters), work_out)

    @cached_property
    def filesystems(self) -> list[LoadedFilesystem]:
        return self.remembered("filesystems", lambda: list(self._filesystems())) if self.is_loaded else []

    def groups(self) -> set[str]:
        return {group for loaded in self.filesystems for group in loaded.groups} - {NO_NAME}

    def known_to(self, groups: Collection[str] | None) -> list[LoadedFilesystem]:
        """Return the file systems on which these groups have had figures, or all of them."""
        return [each for each in self.filesystems if groups is None or not each.groups.isdisjoint(groups)]

    def figures(
        self,
        loaded: LoadedFilesystem,
        rows: str,
        days: Period,
        *,
        names: Sequence[str],
        columns: Sequence[str] = (),
    ) -> pl.DataFrame:
        """Return each figure on each `day`, with `used`, its `group`, and the names and columns asked for.

        Rows that don't count are detail, and have no group.
        """
        held = self.holdings.held(loaded.filesystem, days, rows=rows, columns=("used", *columns))
        owners = self._owners(loaded.filesystem, rows)
        if rows == loaded.counted:
            found = daily_by_group(held, owners, grouping=self._grouping, filesystem=loaded.name, rows=rows)
        else:
            found = held.daily().with_columns(group=pl.lit(NO_NAME))
        if not names:
            return found
        named = (pl.col(OWNER_FIELDS[name]).replace("", NO_NAME).alias(name) for name in names)
        return found.join(owners.select("owner_id", *named), on="owner_id")

    def sums(
        self,
        loaded: LoadedFilesystem,
        rows: str,
        days: Period,
        *,
        dimensions: Collection[str],
        filters: Filters,
    ) -> Iterator[tuple[date, pl.DataFrame]]:
        """Yield each month, and what is `used` on each `day` by the names that the filters keep."""
        wanted = {*dimensions, *filters}
        names = [name for name in OWNER_FIELDS if name in wanted]
        life = loaded.life
        end = min(days.end_date, life.end_date, loaded.last_date + holdings.HOLDS_DAYS * DAY)
        parts = Period(max(days.first_date, life.first_date), end).split(Interval.MONTH)
        months = [Interval.MONTH.around(part.first_date) for part in parts]

        def of_month(month: Period) -> pl.DataFrame:
            found = self.figures(loaded, rows, month, names=names)
            return found.group_by(*names, "group", "day").agg(pl.col("used").cast(pl.Int128).sum())

        # Sums by user or owner are no smaller than the pictures, so keeping them would save nothing.
        frames = map(of_month, months)
        if set(names) <= {"mountpoint"}:
            inputs = {each: ("storage", loaded.name, rows, names, *self._inputs(each)) for each in months}
            kept = memo.remember(
                inputs, lambda new: {each: of_month(each) for each in new}, keep_if=self._is_unchanged
            )
            frames = map(kept.__getitem__, months)
        for month, frame in zip(months, frames, strict=True):
            part = Period(max(month.first_date, days.first_date), min(month.end_date, days.end_date))
            found = frame if part == month else frame.filter(holdings.during(part))
            yield month.first_date, self.narrowed(found, loaded, part, dimensions=wanted, filters=filters)

    def narrowed(
        self,
        frame: pl.DataFrame,
        loaded: LoadedFilesystem,
        days: Period,
        *,
        dimensions: Collection[str],
        filters: Filters,
    ) -> pl.DataFrame:
        """Add the file system and any units of the organization to rows of these days, and filter them."""
        frame = frame.with_columns(filesystem=pl.lit(loaded.name))
        if not LEVELS.keys().isdisjoint(dimensions):
            frame = self._with_units(frame, days)
        return frame.filter(True, *(pl.col(name).is_in(list(kept)) for name, kept in filters.items()))

    def _with_units(self, frame: pl.DataFrame, days: Period) -> pl.DataFrame:
        organization, groups, parts = self._organization, frame["group"].unique(), []
        for own in days.cut_at(organization.change_dates()):
            places = [{"group": group, **organization.names(group, own.first_date)} for group in groups]
            units = pl.DataFrame(places, schema=dict.fromkeys(("group", *LEVELS), pl.String))
            parts.append(frame.filter(holdings.during(own)).join(units, on="group"))
        return pl.concat(parts)

    def _filesystems(self) -> Iterator[LoadedFilesystem]:
        last_dates: dict[int, dict[str, date]] = defaultdict(dict)
        for pk, rows, day in Picture.standing().values_list("filesystem", "rows").annotate(Max("date")):
            last_dates[pk][rows] = day
        for each in Filesystem.objects.filter(pk__in=last_dates):
            kinds, counted = self.holdings.kinds(each), self.holdings.counted(each)
            owners = self._owners(each, counted)
            users = counted if (owners["user"] != "").any() else Rows.USERS if Rows.USERS in kinds else None
            holders = (self._grouping.holders(each.name, counted, name) for name in owners["name"].unique())
            groups = frozenset(group for own in holders for group in own)
            last_date = max(last_dates[each.pk].values())
            yield LoadedFilesystem(each, self.holdings.life(each), kinds, counted, users, last_date, groups)

    def _inputs(self, month: Period) -> tuple[object, ...]:
        since = month.first_date - holdings.HOLDS_DAYS * DAY
        marks = sorted((day, mark) for day, mark in self._marks.items() if since <= day < month.end_date)
        # The kind of rows that counts can change with a picture of any day.
        return month, marks, [each.counted for each in self.filesystems], self._rules

    def _is_unchanged(self) -> bool:
        return (_mark(), _rules()) == (self._mark, self._rules)

    @cached_property
    def _marks(self) -> dict[date, int]:
        return self.holdings.marks()

    @cached_property
    def _rules(self) -> str:
        return _rules()

    @cached_property
    def _grouping(self) -> Grouping:
        return Grouping.load()

    @cached_property
    def _organization(self) -> Organization:
        return Organization()


def _mark() -> int | None:
    return Picture.standing().aggregate(mark=Sum("mark"))["mark"]


def _rules() -> str:
    aliases = GroupAlias.objects.filter(cluster=None).order_by("pk").values_list(*_ALIAS_FIELDS)
    return memo.digest(list(Filesystem.objects.values_list()), list(aliases))
