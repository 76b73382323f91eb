"""The group that each figure of storage belongs to."""

from collections.abc import Collection
from itertools import pairwise

import polars as pl

from accounting.common.bulk import day_number
from accounting.storage.holdings import Held
from accounting.usage.groups.grouping import Grouping


def daily_by_group(
    held: Held,
    owners: pl.DataFrame,
    *,
    grouping: Grouping,
    filesystem: str,
    rows: str,
    groups: Collection[str] | None = None,
) -> pl.DataFrame:
    """Return `held.daily()` with each row's `group`, for these groups or for all."""
    daily, days, names = held.daily(), held.days, owners["name"].unique()
    changes = sorted(day for day in grouping.change_dates() if days.first_date < day < days.end_date)
    parts = []
    for first, end in pairwise([days.first_date, *changes, days.end_date]):
        found = pl.Series([grouping.holder(filesystem, rows, name, first) for name in names], dtype=pl.String)
        own = owners.select("owner_id", group=pl.col("name").replace_strict(names, found))
        if groups is not None:
            own = own.filter(pl.col("group").is_in(list(groups)))
        during = pl.col("day").is_between(day_number(first), day_number(end), closed="left")
        parts.append((daily.filter(during) if changes else daily).join(own, on="owner_id"))
    return pl.concat(parts)
