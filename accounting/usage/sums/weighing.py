"""The formulas for service units, applied to frames of runs."""

from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import NamedTuple

import polars as pl

from accounting.common import bulk
from accounting.usage.groups.owners import Scope
from accounting.usage.models import Owner
from accounting.usage.resources import Resource
from accounting.usage.sums import formulas
from accounting.usage.sums.formulas import WEIGHED, Formula, Size, Weights

_TERMS = {
    **{f"per_{each.value}": pl.Float64 for each in WEIGHED},
    **dict.fromkeys(("largest", "adds_gpus"), pl.Boolean),
    **dict.fromkeys(("minimum", "memory_step"), pl.Int64),
}
# The fields of a run that choose its formula, or are rounded by it.
SIZED_BY = (*Size._fields, "memory")
# Far above any real run's day, and low enough for a day's runs to add up in 64 bits.
# `unit_limit` keeps runs and weights that would reach it out.
MOST_UNITS = 2**55


class Weighing:
    """Each cluster's weights, which turn rows of resource-seconds into service units."""

    def __init__(
        self, io: bulk.Bulk, weights: Mapping[int, Weights], scopes: Mapping[int, Scope] | None = None
    ) -> None:
        """`scopes` stands in for owners that are not stored, by their ids."""
        self._io, self._weights = io, weights
        entries = [entry for own in weights.values() for entry in own]
        # An era is a stretch of days in which no entry starts.
        self.eras = sorted({date.min, *(entry.first_date for entry in entries)})
        self.sizes = formulas.sizes_in(entries)
        self._has_steps = any(entry.memory_step for entry in entries)
        self._scopes = dict(scopes or {})
        self.timeline = cache(self._timeline)

    @classmethod
    def applied(cls, io: bulk.Bulk) -> "Weighing":
        """Return the weighing that the stored sums follow."""
        io.wait()
        return cls(io, formulas.applied_weights())

    def formula(self, scope: Scope, day: date, size: Size) -> Formula:
        return formulas.formula_for(self._weights.get(scope.cluster_id, ()), scope, day, size)

    def units(self, days: pl.DataFrame) -> pl.Series:
        """Return the units of rows that each hold one run's seconds, `date`, `owner` and `SIZED_BY`."""
        if not self._weights:
            return days[Resource.CORE.column] * (Resource.UNIT.per_hour // Resource.CORE.per_hour)
        return self._weighed(days, {each: pl.col(each.column) for each in WEIGHED})

    def top_ups(self, runs: pl.DataFrame) -> pl.Series:
        """Return the units that runs, which ended on their `date`, owe for falling short of the minimum."""
        if runs.is_empty() or not any(each.minimum_seconds for own in self._weights.values() for each in own):
            return pl.zeros(len(runs), pl.Int64, eager=True)
        short = (pl.col("minimum") - pl.col("elapsed")).clip(0)
        seconds = {each: pl.col(each.field) * short for each in WEIGHED}
        seconds[Resource.GPU] += pl.col("gpu_share").fill_null(0) * short
        return self._weighed(runs, seconds)

    def _weighed(self, rows: pl.DataFrame, seconds: Mapping[Resource, pl.Expr]) -> pl.Series:
        owner_ids = rows["owner"].unique()
        unread = pl.Series([pk for pk in owner_ids if pk not in self._scopes], dtype=pl.Int64)
        owners = self._io.read(Owner, bulk.among(Owner, "id", unread), ("id", *Scope._fields))
        self._scopes |= {pk: Scope(*rest) for pk, *rest in owners.iter_rows()}
        numbers: dict[Scope, int] = {}
        own = [numbers.setdefault(self._scopes[pk], len(numbers)) for pk in owner_ids]
        table = pl.DataFrame([row for scope in numbers for row in self.timeline(scope)], _TERMS, orient="row")
        starts = pl.Series([bulk.day_number(day) for day in self.eras])
        era = starts.search_sorted(rows["date"], side="right").cast(pl.Int64) - 1
        place = rows["owner"].replace_strict(owner_ids, pl.Series(own, dtype=pl.Int64)) * len(self.eras) + era
        if self.sizes[1:]:
            place = self._by_size(place, rows)
        if self._has_steps:
            seconds = {**seconds, Resource.MEMORY: _stepped(seconds[Resource.MEMORY])}
        return rows.hstack(table[place]).select(_units(seconds)).to_series()

    def _by_size(self, place: pl.Series, rows: pl.DataFrame) -> pl.Series:
        """Turn the numbers of eras into those of their rows, which are in the order of `sizes`."""
        for name, counts in zip(Size._fields, zip(*self.sizes, strict=True), strict=True):
            thresholds = pl.Series(sorted(set(counts))[1:], dtype=pl.Int64)
            reached = thresholds.search_sorted(rows[name].fill_null(0), side="right").cast(pl.Int64)
            place = place * (len(thresholds) + 1) + reached
        return place

    def _timeline(self, scope: Scope) -> list[tuple[float | int, ...]]:
        """Return a row of `_TERMS` for each era and size."""
        return [
            (*each.per_second(), each.largest, each.adds_gpus, each.minimum_seconds, each.memory_step)
            for each in (self.formula(scope, day, size) for day in self.eras for size in self.sizes)
        ]


class Difference(NamedTuple):
    """A stand-in for a `Weighing`, whose units are what one weighing gives more than another."""

    before: Weighing
    after: Weighing

    def units(self, days: pl.DataFrame) -> pl.Series:
        return self.after.units(days) - self.before.units(days)

    def top_ups(self, runs: pl.DataFrame) -> pl.Series:
        return self.after.top_ups(runs) - self.before.top_ups(runs)


def _stepped(memory_seconds: pl.Expr) -> pl.Expr:
    """Scale a run's memory-seconds to its memory in whole steps."""
    memory, step = pl.col("memory"), pl.col("memory_step")
    stepped = memory_seconds / memory * ((memory + step - 1) // step * step)
    return pl.when(step > 0, memory > 0).then(stepped).otherwise(memory_seconds)


def _units(seconds: Mapping[Resource, pl.Expr]) -> pl.Expr:
    """Weigh one run's day, and round there, so that the same run always adds and takes away the same."""
    terms = {each: used.fill_null(0) * pl.col(f"per_{each.value}") for each, used in seconds.items()}
    first, *rest = terms.values()
    gpus = terms.pop(Resource.GPU)
    others = pl.max_horizontal(terms.values())
    largest = pl.when("adds_gpus").then(others + gpus).otherwise(pl.max_horizontal(others, gpus))
    units = pl.when("largest").then(largest).otherwise(sum(rest, first))
    return units.round().clip(0, MOST_UNITS).cast(pl.Int64)
