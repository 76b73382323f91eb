"""Sorts stored sums into the rows of a report."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from fractions import Fraction
from operator import add
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from accounting import bulk
from accounting.usage.accounts import AccountTree
from accounting.usage.availability import Pool
from accounting.usage.grouping import NO_NAME, Grouping
from accounting.usage.models import Owner, Run
from accounting.usage.periods import Period
from accounting.usage.reports import costing, sums
from accounting.usage.reports.columns import (
    BASIC,
    OWNER_DIMENSIONS,
    PRICED,
    TREE_DIMENSIONS,
    Basis,
    Cell,
    Measure,
)
from accounting.usage.shapes import SHAPES

Names = tuple[str, ...]
_WAITS = ("waited_runs", "wait_seconds")
_NOBODY = [costing.Payer("", Fraction(1), None)]
# Shares are percentages with four places, so they are whole millionths.
_WHOLE = 10**6


class _Target(NamedTuple):
    """A row, and the millionths of some usage that its payer has: from `low` to `high`."""

    key: Names
    payer: costing.Payer
    low: int
    high: int


class Cells:
    """Cuts the periods into slices within which no alias, price or presence of capacity changes.

    Filters apply here and not in SQL, since everyone's usage decides where capacity is missing.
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
    ) -> None:
        self._by, self._filters, self._measures, self._basis = by, filters, measures, basis
        self._grouping, self._cluster_names, self._zone = grouping, cluster_names, zone
        self._needed = {*by, *filters}
        self._wants_money = any(measure.is_money for measure in measures)
        self._costing = costing.current() if self._wants_money or "cost_centre" in self._needed else None
        self._tree = AccountTree() if self._needed & TREE_DIMENSIONS.keys() else None
        renamings = {
            *(grouping.change_dates() if "group" in self._needed else ()),
            *(self._costing.change_dates if self._costing else ()),
        }
        self._span = Period(periods[0].first_date, periods[-1].end_date)
        starts = [period.first_date for period in periods]
        inside = (day for day in {*renamings, *changes} if self._span.first_date < day < self._span.end_date)
        self._cuts = sorted({*starts, *inside, self._span.end_date})
        self._period_of = [bisect_right(starts, day) - 1 for day in self._cuts]
        eras = sorted(renamings)
        self._era_of = [bisect_right(eras, day) for day in self._cuts]
        self._splits = [
            name
            for name in ("outcome", *SHAPES)
            if name in self._needed or (name == "outcome" and self._wants_money)
        ]
        self._owners: dict[int, Any] = {}
        self._targets: dict[tuple[Any, ...], list[_Target]] = {}

        self.rows: list[dict[Names, Cell]] = [defaultdict(self._new_cell) for _ in periods]
        self.totals = [self._new_cell() for _ in periods]
        self.use: list[dict[Pool, set[date]]] = [defaultdict(set) for _ in periods]

    def fill(self) -> None:
        self._add_sums()
        if any(measure.needs_waits for measure in self._measures):
            self._add_waits()
        if self._costing and self._wants_money and self._costing.waived_runs:
            self._subtract_waived(self._costing.waived_runs)

    def _add_sums(self) -> None:
        names = list(dict.fromkeys(name for measure in (*BASIC, *self._measures) for name in measure.sums))
        cores, width = names.index("core_seconds"), len(self._splits)
        counts_users = any(measure.key == "active_users" for measure in self._measures)
        found = self._read([self._basis.field(name) for name in names], self._splits)
        # Plain lists while there are many additions to make; they are several times quicker than cells.
        added: dict[tuple[int, Names], list[int]] = {}
        used = set()
        for number, owner, rest in found:
            values, period = rest[width:], self._period_of[number]
            if values[cores]:
                used.add((number, owner.cluster_id, owner.queue))
            for key, part, payer in self._shared_out(number, owner, rest[:width], values):
                place = period, key
                added[place] = list(map(add, added[place], part)) if place in added else part
                if counts_users:
                    self.rows[period][key].users.add(owner.user)
                    self.totals[period].users.add(owner.user)
                if self._wants_money:
                    self._add_costs(period, key, payer, dict(zip(names, values, strict=True)), sign=1)
        for (period, key), values in added.items():
            for cell in (self.rows[period][key], self.totals[period]):
                cell.sums.update(dict(zip(names, map(int, values), strict=True)))
        for number, cluster_id, queue in used:
            self.use[self._period_of[number]][Pool(cluster_id, queue)].add(self._cuts[number])

    def _add_waits(self) -> None:
        splits = [name for name in self._splits if name in self._needed]
        for number, owner, (*split, wait_class, runs, seconds) in self._read(_WAITS, [*splits, "wait_class"]):
            period = self._period_of[number]
            # Without the outcome, which only prices depend on.
            padded = [""] * (len(self._splits) - len(splits)) + split
            for key, (part, _), _ in self._shared_out(number, owner, padded, [runs, seconds]):
                for cell in (self.rows[period][key], self.totals[period]):
                    cell.waits[wait_class].update(
                        waited_runs=int(part), wait_seconds=round(part * seconds / runs)
                    )

    def _subtract_waived(self, run_ids: Sequence[int]) -> None:
        names, width = (*PRICED, "idle_core_seconds"), len(self._splits)
        for condition in bulk.among(Run, "id", pl.Series(run_ids)):
            for number, owner, rest in self._with_owners(
                sums.sums_of_runs(condition, self._span, self._cuts, names, self._splits, self._zone)
            ):
                amounts = dict(zip(names, rest[width:], strict=True))
                for key, payer, _, _ in self._targets_of(number, owner, rest[:width]):
                    if key in self.rows[self._period_of[number]]:
                        self._add_costs(self._period_of[number], key, payer, amounts, sign=-1)

    def _add_costs(
        self, period: int, key: Names, payer: costing.Payer, amounts: Mapping[str, int], *, sign: int
    ) -> None:
        if payer.prices is not None:
            cost = sum(price * amounts.get(name, 0) for name, price in zip(PRICED, payer.prices, strict=True))
            idle = payer.prices[0] * amounts.get("idle_core_seconds", 0)
            for cell in (self.rows[period][key], self.totals[period]):
                cell.costs["cost"] += sign * cost
                cell.costs["idle_cost"] += sign * idle

    def _read(self, fields: Sequence[str], splits: Sequence[str]) -> Iterator[tuple[int, Any, list[Any]]]:
        clusters = self._cluster_names if "cluster" in self._filters else None
        found = list(
            sums.sums_between(
                cuts=self._cuts, fields=fields, splits=splits, zone=self._zone, clusters=clusters
            )
        )
        if not self._owners:
            # Read after the sums, so that an import in between can't bring rows without an owner.
            owners = Owner.objects.filter(cluster__in=self._cluster_names)
            self._owners = {
                owner.id: owner for owner in owners.values_list(*bulk.column_types(Owner), named=True)
            }
        return self._with_owners(row for row in found if any(row[2 + len(splits) :]))

    def _with_owners(self, rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, Any, list[Any]]]:
        owners = self._owners
        return ((number, owners[owner_id], rest) for number, owner_id, *rest in rows if owner_id in owners)

    def _shared_out(
        self, number: int, owner: Any, split: Sequence[Any], values: list[int]
    ) -> Iterator[tuple[Names, list[int], Any]]:
        """Each cost centre's part of the values, in whole numbers that add up to them."""
        for key, payer, low, high in self._targets_of(number, owner, split):
            if high - low == _WHOLE:
                yield key, values, payer
            else:
                yield (
                    key,
                    [int(value) * high // _WHOLE - int(value) * low // _WHOLE for value in values],
                    payer,
                )

    def _targets_of(self, number: int, owner: Any, split: Sequence[Any]) -> list[_Target]:
        """The rows that this usage goes to; none if a filter leaves it out."""
        identity = owner.id, self._era_of[number], *split
        if identity not in self._targets:
            day, values = self._cuts[number], dict(zip(self._splits, split, strict=True))
            names, low = self._names(owner, values, day), 0
            targets = self._targets[identity] = []
            for payer in (
                self._costing.payers(owner, values.get("outcome", ""), day) if self._costing else _NOBODY
            ):
                names["cost_centre"], high = payer.cost_centre or NO_NAME, low + int(payer.share * _WHOLE)
                if all(names[dimension] in wanted for dimension, wanted in self._filters.items()):
                    targets.append(
                        _Target(tuple(names[dimension] for dimension in self._by), payer, low, high)
                    )
                low = high
        return self._targets[identity]

    def _names(self, owner: Any, split: Mapping[str, Any], day: date) -> dict[str, str]:
        names = {name: getattr(owner, name) for name in self._needed if name in OWNER_DIMENSIONS}
        names |= {
            name: SHAPES[name].labels[value] if name in SHAPES else value for name, value in split.items()
        }
        names |= self._tree.names(owner.cluster_id, owner.account) if self._tree else {}
        names |= {"cluster": self._cluster_names[owner.cluster_id], "group": self._grouping.group(owner, day)}
        return {dimension: name or NO_NAME for dimension, name in names.items()}

    def _new_cell(self) -> Cell:
        return Cell(money_places=self._costing.money_places if self._costing else 2)
