"""The group that each figure of storage belongs to."""

from collections.abc import Collection

import polars as pl

from accounting.storage.holdings import Held, during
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
    daily, names, parts = held.daily(), owners["name"].unique(), []
    for days in held.days.cut_at(grouping.change_dates()):
        found = pl.Series(
            [grouping.holder(filesystem, rows, name, days.first_date) for name in names], dtype=pl.String
        )
        own = owners.select("owner_id", group=pl.col("name").replace_strict(names, found))
        if groups is not None:
            own = own.filter(pl.col("group").is_in(list(groups)))
        parts.append((daily if days == held.days else daily.filter(during(days))).join(own, on="owner_id"))
    return pl.concat(parts)
