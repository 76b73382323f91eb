"""The writer that keeps the tables of sums, and the blocks of ids, in step with the runs."""

from collections.abc import Sequence
from uuid import uuid4
from zoneinfo import ZoneInfo

import polars as pl
from django.conf import settings

from accounting.common import bulk
from accounting.usage.models import UsageStamp
from accounting.usage.resources import Resource
from accounting.usage.runs import blocks
from accounting.usage.sums import rollup
from accounting.usage.sums.grains import GRAINS, Grain
from accounting.usage.sums.weighing import Weighing

# A row takes some 270 bytes in a frame, and ten times that as it is read from the database.
_MOST_KEPT_ROWS = 60_000
_ROWS_AT_ONCE = 10_000
_UNITS = Resource.UNIT.column


class DailyWriter:
    """A buffer of changes to the tables of sums. It writes late, since many batches touch the same days."""

    def __init__(self, io: bulk.Bulk, zone: ZoneInfo | None = None, *, cluster_id: int = 0) -> None:
        self._io, self._cluster_id, self._days = io, cluster_id, set[int]()
        self._zone = zone or ZoneInfo(settings.TIME_ZONE)
        self._weighing = Weighing.applied(io)
        self._waiting: dict[Grain, list[pl.DataFrame]] = {grain: [] for grain in GRAINS}
        self._blocks: list[pl.DataFrame] = []

    def exchange(self, *, before: pl.DataFrame, after: pl.DataFrame) -> None:
        old, new = (
            rollup.stored_pieces(runs, self._zone, self._weighing) if len(runs) else []
            for runs in (before, after)
        )
        self.add(new, less=old)
        if len(after):
            self._blocks.append(blocks.covering(after))

    def add(self, new: Sequence[pl.DataFrame], *, less: Sequence[pl.DataFrame] = ()) -> None:
        """Add frames like those of `rollup.pieces`, and subtract those in `less`."""
        self._days.update(*(piece["date"].unique() for piece in (*new, *less)))
        for grain, waiting in self._waiting.items():
            if less:
                waiting.append(grain.negated(grain.rows(less)))
            if new:
                waiting.append(grain.rows(new))
            if sum(map(len, waiting[1:])) > _MOST_KEPT_ROWS // 2:
                waiting[:] = [grain.total(waiting)]
                if len(waiting[0]) > _MOST_KEPT_ROWS:
                    # Later batches mostly touch the latest days.
                    is_old = pl.col("date") <= waiting[0]["date"].top_k(_MOST_KEPT_ROWS).min()
                    self._write(grain, waiting[0].filter(is_old))
                    waiting[0] = waiting[0].filter(~is_old)

    def flush(self) -> None:
        for grain in GRAINS:
            self.write(grain)
        days = pl.Series("date", list(self._days), pl.Int32).cast(pl.Date)
        months = days.dt.month_start().unique().sort().cast(pl.Int64).to_frame()
        stamps = months.with_columns(writer=self._cluster_id, mark=pl.lit(uuid4().hex))
        self._io.write(UsageStamp, stamps, replace=True)
        self._days.clear()
        blocks.widen(self._io, self._blocks)
        self._blocks.clear()

    def write(self, grain: Grain) -> None:
        """Send one table the changes that wait for it. `flush` must still follow."""
        waiting, self._waiting[grain] = self._waiting[grain], []
        if any(map(len, waiting)):
            self._write(grain, waiting[0] if len(waiting) == 1 else grain.total(waiting))

    def _write(self, grain: Grain, changes: pl.DataFrame) -> None:
        changes = changes.filter(~grain.is_empty()).sort(grain.key)
        if _UNITS in grain.sums and not any(changes[n].ne(0).any() for n in grain.sums if n != _UNITS):
            # A change of weights. It empties no row, so none need be read.
            self._io.add(grain.model, changes.select(*grain.key, _UNITS))
            return
        for part in changes.iter_slices(_ROWS_AT_ONCE):
            self._apply(grain, part)

    def _apply(self, grain: Grain, changes: pl.DataFrame) -> None:
        model = grain.model
        conditions = [
            f"{days} AND {owners}"
            for days in bulk.among(model, "date", changes["date"].unique())
            for owners in bulk.among(model, grain.whose, changes[grain.whose].unique())
        ]
        stored = self._io.read(model, conditions, grain.nothing.columns)
        if stored.is_empty():
            self._io.write(model, changes)
            return
        rows = grain.total([changes, stored.join(changes, on=grain.key, how="semi")]).sort(grain.key)
        self._io.write(model, rows.filter(~grain.is_empty()), replace=True)
        # By whole key, so that the statement touches no row of another cluster's import.
        for (_, *values), gone in rows.filter(grain.is_empty()).group_by("date", *grain.splits):
            (day,) = bulk.among(model, "date", gone["date"].head(1))
            rest = " AND ".join(
                f"{bulk.quote(name)} = {bulk.text(value) if isinstance(value, str) else value}"
                for name, value in zip(grain.splits, values, strict=True)
            )
            owners = bulk.among(model, grain.whose, gone[grain.whose])
            self._io.delete(model, [f"{day} AND {rest} AND {part}" for part in owners])
