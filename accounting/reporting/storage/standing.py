"""How the file systems stand today: what they hold, when they will be full, and who needs attention."""

from dataclasses import dataclass, field, replace
from datetime import date
from math import ceil
from statistics import linear_regression

import polars as pl

from accounting.common.bulk import day_number
from accounting.common.periods import DAY, Period
from accounting.reporting.storage.loaded import OWNER_FIELDS, LoadedFilesystem, LoadedStorage
from accounting.reporting.storage.query import chosen_filesystems, is_of_groups, rows_added
from accounting.storage.models import Picture
from accounting.usage.groups.organization import LEVELS
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.reports.query import Row, UsageQuery

NEAR_PERCENT = 90
TREND_DAYS, LEAST_DAYS, LEAST_PICTURES, HORIZON_YEARS = 90, 14, 3, 10
METHOD = (
    "Growth is the slope of a least-squares line through the totals on the days with pictures in the "
    f"last {TREND_DAYS} days. It needs {LEAST_PICTURES} pictures that span {LEAST_DAYS} days. A file system "
    "is full when that growth, from its last picture on, reaches its size."
)
# By `outlook`, what it says to people.
OUTLOOKS = {
    "full": "full",
    "filling": "full on {}",
    "distant": f"not full within {HORIZON_YEARS} years",
    "not_growing": "not growing",
    "too_little_history": "too little history",
    "no_size": "no size entered",
}


@dataclass
class Standing:
    filesystems: list[Row] = field(default_factory=list)
    # The fullest first. Each is one figure against its own quota, as quotas of users and parts don't add up.
    near_quota: list[Row] = field(default_factory=list)
    # The largest first.
    ungrouped: list[Row] = field(default_factory=list)


def standing(*, storage: LoadedStorage, query: UsageQuery, today: date) -> Standing:
    """Return today's state of what the query's filters keep. Its dates and dimensions don't matter.

    Sizes and forecasts are of whole file systems, so a query for a part, such as a leader's, gets none.
    """

    query = replace(query, by=())

    def work_out() -> Standing:
        found = Standing()
        for loaded in chosen_filesystems(storage, query):
            if loaded.life.first_date <= today < loaded.life.end_date:
                _add(found, storage, loaded, query, today)
        found.near_quota.sort(key=lambda row: (-row["percent"], row["filesystem"], row["owner"], row["user"]))
        found.ungrouped.sort(key=lambda row: (-row["used_bytes"], row["filesystem"], row["owner"]))
        return found

    return storage.remembered_for(("standing", today), query, work_out)


def users_today(*, storage: LoadedStorage, query: UsageQuery, today: date) -> set[str]:
    """Return the users who have figures today, among those that the query keeps."""
    query = replace(query, by=("user",))

    def work_out() -> set[str]:
        filesystems = chosen_filesystems(storage, query)
        figures = (
            figures_today(storage, each, rows_added(each, query), query, today) for each in filesystems
        )
        return {user for frame in figures for user in frame["user"]} - {NO_NAME}

    return storage.remembered_for(("users", today), query, work_out)


def figures_today(
    storage: LoadedStorage, loaded: LoadedFilesystem, rows: str, query: UsageQuery, today: date
) -> pl.DataFrame:
    """Return the figures that hold today and that the filters keep, with all their names."""
    day = Period(today, today + DAY)
    found = storage.figures(loaded, rows, day, names=list(OWNER_FIELDS), columns=("quota", "files"))
    return storage.narrowed(found, loaded, day, dimensions=query.filters, filters=query.filters)


def listed(figures: pl.DataFrame) -> list[Row]:
    used, quota = pl.col("used"), pl.col("quota")
    names = ("filesystem", "group", *OWNER_FIELDS)
    percent = pl.when(quota > 0).then((used / quota * 100).round(1))
    return figures.select(*names, "files", used_bytes=used, quota_bytes=quota, percent=percent).to_dicts()


def _add(
    found: Standing, storage: LoadedStorage, loaded: LoadedFilesystem, query: UsageQuery, today: date
) -> None:
    used, quota = pl.col("used").cast(pl.Int128), pl.col("quota").cast(pl.Int128)
    kinds = {loaded.counted, *(() if is_of_groups(query) else loaded.kinds)}
    figures = {rows: figures_today(storage, loaded, rows, query, today) for rows in sorted(kinds)}
    for rows, frame in figures.items():
        near = frame.filter(quota > 0, used * 100 >= quota * NEAR_PERCENT)
        found.near_quota += [row | {"rows": rows} for row in listed(near)]
    nobodys = figures[loaded.counted].filter(pl.col("group") == NO_NAME, used > 0)
    found.ungrouped += nobodys.group_by("filesystem", "owner").agg(used_bytes=used.sum()).to_dicts()

    rows = rows_added(loaded, query)
    # A unit's report must not name the file systems of other units.
    if figures[rows].is_empty() and not LEVELS.keys().isdisjoint(query.filters):
        return
    pictures = Picture.standing().filter(filesystem=loaded.filesystem, rows=rows, date__lte=today)
    dates = list(pictures.order_by("-date").values_list("date", flat=True).distinct()[:TREND_DAYS])
    is_known = today in storage.holdings.covered(loaded.filesystem, Period(today, today + DAY), rows=rows)
    row = {
        "filesystem": loaded.name,
        "last_picture_date": dates[0] if dates else None,
        "age_days": (today - dates[0]).days if dates else None,
        "used_bytes": figures[rows].select(used.sum()).item() if is_known else None,
    }
    if query.filters.keys() <= {"filesystem"}:
        recent = [day for day in dates if (today - day).days < TREND_DAYS]
        row |= _forecast(_totals(storage, loaded, recent), loaded.filesystem.size, today)
    found.filesystems.append(row)


def _totals(storage: LoadedStorage, loaded: LoadedFilesystem, dates: list[date]) -> dict[date, int]:
    """Return what the file system held on each of these days."""
    if not dates:
        return {}
    months = storage.sums(
        loaded, loaded.counted, Period(min(dates), max(dates) + DAY), dimensions=(), filters={}
    )
    daily = pl.concat(frame for _, frame in months).group_by("day").agg(pl.col("used").sum())
    totals = dict(daily.iter_rows())
    return {day: totals.get(day_number(day), 0) for day in sorted(dates)}


def _forecast(totals: dict[date, int], size: int | None, today: date) -> Row:
    last, growth, full_date = max(totals, default=today), None, None
    if len(totals) >= LEAST_PICTURES and (last - min(totals)).days >= LEAST_DAYS:
        # Floats would lose a small change of a large total.
        changes = [total - totals[last] for total in totals.values()]
        growth = round(linear_regression(list(map(day_number, totals)), changes).slope)
    if not size:
        outlook = "no_size"
    elif totals.get(last, 0) >= size:
        outlook = "full"
    elif growth is None:
        outlook = "too_little_history"
    elif growth <= 0:
        outlook = "not_growing"
    elif (days := ceil((size - totals[last]) / growth)) > HORIZON_YEARS * 365:
        outlook = "distant"
    else:
        outlook, full_date = "filling", max(today, last + days * DAY)
    return {"size_bytes": size, "growth_bytes_per_day": growth, "outlook": outlook, "full_date": full_date}
