"""The rewriting of the records, runs and sums that withdrawn imports had a part in."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from zoneinfo import ZoneInfo

import polars as pl
from django.conf import settings

from accounting.common import bulk
from accounting.imports import records
from accounting.imports.history import History
from accounting.imports.records import RECORDS_AT_ONCE, RecordStore, mirror
from accounting.imports.runs import Restated, RunWriter
from accounting.usage.sums import rollup
from scheduler.models import Cluster
from scheduler.schedulers import Scheduler
from scheduler.tables import Table


@dataclass
class RunChanges:
    removed: int = 0
    restored: int = 0  # to what the other files say of them
    kept: int = 0  # because other files say the same
    core_seconds: Counter[date] = field(default_factory=Counter)  # by the first day of each month


def replay(
    *, cluster: Cluster, scheduler: Scheduler, history: History, void: Collection[int], withdrawal_id: int
) -> RunChanges:
    """Rebuild the records that the `void` imports touched from the other imports.

    Whatever is replaced keeps a version, superseded by the withdrawal. The caller holds the lock.
    """
    ids, changes = history.records_of(void), RunChanges()
    # A job can be derived with each lot that holds one of its steps.
    restored, kept = [ids.clear()], [ids.clear()]
    with bulk.Bulk() as io:
        writer = RunWriter(io=io, cluster_id=cluster.pk, import_id=withdrawal_id)
        store = partial(RecordStore, io, cluster, import_id=withdrawal_id)
        for start in range(0, len(ids), RECORDS_AT_ONCE):
            lot, to_come = ids.slice(start, RECORDS_AT_ONCE), ids.slice(start + RECORDS_AT_ONCE)
            before = {table.model: store().rows(table, lot) for table in scheduler.tables}
            neighbours = _runs_resting_on(before, scheduler, store())
            for table in scheduler.tables:
                if len(rows := before[table.model]):
                    _rewrite(io, table, rows, history.replay(io, table, rows), withdrawal_id)
            among = pl.concat([lot, neighbours.filter(~neighbours.is_in(to_come.implode()))]).unique().sort()
            restated = writer.restate(store().runs_of(among, scheduler), among=among, void=void)
            changes.removed += len(restated.before.join(restated.after, on="id", how="anti"))
            restored.append(restated.after["id"])
            kept.append(restated.kept["id"])
            _add_usage(changes.core_seconds, restated)
        writer.finish()
    changes.restored = pl.concat(restored).n_unique()
    changes.kept = pl.concat(restored + kept).n_unique() - changes.restored
    return changes


def _rewrite(
    io: bulk.Bulk, table: Table, before: pl.DataFrame, after: pl.DataFrame, withdrawal_id: int
) -> None:
    superseded = before.join(after, on=before.columns, how="anti", nulls_equal=True)
    records.keep_versions(io, table, superseded, superseded_by=withdrawal_id)
    io.delete(mirror(table), bulk.among(mirror(table), "id", before.join(after, on="id", how="anti")["id"]))
    io.write(mirror(table), after.join(superseded, on="id", how="semi"), replace=True)


def _runs_resting_on(rows: Mapping[str, pl.DataFrame], scheduler: Scheduler, store: RecordStore) -> pl.Series:
    """Return the ids of the runs that an import would derive, had it changed these rows."""
    changed = {
        model: frame.with_columns(import_id=pl.lit(store.import_id, pl.Int64))
        for model, frame in rows.items()
    }
    return scheduler.derive(changed, store)["id"]


def _add_usage(months: Counter[date], restated: Restated) -> None:
    month = bulk.as_date().dt.month_start()
    for sign, runs in ((-1, restated.before), (1, restated.after)):
        days = rollup.daily_rows(runs, ZoneInfo(settings.TIME_ZONE))
        months.update(dict(days.group_by(month).agg(pl.sum("core_seconds") * sign).iter_rows()))
