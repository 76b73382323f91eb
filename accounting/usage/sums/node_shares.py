"""The sharing of each run's sums among its nodes, in whole numbers that add up to them."""

from collections.abc import Iterator, Sequence

import polars as pl

from scheduler.reading import hosts

# Each of a run's nodes gets all of these.
_HOSTED = ("hosted_runs", "hosted_failed_runs", "hosted_node_failures")
# These describe a run as a whole, and go to its first node.
_WHOLE = {
    *("runs", "failed_runs", "submitted_runs", "gpu_signs"),
    *("waited_runs", "wait_seconds", "waited_elapsed", "limit_seconds", "limited_elapsed"),
}
_ROWS_AT_ONCE = 50_000
_MOST_HELD = 100_000
_HOST = ("prefix", "number", "digits", "suffix")


class NodeShares:
    def __init__(self, lists: pl.Series) -> None:
        lists = lists.unique()
        self._ranges = hosts.ranges(lists)
        sizes = self._ranges.group_by("list").agg(pl.first("size"))
        self._sizes = sizes.with_columns(hosts=lists.gather(sizes["list"]))

    def of(self, rows: pl.DataFrame, key: Sequence[str], sums: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield sums by `key` and `node`, from rows that each hold one run's `hosts` and sums."""
        rows = rows.select("hosts", *key, *sums).join(self._sizes, on="hosts").drop("hosts")
        totals: list[pl.DataFrame] = []
        for lot in rows.with_columns(lot=pl.col("size").cum_sum() // _ROWS_AT_ONCE).partition_by("lot"):
            each = lot.lazy().join(self._ranges.lazy().drop("size"), on="list")
            each = each.with_columns(place=pl.int_ranges("count")).explode("place")
            each = each.with_columns(
                number=pl.col("first") + pl.col("place"),
                low=pl.col("before") + pl.col("place") * pl.col("weight"),
            )
            each = each.with_columns(map(_share, sums)).group_by(*key, *_HOST).agg(pl.col(sums).sum())
            totals.append(each.select(*key, *sums, node=hosts.name(pl.col("number"))).collect())
            # Lots mostly have the same nodes, so they are added up as they come, while that shrinks them.
            if len(totals) > 1:
                both = pl.concat(totals).group_by(*key, "node").sum().select(*key, *sums, "node")
                totals = [both]
                if len(both) > _MOST_HELD:
                    yield totals.pop()
        yield from totals


def _share(name: str) -> pl.Expr:
    amount, low, whole = pl.col(name), pl.col("low"), pl.col("whole")
    if name in _HOSTED:
        return amount
    if name in _WHOLE:
        return pl.when(low == 0).then(amount).otherwise(0)

    def up_to(edge: pl.Expr) -> pl.Expr:
        """Compute ceil(amount × edge ÷ whole), in steps that 64 bits can hold."""
        return amount // whole * edge + (amount % whole * edge + whole - 1) // whole

    return up_to(low + pl.col("weight")) - up_to(low)
