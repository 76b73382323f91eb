"""What each group held on one file system in one month, and the days for which that is unknown."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from accounting.billing.models.storage import Basis, StorageRateValue
from accounting.common.bulk import day_number
from accounting.common.periods import DAY, Period
from accounting.common.tables import some
from accounting.storage import holdings
from accounting.storage.holdings import HOLDS_DAYS, Holdings
from accounting.storage.models import FilesystemValue, Rows
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.holders import daily_by_group

# By a rate's basis, the column of the figure that it bills.
BILLED_COLUMN = {Basis.USE.value: "used", Basis.QUOTA.value: "quota"}


class Daily(NamedTuple):
    """One group's bytes on each day of a month."""

    used: list[int]
    quota: list[int]
    unlimited: list[int]  # what its rows with no quota used


class Coverage(NamedTuple):
    """How far the pictures of one file system cover one month."""

    alive: Period
    uncovered: list[date]
    ran_out: list[tuple[date, str]]  # the day on which a figure got too old, and its group


class MonthOfFigures:
    def __init__(
        self,
        pictures: Holdings,
        filesystem: FilesystemValue,
        month: Period,
        *,
        grouping: Grouping,
        groups: Collection[str] | None,
        columns: Sequence[str] = ("used", "quota"),
    ) -> None:
        self.filesystem, self.month, self.rows = filesystem, month, pictures.counted(filesystem)
        self._pictures, self._grouping, self._first = pictures, grouping, day_number(month.first_date)
        # The eve shows the figures that run out on the first day.
        self.held = pictures.held(filesystem, Period(month.first_date - DAY, month.end_date), columns=columns)
        self._owners = holdings.owners(filesystem, self.rows)
        self._daily = daily_by_group(
            self.held,
            self._owners,
            grouping=grouping,
            filesystem=filesystem.name,
            rows=self.rows,
            groups=groups,
        ).filter(pl.col("day") >= self._first)

    @cached_property
    def by_group(self) -> dict[str, Daily]:
        used, length = pl.col("used").cast(pl.Int128), self.month.length
        sums = self._daily.group_by("group", pl.col("day") - self._first).agg(
            used.sum(),
            pl.col("quota").cast(pl.Int128).sum(),
            unlimited=(used * pl.col("quota").is_null()).sum(),
        )
        found: dict[str, Daily] = defaultdict(lambda: Daily([0] * length, [0] * length, [0] * length))
        for group, day, *figures in sums.iter_rows():
            own = found[group]
            own.used[day], own.quota[day], own.unlimited[day] = figures
        return dict(sorted(found.items()))

    def billed_days(self, rate: StorageRateValue, days: Period) -> Sequence[int]:
        """Return, for each of these days, the day of the month whose figure a rate bills. The first is 0."""
        own = self.month.offsets(days)
        return [min(rate.on_day, self.month.length) - 1] * len(own) if rate.on_day else own

    def figures_on(self, day: int) -> list[dict[str, Any]]:
        """Return the figures of a day of the month, with their owners' names."""
        return (
            self._daily.filter(pl.col("day") == self._first + day)
            .join(self._owners, on="owner_id")
            .to_dicts()
        )

    def groups(self) -> set[str]:
        """Return the groups that have ever had a figure here."""
        names = self._owners["name"].unique()
        return {
            each for name in names for each in self._grouping.holders(self.filesystem.name, self.rows, name)
        }

    def uncovered(self, days: Period) -> list[date]:
        """Return the days between the first picture and the retirement that no figure which counts covers."""
        alive = days.within(self._pictures.life(self.filesystem))
        return [day for day in alive.dates() if day not in self.held.covered] if alive else []

    def of_other_rows(self, uncovered: Collection[date]) -> Iterator[str]:
        """Name the days that have pictures, but only of rows that don't count."""
        for rows in self._pictures.kinds(self.filesystem) if uncovered else ():
            if own := sorted(self._pictures.covered(self.filesystem, self.month, rows=rows) & set(uncovered)):
                yield (
                    f"On the file system {self.filesystem.name} the rows of {Rows(self.rows).label} count, "
                    f"but {spans(own)} has only those of {Rows(rows).label}. Say on its page whose count."
                )
                return

    def ran_out(self, days: Period) -> Iterator[str]:
        """Name the owners whose last figure gets too old on these days, while others have newer ones."""
        if names := sorted({name for _, name in self._too_old(days)}):
            yield (
                f"On the file system {self.filesystem.name}, what these owners hold becomes unknown, as "
                f"their last figure passes {HOLDS_DAYS} days: {some(names)}. Load a newer one, even of 0."
            )

    def coverage(self, alive: Period) -> Coverage:
        holder, name = self._grouping.holder, self.filesystem.name
        ran_out = {(day, holder(name, self.rows, owner, day)) for day, owner in self._too_old(alive)}
        return Coverage(alive, self.uncovered(alive), sorted(ran_out))

    def _too_old(self, days: Period) -> list[tuple[date, str]]:
        covered = {
            day_number(day): day for day in self.held.covered if days.first_date <= day < days.end_date
        }
        ended = self.held.stretches.filter("ran_out", pl.col("used") > 0, pl.col("end").is_in(list(covered)))
        named = ended.join(self._owners, on="owner_id").select("end", "name")
        return [(covered[end], name) for end, name in named.iter_rows()]


def spans(days: Sequence[date]) -> str:
    """Name some sorted days, with those in a row as one span."""
    runs = [
        [day for _, day in own] for _, own in groupby(enumerate(days), lambda each: each[1] - each[0] * DAY)
    ]
    return some([" to ".join(dict.fromkeys(map(str, (own[0], own[-1])))) for own in runs])
