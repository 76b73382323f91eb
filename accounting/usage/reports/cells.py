"""The sorting of stored sums into the rows of a report."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from operator import mul
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from accounting.common import bulk
from accounting.common.periods import Period
from accounting.common.tables import TooManyRows
from accounting.usage.capacity.availability import Pool
from accounting.usage.groups.grouping import Grouping
from accounting.usage.models import Run
from accounting.usage.reports.columns import BASIC, Basis, Cell, Measure
from accounting.usage.reports.idling import (
    GPU_SUMS,
    UNPRICED_GPUS,
    UNWEIGHED_GPUS,
    WASTED_UNITS,
    Idling,
    wasted,
)
from accounting.usage.reports.sums import Sums
from accounting.usage.reports.targets import IDLE_WEIGHTS, Costing, Names, Targets
from accounting.usage.resources import COLUMNS
from accounting.usage.sums import grains
from accounting.usage.sums.grains import SHAPES
from scheduler.runs import gpu_counts

_PLACE = ("period", "row")
_WAITS = ("waited_runs", "wait_seconds")
# For each measure of money, the quantities among the sums that it prices.
_PRICED: dict[str, Callable[[Mapping[str, pl.Expr]], Mapping[str, pl.Expr]]] = {
    "cost": lambda sums: sums,
    "idle_cost": lambda sums: {"core_seconds": sums["idle_core_seconds"]},
    "waste_cost": wasted,
}


class Cells:
    """The cells of a report, filled slice by slice.

    Within a slice of time no alias, price or presence of capacity changes. Filters apply here and not in SQL,
    since everyone's usage decides where capacity is missing.
    """

    def __init__(
        self,
        *,
        by: Names,
        filters: Mapping[str, Collection[str]],
        measures: Sequence[Measure],
        basis: Basis,
        periods: Sequence[Period],
        changes: Iterable[date],
        grouping: Grouping,
        cluster_names: Mapping[int, str],
        zone: ZoneInfo,
        costing: Costing | None = None,
        most_rows: int | None = None,
    ) -> None:
        self._measures, self._costing, self._most_rows, needed = measures, costing, most_rows, {*by, *filters}
        self._clusters = cluster_names if "cluster" in filters else None
        self._costs = [measure.key for measure in measures if measure.is_money and costing]
        self._counts_users = any(measure.key == "active_users" for measure in measures)
        self._names = list(dict.fromkeys(name for measure in (*BASIC, *measures) for name in measure.sums))
        self._idling = Idling() if set(GPU_SUMS) <= set(self._names) else None
        self._targets = Targets(
            by=by,
            filters=filters,
            grouping=grouping,
            cluster_names=cluster_names,
            costing=costing,
            idling=self._idling,
        )
        self._span = Period(periods[0].first_date, periods[-1].end_date)
        starts, eras = [period.first_date for period in periods], self._targets.eras
        inside = (day for day in {*eras, *changes} if self._span.first_date < day < self._span.end_date)
        self._cuts = sorted({*starts, *inside, self._span.end_date})
        self._slices = pl.DataFrame(
            [
                (n, bisect_right(starts, day) - 1, bisect_right(eras, day))
                for n, day in enumerate(self._cuts[:-1])
            ],
            ["slice", "period", "era"],
            orient="row",
        )
        self._days = {bisect_right(eras, day): day for day in self._cuts[:-1]}
        self._splits = [name for name in ("outcome", *SHAPES) if name in needed]
        if "node" in needed or any(measure.of_nodes for measure in measures):
            self._splits.append("node")
        fields = list(map(basis.field, self._names))
        of_clusters = (
            needed <= {"cluster", "node"}
            and self._splits == ["node"]
            and grains.NODES.has(["node"], fields)
            and not (self._counts_users or any(measure.needs_waits for measure in measures))
        )
        splits = list(dict.fromkeys([*self._splits, "outcome"])) if self._costs else [*self._splits]
        self._sums = Sums(self._cuts, fields, splits, zone, "cluster_id" if of_clusters else "owner_id")
        self._owners = pl.DataFrame()

        self.rows: list[dict[Names, Cell]] = [defaultdict(self._new_cell) for _ in periods]
        self.totals = [self._new_cell() for _ in periods]
        self.use: list[dict[Pool, set[date]]] = [defaultdict(set) for _ in periods]
        # In a report on GPU types: everyone's GPU-seconds by cluster, type and the first day of a slice.
        self.gpu_use: list[Counter[tuple[int, str, date]]] = [Counter() for _ in periods]
        # In a report on nodes: the clusters with usage, each with whether that names its node.
        self.node_use: list[set[tuple[int, bool]]] = [set() for _ in periods]
        self._about_types = "gpu_type" in needed

    def fill(self) -> None:
        sums: list[pl.DataFrame] = []
        users, priced, names = [], [], self._all_names()
        for rows in self._with_owners(self._sums.frames(clusters=self._clusters, cached=True), self._names):
            used = rows.filter(pl.col("core_seconds") != 0).select("period", "slice", "cluster", "queue")
            for period, number, cluster_id, queue in used.unique().iter_rows():
                self.use[period][Pool(cluster_id, queue)].add(self._cuts[number])
            if self._about_types:
                self._note_gpu_use(rows)
            if "node" in self._splits:
                self._note_node_use(rows)
            rows = self._placed(rows, self._sums.splits)
            sums = [pl.concat([*sums, rows.select(*_PLACE, *map(_share, names))]).group_by(_PLACE).sum()]
            self.check_size(len(sums[0]))
            if self._counts_users:
                users.append(rows.select(*_PLACE, "user").unique())
            if self._costs:
                priced.append(self._by_price(rows))
        if not sums:
            return
        for cell, values in self._cells(sums[0], pl.col(names).sum()):
            # Counter's own `update` would count the pairs.
            dict.update(cell.sums, zip(names, values, strict=True))
        if users:
            for cell, (logins,) in self._cells(pl.concat(users), pl.col("user").unique()):
                cell.users = set(logins)
        if any(measure.needs_waits for measure in self._measures):
            self._add_waits()
        if priced:
            waived = (each.join(sums[0], on=_PLACE, how="semi") for each in self._waived())
            self._add_costs(pl.concat([*priced, *waived]))

    def check_size(self, rows: int) -> None:
        if self._most_rows and rows > self._most_rows:
            raise TooManyRows(
                f"With these measures, a report here has at most {self._most_rows:,} rows. Ask for "
                "shorter periods one by one, a longer interval or fewer measures. The command "
                "`hpcreport usagereport` has no limit."
            )

    def _note_gpu_use(self, rows: pl.DataFrame) -> None:
        used = rows.filter(pl.col("gpu_seconds") > 0).group_by("period", "slice", "cluster", "gpu_type")
        for period, number, cluster_id, gpu_type, seconds in used.agg(pl.sum("gpu_seconds")).iter_rows():
            for name in gpu_counts(gpu_type):
                self.gpu_use[period][cluster_id, name, self._cuts[number]] += seconds

    def _note_node_use(self, rows: pl.DataFrame) -> None:
        used = rows.filter(pl.col("core_seconds") > 0).select("period", "cluster", pl.col("node") != "")
        for period, cluster_id, is_named in used.unique().iter_rows():
            self.node_use[period].add((cluster_id, is_named))

    def _add_waits(self) -> None:
        reading = replace(self._sums, fields=_WAITS, splits=[*self._splits, "wait_class"])
        runs, parts = _share("waited_runs"), []
        for rows in self._with_owners(reading.frames(clusters=self._clusters, cached=True), _WAITS):
            seconds = (runs.cast(pl.Float64) * pl.col("wait_seconds") / pl.col("waited_runs")).round()
            rows = self._placed(rows.filter(pl.col("waited_runs") > 0), self._splits, with_idle=False)
            parts.append(rows.select(*_PLACE, "wait_class", runs, wait_seconds=seconds.cast(pl.Int64)))
        if not parts:
            return
        found = self._cells(pl.concat(parts), pl.col(_WAITS).sum(), by="wait_class")
        for cell, (wait_class, *values) in found:
            cell.waits[wait_class].update(dict(zip(_WAITS, values, strict=True)))

    def _waived(self) -> Iterator[pl.DataFrame]:
        ids = pl.Series(self._costing.waived_runs if self._costing else [], dtype=pl.Int64)
        for condition in bulk.among(Run, "id", ids):
            for rows in self._with_owners(self._sums.of_runs(condition, self._span), self._names):
                priced = self._by_price(self._placed(rows, self._sums.splits))
                yield priced.with_columns((0 - pl.col(name)).alias(name) for name in self._all_names())

    def _by_price(self, rows: pl.DataFrame) -> pl.DataFrame:
        totals = pl.col(self._all_names()).cast(pl.Int128).sum()
        return rows.drop_nulls("prices").group_by(*_PLACE, "prices").agg(totals)

    def _add_costs(self, rows: pl.DataFrame) -> None:
        lists = list(self._targets.price_lists)
        for key in self._costs:
            amounts = _PRICED[key]({name: pl.col(name) for name in self._all_names()})
            places = [
                n for n, name in enumerate(COLUMNS) if name in amounts and any(each[n] for each in lists)
            ]
            short = [[prices[place] for place in places] for prices in lists]
            totals = [amounts[COLUMNS[place]].sum().alias(f"amount_{place}") for place in places]
            for cell, (number, *quantities) in self._cells(rows, *totals, by="prices"):
                cell.costs[key] += sum(map(mul, short[number], quantities))

    def _cells(self, rows: pl.DataFrame, *totals: pl.Expr, by: str = "") -> Iterator[tuple[Cell, list[Any]]]:
        """Yield each row's cell and each period's total, with the value of `by` and the totals."""
        keys, more = list(self._targets.keys), [by] if by else []
        for period, row, *values in rows.group_by(*_PLACE, *more).agg(totals).iter_rows():
            yield self.rows[period][keys[row]], values
        for period, *values in rows.group_by("period", *more).agg(totals).iter_rows():
            yield self.totals[period], values

    def _with_owners(self, frames: Iterable[pl.DataFrame], names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for rows in frames:
            rows.columns = ["slice", "owner_id", *rows.columns[2 : -len(names)], *names]
            # Read after the sums, so that an import in between can't bring rows without an owner.
            if not len(self._owners):
                self._owners = self._targets.owners(of_clusters=self._sums.whose == "cluster_id")
            rows = rows.filter(pl.any_horizontal(pl.col(names) != 0))
            yield rows.join(self._owners, on="owner_id").join(self._slices, on="slice")

    def _placed(self, rows: pl.DataFrame, splits: Sequence[str], *, with_idle: bool = True) -> pl.DataFrame:
        """Repeat each row of sums for each of its targets."""
        case = ["kind", "era", *splits]
        rows = rows.join(self._targets.of(rows.select(case).unique(), self._days), on=case)
        if self._idling and with_idle:
            rows = rows.with_columns(pl.when("measures_gpus").then(pl.col(GPU_SUMS)).otherwise(0))
            idle = wasted({name: pl.col(name) for name in self._names})
            units = pl.sum_horizontal(
                pl.col(weight) * idle[column] for weight, column in IDLE_WEIGHTS.items()
            )
            rows = rows.with_columns(
                units.round().cast(pl.Int128).alias(WASTED_UNITS),
                pl.when("prices_gpus").then(0).otherwise(idle["gpu_seconds"]).alias(UNPRICED_GPUS),
                pl.when(per_gpu_seconds=0).then(idle["gpu_seconds"]).otherwise(0).alias(UNWEIGHED_GPUS),
            )
        return rows

    def _all_names(self) -> list[str]:
        return [*self._names, WASTED_UNITS, UNPRICED_GPUS, UNWEIGHED_GPUS] if self._idling else self._names

    def _new_cell(self) -> Cell:
        return Cell(money_places=self._costing.money_places if self._costing else 2)


def _share(name: str) -> pl.Expr:
    """Return a cost centre's or GPU type's part, in whole numbers that add up to the sum."""
    amount, whole = pl.col(name).cast(pl.Int128), pl.col("whole")
    return amount * pl.col("high") // whole - amount * pl.col("low") // whole
