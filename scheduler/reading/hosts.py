"""Runs' hosts, in one spelling for every scheduler, read a column at a time: `n[01-04,9],big*32`.

Brackets are Slurm's. A count after `*` is the host's weight, where the scheduler says what each host gave.
"""

import polars as pl

from scheduler.reading import hostlist
from scheduler.tables import NAME_LENGTH

# A run on more counts as one whose nodes are unknown, since each is a row for each of its days.
MOST_HOSTS = 20_000
_BYTES_AT_ONCE = 2**18
_ENTRY = r"(?:[^,\[\]]|\[[^\]]*\])+"
_NUMBERS = r"[0-9]{1,9}(?:-[0-9]{1,9})?"
_FOLDED = rf"^(.*?)(?:\[({_NUMBERS}(?:,{_NUMBERS})*)\]([^*\[]*))?(?:\*([1-9][0-9]{{0,6}}))?$"


def ranges(lists: pl.Series) -> pl.DataFrame:
    """Return a row for each stretch of numbered hosts, or single host, in each of these distinct lists.

    `list` is the list's place among them, since its text can be too long to compare for each row. The
    `count` hosts each have `weight` of the list's `whole`, from `before` on. A list that names none, or too
    many, has one host with no name.
    """
    lot = pl.col("hosts").str.len_bytes().fill_null(0).cast(pl.Int64).cum_sum() // _BYTES_AT_ONCE
    numbered = lists.to_frame("hosts").with_row_index("list").with_columns(lot=lot)
    return pl.concat(map(_ranges, numbered.partition_by("lot") or [numbered]))


def _ranges(lists: pl.DataFrame) -> pl.DataFrame:
    frame = lists.select("list", entry=pl.col("hosts").str.extract_all(_ENTRY))
    frame = frame.explode("entry", empty_as_null=True)
    # Several brackets in one name are rare, and left to the slow way.
    if len(rare := frame["entry"].filter(frame["entry"].str.count_matches("[", literal=True) > 1).unique()):
        names = pl.Series([hostlist.expand_or_keep(entry)[: MOST_HOSTS + 1] for entry in rare])
        frame = frame.join(
            pl.DataFrame({"entry": rare, "all": names}), "entry", "left", maintain_order="left"
        )
        frame = frame.explode("all").select("list", entry=pl.coalesce("all", "entry"))
    parts = pl.col("entry").str.extract_groups(_FOLDED)
    frame = frame.select("list", parts.struct.rename_fields(["prefix", "span", "suffix", "weight"]))
    frame = frame.unnest("entry").with_columns(pl.col("span").str.split(",")).explode("span")
    first, last = (pl.col("span").str.splitn("-", 2).struct[n] for n in (0, 1))
    frame = frame.select(
        "list",
        pl.col("prefix", "suffix").fill_null(""),
        first=first.cast(pl.Int64),
        digits=first.str.len_bytes(),
        count=(last.cast(pl.Int64) - first.cast(pl.Int64) + 1).fill_null(1).clip(1),
        weight=pl.col("weight").cast(pl.Int64).fill_null(1),
    ).with_columns(size=pl.col("count").sum().over("list"))
    too_many = pl.col("size") > MOST_HOSTS
    nameless = frame.filter(too_many).select(pl.col("list").unique())
    nameless = nameless.with_columns(prefix=pl.lit(""), suffix=pl.lit(""), count=1, weight=1, size=1)
    share = pl.col("count") * pl.col("weight")
    return pl.concat([frame.filter(~too_many), nameless], how="diagonal_relaxed").with_columns(
        before=share.cum_sum().over("list") - share, whole=share.sum().over("list")
    )


def name(number: pl.Expr) -> pl.Expr:
    """Return the name of the host with this number, in a row of `ranges`."""
    digits = number.cast(pl.String).str.zfill(pl.col("digits")).fill_null("")
    return pl.concat_str("prefix", digits, "suffix").str.head(NAME_LENGTH)


def lists_with(host: str, lists: pl.Series) -> list[str]:
    """Return those of the distinct lists that name the host."""
    near = ranges(lists).filter(pl.lit(host).str.starts_with(pl.col("prefix")))
    rest = pl.lit(host).str.strip_prefix(pl.col("prefix")).str.strip_suffix(pl.col("suffix"))
    number = rest.cast(pl.Int64, strict=False)
    inside = (number - pl.col("first")).is_between(0, pl.col("count") - 1)
    found = near.filter(name(pl.when(inside).then(number)) == host, inside | pl.col("first").is_null())
    return lists.gather(found["list"]).to_list()
