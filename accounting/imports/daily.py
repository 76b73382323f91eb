"""Keeps the tables of sums in step with the runs."""

from zoneinfo import ZoneInfo

import polars as pl
from django.conf import settings

from accounting import bulk
from accounting.usage import rollup
from accounting.usage.grains import GRAINS, Grain

_MOST_WAITING_ROWS = 300_000
_ROWS_AT_ONCE = 50_000


class DailyWriter:
    """Collects differences and writes them late, since many batches touch the same days."""

    def __init__(self, io: bulk.Bulk) -> None:
        self._io = io
        self._zone = ZoneInfo(settings.TIME_ZONE)
        self._waiting: dict[Grain, list[pl.DataFrame]] = {grain: [] for grain in GRAINS}

    def exchange(self, *, before: pl.DataFrame, after: pl.DataFrame) -> None:
        old, new = rollup.pieces(before, self._zone), rollup.pieces(after, self._zone)
        for grain, waiting in self._waiting.items():
            waiting += [grain.negated(grain.rows(old))] if old else []
            waiting += [grain.rows(new)] if new else []
            if sum(map(len, waiting)) > _MOST_WAITING_ROWS:
                waiting[:] = [grain.total(waiting)]
                if len(waiting[0]) > _MOST_WAITING_ROWS // 2:
                    self._flush(grain)

    def flush(self) -> None:
        for grain in GRAINS:
            self._flush(grain)

    def _flush(self, grain: Grain) -> None:
        waiting, self._waiting[grain] = self._waiting[grain], []
        if not any(map(len, waiting)):
            return
        changes = waiting[0] if len(waiting) == 1 else grain.total(waiting)
        for part in changes.filter(~grain.is_empty()).sort(grain.key).iter_slices(_ROWS_AT_ONCE):
            self._apply(grain, part)

    def _apply(self, grain: Grain, changes: pl.DataFrame) -> None:
        model = grain.model
        conditions = [
            f"{days} AND {owners}"
            for days in bulk.among(model, "date", changes["date"].unique())
            for owners in bulk.among(model, "owner_id", changes["owner_id"].unique())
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
                f"{bulk.quote(name)} = {value!r}" for name, value in zip(grain.splits, values, strict=True)
            )
            owners = bulk.among(model, "owner_id", gone["owner_id"])
            self._io.delete(model, [f"{day} AND {rest} AND {part}" for part in owners])
