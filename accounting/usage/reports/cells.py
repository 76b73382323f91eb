"""The sorting of stored sums into the rows of a report."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
from accounting.usage.models import Run
from accounting.usage.reports.columns import Basis, Cell, Measure
from accounting.usage.reports.idling import GPU_SUMS, UNPRICED_GPUS, UNWEIGHED_GPUS, WASTED_UNITS, wasted
from accounting.usage.reports.sums import Sums
from accounting.usage.reports.targets import IDLE_WEIGHTS, Names, Targets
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


def check_size(rows: int, most_rows: int | None) -> None:
    if most_rows and rows > most_rows:
        raise TooManyRows(
            f"With these measures, a report here has at most {most_rows:,} rows. Ask for "
            "shorter periods one by one, a longer interval or fewer measures. The command "
            "`hpcreport usagereport` has no limit."
        )


class Cells:
    """The cells of a report, filled slice by slice.

    Within a slice of time no alias, price or presence of capacity changes. Filters apply here and not in SQL,
    since everyone's usage decides where capacity is missing.
    """

    def __init__(
        self,
        targets: Targets,
        *,
        measures: Sequence[Measure],
        basis: Basis,
        periods: Sequence[Period],
        changes: Iterable[date],
        zone: ZoneInfo,
        most_rows: int | None,
    ) -> None:
        self._targets, self.measures, self._most_rows = targets, measures, most_rows
        self._costing, needed = targets.costing, targets.needed
        self._costs = [measure.key for measure in measures if measure.is_money]
        self._counts_users = any(measure.key == "active_users" for measure in measures)
        self._needs_waits = any(measure.needs_waits for measure in measures)
        self._names = list(dict.fromkeys(name for measure in measures for name in measure.sums))
        derived = (WASTED_UNITS, UNPRICED_GPUS, UNWEIGHED_GPUS) if targets.idling else ()
        self._all_names = [*self._names, *derived]
        self._span = Period(periods[0].first_date, periods[-1].end_date)
        starts, eras = [period.first_date for period in periods], self._targets.eras
        inside = (day for day in {*eras, *changes} if self._span.first_date < day < self._span.end_date)
        self._cuts = sorted({*starts, *inside, self._span.end_date})
        days = self._cuts[:-1]
        slices = [(n, bisect_right(starts, day) - 1, bisect_right(eras, day)) for n, day in enumerate(days)]
        self._slices = pl.DataFrame(slices, ["slice", "period", "era"], orient="row")
        self._days = {bisect_right(eras, day): day for day in days}
        self._splits = [name for name in ("outcome", *SHAPES) if name in needed]
        if "node" in needed or any(measure.of_nodes for measure in measures):
            self._splits.append("node")
        fields = list(map(basis.field, self._names))
        of_clusters = (
            needed <= {"cluster", "node"}
            and self._splits == ["node"]
            and grains.NODES.has(["node"], fields)
            and not (self._counts_users or self._needs_waits)
        )
        splits = list(dict.fromkeys([*self._splits, *grains.PRICED_BY])) if self._costs else [*self._splits]
        whose = "cluster_id" if of_clusters else "owner_id"
        self._sums = Sums(self._cuts, fields, splits, zone, whose, targets.only_clusters)
        self._owners = pl.DataFrame()

        self.rows: list[dict[Names, Cell]] = [defaultdict(self._new_cell) for _ in periods]
        self.totals = [self._new_cell() for _ in periods]
        self.use: list[dict[Pool, set[date]]] = [defaultdict(set) for _ in periods]
        # In a report on GPU types: everyone's GPU-seconds by cluster, type and the first day of a slice.
        self.gpu_use: list[Counter[tuple[int, str, date]]] = [Counter() for _ in periods]
        # In a report on nodes: the clusters with usage, each with whether that names its node.
        self.node_use: list[set[tuple[int, bool]]] = [set() for _ in periods]

    def fill(self) -> None:
        sums: list[pl.DataFrame] = []
        users, priced, names = [], [], self._all_names
        for rows in self._with_owners(self._sums.frames(cached=True), self._names):
            self._note_use(rows)
            rows = self._placed(rows, self._sums.splits)
            sums = [pl.concat([*sums, rows.select(*_PLACE, *map(_share, names))]).group_by(_PLACE).sum()]
            check_size(len(sums[0]), self._most_rows)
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
        if self._needs_waits:
            self._add_waits()
        if priced:
            waived = (each.join(sums[0], on=_PLACE, how="semi") for each in self._waived())
            self._add_costs(pl.concat([*priced, *waived]))

    def _note_use(self, rows: pl.DataFrame) -> None:
        used = rows.filter(pl.col("core_seconds") != 0).select("period", "slice", "cluster", "queue")
        for period, number, cluster_id, queue in used.unique().iter_rows():
            self.use[period][Pool(cluster_id, queue)].add(self._cuts[number])
        if "gpu_type" in self._targets.needed:
            types = rows.filter(pl.col("gpu_seconds") > 0).group_by("period", "slice", "cluster", "gpu_type")
            for period, number, cluster_id, gpu_type, seconds in types.agg(pl.sum("gpu_seconds")).iter_rows():
                for name in gpu_counts(gpu_type):
                    self.gpu_use[period][cluster_id, name, self._cuts[number]] += seconds
        if "node" in self._splits:
            nodes = rows.filter(pl.col("core_seconds") > 0).select("period", "cluster", pl.col("node") != "")
            for period, cluster_id, is_named in nodes.unique().iter_rows():
                self.node_use[period].add((cluster_id, is_named))

    def _add_waits(self) -> None:
        reading = replace(self._sums, fields=_WAITS, splits=[*self._splits, "wait_class"])
        runs, parts = _share("waited_runs"), []
        for rows in self._with_owners(reading.frames(cached=True), _WAITS):
            seconds = (runs.cast(pl.Float64) * pl.col("wait_seconds") / pl.col("waited_runs")).round()
            rows = self._placed(rows.filter(pl.col("waited_runs") > 0), self._splits, with_idle=False)
            parts.append(rows.select(*_PLACE, "wait_class", runs, wait_seconds=seconds.cast(pl.Int64)))
        if parts:
            for cell, (number, *sums) in self._cells(pl.concat(parts), pl.col(_WAITS).sum(), by="wait_class"):
                cell.waits[number].update(dict(zip(_WAITS, sums, strict=True)))

    def _waived(self) -> Iterator[pl.DataFrame]:
        ids = pl.Series(self._costing.waived_runs if self._costing else [], dtype=pl.Int64)
        for condition in bulk.among(Run, "id", ids):
            for rows in self._with_owners(self._sums.of_runs(condition, self._span), self._names):
                priced = self._by_price(self._placed(rows, self._sums.splits))
                yield priced.with_columns((0 - pl.col(name)).alias(name) for name in self._all_names)

    def _by_price(self, rows: pl.DataFrame) -> pl.DataFrame:
        totals = pl.col(self._all_names).cast(pl.Int128).sum()
        return rows.drop_nulls("prices").group_by(*_PLACE, "prices").agg(totals)

    def _add_costs(self, rows: pl.DataFrame) -> None:
        lists = list(self._targets.price_lists)
        for key in self._costs:
            amounts = _PRICED[key]({name: pl.col(name) for name in self._all_names})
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
        if self._costing and "held" in splits:
            rows = rows.with_columns(pl.col("held") & self._costing.telling_bits)
            if "outcome" not in self._splits and (usual := sorted(self._costing.usual_outcomes)):
                rows = rows.with_columns(pl.col("outcome").replace(usual, usual[0]))
        rows = rows.join(self._targets.of(rows.select(case).unique(), self._days), on=case)
        if self._targets.idling and with_idle:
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

    def _new_cell(self) -> Cell:
        return Cell(money_places=self._costing.money_places if self._costing else 2)


def _share(name: str) -> pl.Expr:
    """Return a cost centre's or GPU type's part, in whole numbers that add up to the sum."""
    amount, whole = pl.col(name).cast(pl.Int128), pl.col("whole")
    return amount * pl.col("high") // whole - amount * pl.col("low") // whole
