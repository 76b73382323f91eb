"""Finds the rows of a table that would count the same bytes, or the same quota, twice."""

import polars as pl

from accounting.storage import sizes
from accounting.storage.readers.collecting import OWNER, Collector

_WORD = r"(?:(?:grand|sub)[ -]?)?totals?|summe|gesamt(?:ergebnis|summe)?"
_LABEL = rf"(?i)^(?:{_WORD}|all (?:groups|users)) ?:?$"
_BESIDE_NAME = rf"(?i)^(?:{_WORD})(?: for| of|:)? | (?:{_WORD}):?$"
TOTAL = "A total is left out, as it would count its rows twice."
# These could be names as well, so the figures decide.
_MAYBE = rf"(?i)^(?:sum|all|overall|\(all\)|[*-])?$|{_BESIDE_NAME}"
_GROUP = ["report", "name"]
_USED = pl.col("used").cast(pl.Float64)


def is_labelled(cells: pl.DataFrame) -> pl.Series:
    """Mark the rows with a cell such as `Total`, or `physics Total` where other rows have `physics`."""
    texts = pl.concat(column.unique() for column in cells)
    bare = texts.str.replace(_BESIDE_NAME, "")
    labels = texts.filter(texts.str.contains(_LABEL) | ((bare != texts) & bare.is_in(texts.implode())))
    return cells.select(pl.any_horizontal(pl.all().is_in(labels.implode()))).to_series()


def once(figures: pl.DataFrame, found: Collector, *, whose_quota: str) -> pl.DataFrame:
    """Return figures that add up. `whose_quota` is `user` or `group`, if the heading says so."""
    figures = _without_repeats(figures, found)
    is_total = pl.col("name").str.contains(_MAYBE) & _is_sum_of(
        ~pl.col("name").str.contains(_MAYBE), ["report"]
    )
    found.warn(TOTAL, figures.filter(is_total)["line"].to_list())
    figures = figures.filter(~is_total)
    found.warn(
        "It is named like a total, but isn't the sum of the other rows, and so counts as a group.",
        figures.filter(pl.col("name").str.contains(_MAYBE))["line"].to_list(),
    )
    if (figures["user"] == "").all():
        return figures
    figures = _without_subtotals(figures, found)
    quota = pl.col("quota")
    if whose_quota == "group":
        return _by_group(figures, found)
    if not whose_quota:
        is_repeated = ((quota.count() > 1) & (quota.min() == quota.max())).over(_GROUP)
        found.warn(
            "The users of a group have the same quota. It is read as each one's own, so they add up. "
            "If it is the group's, head the column 'group quota'; otherwise 'user quota'.",
            figures.filter(is_repeated)["line"].to_list(),
        )
    return figures


def _is_sum_of(others: pl.Expr, within: list[str]) -> pl.Expr:
    # The rows and their total may each be rounded.
    return (_USED > 0) & ((_USED - _USED.filter(others).sum().over(within)).abs() <= _USED / 100)


def _without_repeats(figures: pl.DataFrame, found: Collector) -> pl.DataFrame:
    if not figures.select(OWNER).is_duplicated().any():
        return figures
    figures = figures.filter(pl.col("at").eq_missing(pl.col("at").max().over(OWNER)))
    differs = (pl.struct("used", "quota").n_unique() > 1).over(OWNER)
    reason = "Its owner has another row for this day, with other figures. Keep one, or add them up."
    figures = _rejecting(figures, differs, reason, found)
    is_first = pl.struct(OWNER).is_first_distinct()
    found.warn("A row is repeated, and counts once.", figures.filter(~is_first)["line"].to_list())
    return figures.filter(is_first)


def _without_subtotals(figures: pl.DataFrame, found: Collector) -> pl.DataFrame:
    """Settle the rows that have no user, in groups whose other rows have one."""
    is_named = ~pl.col("user").str.contains(_MAYBE)
    if figures.select(is_named.all()).item():
        return figures
    figures = figures.with_columns(subtotal=~is_named & _is_sum_of(is_named, _GROUP))
    subtotal, users = pl.col("subtotal"), _USED.filter(is_named).sum().over(_GROUP)
    is_beside = ~is_named & ~subtotal & (users > 0) & (_USED > 0)
    # What is well below the users' sum can't be their total, however it was rounded.
    figures = _rejecting(
        figures,
        is_beside & (pl.col("user") == "") & (users * 0.8 < _USED),
        "It has no user, and may or may not include its group's other rows. Remove it or them, or give it "
        "a user such as 'shared'.",
        found,
    )
    found.warn(
        "It isn't the sum of its group's other rows, and so counts besides them.",
        figures.filter(is_beside)["line"].to_list(),
    )
    stands = (subtotal & pl.col("quota").is_not_null()).any().over(_GROUP)
    found.warn(TOTAL, figures.filter(subtotal & ~stands)["line"].to_list())
    found.warn(
        "A group's total has its quota, so it counts, and the rows of its users are left out.",
        figures.filter(subtotal & stands)["line"].to_list(),
    )
    kept = figures.filter(subtotal == stands)
    return kept.with_columns(user=pl.when(subtotal).then(pl.lit("")).otherwise("user")).drop("subtotal")


def _by_group(figures: pl.DataFrame, found: Collector) -> pl.DataFrame:
    """Join the rows of each group that has a quota, since a quota belongs to one figure."""
    quota = pl.col("quota")
    reason = "The rows of its group differ in the group's quota."
    figures = _rejecting(figures, (quota.min() != quota.max()).over(_GROUP).fill_null(False), reason, found)
    has_quota = quota.is_not_null().any().over(_GROUP)
    joined = (
        figures.filter(has_quota)
        .group_by(_GROUP)
        .agg(
            pl.col("used").cast(pl.Int128).sum().cast(pl.Int64, strict=False),
            pl.when(pl.col("files").null_count() == 0).then(pl.col("files").sum()),
            pl.col("quota", "at").max(),
            pl.col("line").min(),
            user=pl.lit(""),
            part=pl.lit(""),
        )
    )
    too_large = (pl.col("used") > sizes.MOST_BYTES).fill_null(True)
    joined = _rejecting(joined, too_large, "Its group's rows add up to more than the limit of 1 EB.", found)
    found.warn("A group has its own quota, so its users' rows are kept as one.", joined["line"].to_list())
    return pl.concat([figures.filter(~has_quota), joined.select(figures.columns)])


def _rejecting(figures: pl.DataFrame, is_bad: pl.Expr, reason: str, found: Collector) -> pl.DataFrame:
    for line, name, user, used in figures.filter(is_bad).select("line", "name", "user", "used").iter_rows():
        found.reject(line, reason, f"{name} {user}".strip() + f": {used} bytes")
    return figures.filter(~is_bad)
