"""Finds the pictures that are probably a mistake: those that drop most owners, or count bytes twice.

The pictures are judged once they are stored, so `Holdings` alone says what they mean.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from accounting.common.bulk import day_number
from accounting.common.periods import DAY, Period
from accounting.storage.holdings import HOLDS_DAYS, Holdings
from accounting.storage.models import Filesystem, FilesystemValue, Picture, Rows
from accounting.storage.storing import Storing


class Doubt(NamedTuple):
    day: date
    imports: set[int]
    text: str
    advice: str


def doubts(pictures: Sequence[Picture], storing: Storing) -> list[Doubt]:
    """Return what speaks against the pictures of one turn, the earliest day first."""
    kinds, found = defaultdict(list), list[Doubt]()
    for picture in pictures:
        kinds[picture.filesystem, picture.rows].append(picture)
    for (filesystem, rows), own in kinds.items():
        judge = Judge(filesystem, rows, storing.owners(filesystem, rows))
        found += [*judge.drops(own), *judge.doubles(own)]
    return sorted(found, key=lambda doubt: doubt.day)


class Judge:
    """The judge of one kind of rows of one file system."""

    def __init__(self, filesystem: Filesystem, rows: str, owners: pl.DataFrame) -> None:
        # Retiring it would drop everyone.
        self._filesystem = FilesystemValue(filesystem.pk, filesystem.name, rows, retired_on=None)
        self._rows, self._owners, self._holdings = rows, owners, Holdings()
        self._pictures = Picture.standing().filter(filesystem=filesystem, rows=rows)

    def drops(self, new: Sequence[Picture]) -> Iterator[Doubt]:
        days = defaultdict(set)
        for picture in (each for each in new if each.is_whole and not each.is_damaged):
            days[picture.mountpoint, picture.date].add(picture.imported_by_id)
        earlier = self._pictures.filter(is_whole=True, turn__lt=new[0].turn)
        for (mountpoint, day), imports in days.items():
            damage = set(earlier.filter(mountpoint=mountpoint, date=day).values_list("is_damaged", flat=True))
            # A day that has its whole picture already loses nobody by a further file.
            if damage != {False} and (text := self.dropped(mountpoint, day)):
                advice = "Load all files of that day together, or give --partial if it lists only some."
                yield Doubt(day, imports, text, advice)

    def dropped(self, mountpoint: str, day: date) -> str:
        """Return a sentence if the day's pictures lack most of those who held something the day before."""
        held = self._holdings.held(self._filesystem, Period(day - DAY, day + DAY)).stretches
        names = self._owners.filter(mountpoint=mountpoint).select("owner_id", "name")
        before, after = (
            held.filter(condition).join(names, on="owner_id").select("name").unique()
            for condition in (
                (pl.col("first") < day_number(day)) & (pl.col("used") > 0) & ~pl.col("ran_out"),
                pl.col("end") > day_number(day),
            )
        )
        if 2 * (gone := len(before.join(after, on="name", how="anti"))) <= len(before):
            return ""
        return (
            f"The picture of {self._filesystem.name}{mountpoint and f' ({mountpoint})'} on {day} lacks "
            f"{gone:,} of the {len(before):,} {Rows(self._rows).label} that held something the day before, "
            "which means that they hold nothing."
        )

    def doubles(self, new: Sequence[Picture]) -> Iterator[Doubt]:
        """Yield the first day on which two imports, one of them new, describe the same bytes in two ways."""
        pairs, mountpoints = self._overlapping(), set(self._owners["mountpoint"].unique())
        has_both = "" in mountpoints and len(mountpoints) > 1
        if not (len(pairs) or has_both):
            return
        days = Period(min(each.date for each in new), max(each.date for each in new) + HOLDS_DAYS * DAY)
        near = self._pictures.filter(date__range=(days.first_date - HOLDS_DAYS * DAY, days.end_date))
        imports = dict(near.values_list("pk", "imported_by"))
        daily = self._holdings.held(self._filesystem, days).daily().filter(pl.col("used") > 0)
        daily = daily.select("owner_id", "day", "picture_id")
        clashes = [
            pairs.join(daily, on="owner_id").join(
                daily, left_on=["other", "day"], right_on=["owner_id", "day"]
            )
        ]
        if has_both:
            is_bare = pl.col("owner_id").is_in(self._owners.filter(mountpoint="")["owner_id"].implode())
            bare, mounted = (daily.filter(each).drop("owner_id").unique() for each in (is_bare, ~is_bare))
            clashes.append(bare.join(mounted, on="day"))
        both = pl.col("picture_id", "picture_id_right")
        for clash in clashes:
            clash = clash.filter(pl.any_horizontal(both.is_in([each.pk for each in new])))
            sides = both.replace_strict(imports, return_dtype=pl.Int64)
            clash = clash.with_columns(sides, later=pl.max_horizontal(both)).sort("day")
            for row in clash.filter(pl.col("picture_id") != pl.col("picture_id_right")).head(1).to_dicts():
                day, own = (
                    days.first_date + (row["day"] - day_number(days.first_date)) * DAY,
                    imports[row["later"]],
                )
                (other,) = {row["picture_id"], row["picture_id_right"]} - {own}
                how = "with a mount point and without one"
                if "name" in row:
                    how = f"for {self._rows[:-1]} {row['name']}, divided by user or part and not so divided"
                text = (
                    f"The same bytes of {self._filesystem.name} count twice on {day}: with import {other}, "
                    f"it has figures {how}."
                )
                yield Doubt(day, {own}, text, "Load reports of one kind only, or withdraw that import.")

    def _overlapping(self) -> pl.DataFrame:
        """Return the pairs of owners, `owner_id` and `other`, whose figures can be of the same bytes."""
        found = []
        for blank, further in (("user", "part"), ("part", "user")):
            is_blank = pl.col(blank) == ""
            wide, narrow = self._owners.filter(is_blank), self._owners.filter(~is_blank)
            pairs = wide.join(narrow, on=["mountpoint", "name"])
            own, others = pl.col(further), pl.col(f"{further}_right")
            pairs = pairs.filter((own == others) | (own == "") | (others == ""))
            found.append(pairs.select("owner_id", "name", other="owner_id_right"))
        return pl.concat(found)
