"""Keeps the daily rows in step with the runs."""

from zoneinfo import ZoneInfo

import polars as pl
from django.conf import settings

from accounting import bulk
from accounting.usage import rollup
from accounting.usage.models import DailyUsage

_MOST_WAITING_ROWS = 500_000


class DailyWriter:
    """Collects differences and writes them late, since many batches touch the same days."""

    def __init__(self, io: bulk.Bulk) -> None:
        self._io = io
        self._zone = ZoneInfo(settings.TIME_ZONE)
        self._waiting: list[pl.DataFrame] = []

    def exchange(self, *, before: pl.DataFrame, after: pl.DataFrame) -> None:
        self._waiting += [
            rollup.negated(rollup.daily_rows(before, self._zone)),
            rollup.daily_rows(after, self._zone),
        ]
        if sum(map(len, self._waiting)) > _MOST_WAITING_ROWS:
            self.flush()

    def flush(self) -> None:
        changes = rollup.total(self._waiting).filter(~rollup.is_empty())
        self._waiting = []
        for (_,), part in changes.sort("date").group_by(pl.col("date") // 64, maintain_order=True):
            self._apply(part)

    def _apply(self, changes: pl.DataFrame) -> None:
        (days,) = bulk.among(DailyUsage, "date", changes["date"].unique())
        owners = bulk.among(DailyUsage, "owner_id", changes["owner_id"].unique())
        stored = self._io.read(DailyUsage, [f"{days} AND {part}" for part in owners], rollup.NO_DAYS.columns)
        rows = rollup.total([changes, stored.join(changes, on=rollup.KEY, how="semi")]).sort(rollup.KEY)
        self._io.write(DailyUsage, rows.filter(~rollup.is_empty()), replace=True)
        # By whole key, so that the statement touches no row of another cluster's import.
        for (_, outcome), gone in rows.filter(rollup.is_empty()).group_by("date", "outcome"):
            (day,) = bulk.among(DailyUsage, "date", gone["date"].head(1))
            owners = bulk.among(DailyUsage, "owner_id", gone["owner_id"])
            self._io.delete(DailyUsage, [f"{day} AND outcome = '{outcome}' AND {part}" for part in owners])
