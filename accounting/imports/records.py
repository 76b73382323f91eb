"""The upkeep of one cluster's mirrors during one import."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl
from django.apps import apps

from accounting.common import bulk
from accounting.imports import sightings
from accounting.imports.models import RecordVersion, Sighting
from scheduler.models import Cluster
from scheduler.models.mirror import IDS_PER_CLUSTER
from scheduler.reading import frames
from scheduler.registry import SCHEDULERS
from scheduler.schedulers import Scheduler
from scheduler.tables import Table, old

TABLES = [table for scheduler in SCHEDULERS for table in scheduler.tables]
# The most stored records whose runs are derived again in one step.
RECORDS_AT_ONCE = 20_000
_SCANNED_PER_LOOKUP = 200
_BOOKKEEPING = ("id", "cluster_id", "import_id", "line")


def mirror(table: Table) -> bulk.Model:
    return apps.get_model("scheduler", table.model)


def _time(seconds: int) -> str:
    return bulk.literal(datetime.fromtimestamp(seconds, UTC))


def _row_columns(table: Table) -> tuple[str, ...]:
    return (*_BOOKKEEPING, *table.columns)


def merge(table: Table, known: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Merge each record with its stored version, and mark whether it is `_live` and has `_changed`."""
    pairs = known.join(stored, on="id", suffix="_old", maintain_order="left")
    merged = table.merge(pairs.with_columns(_live=table.is_live()))
    compared = table.columns.keys() - table.incidental
    return merged.with_columns(
        # A passing state leaves the record with the import that created or last really changed it.
        *(pl.when("_live").then(old(name)).otherwise(name).alias(name) for name in ("import_id", "line")),
        _changed=pl.any_horizontal(pl.col(name).ne_missing(old(name)) for name in compared),
    )


def keep_versions(io: bulk.Bulk, table: Table, rows: pl.DataFrame, *, superseded_by: int | pl.Series) -> None:
    if len(rows):
        versions = rows.select(
            record=pl.struct(pl.all()).struct.json_encode(),
            record_id="id",
            mirror=pl.lit(table.model),
            superseded_by_id=pl.lit(superseded_by),
        )
        io.write(RecordVersion, versions)


@dataclass
class Change:
    """The effect of a batch on one mirror."""

    table: Table
    current: pl.DataFrame  # each record that the batch names, as it now stands
    new: pl.DataFrame
    updated: pl.DataFrame
    superseded: pl.DataFrame
    is_live: bool  # the batch has only passing states for this mirror
    sightings: pl.DataFrame = field(default_factory=pl.DataFrame)


class RecordStore:
    """The `Store` that schedulers' matching and `derive` steps read. Staged changes show at once."""

    def __init__(self, io: bulk.Bulk, cluster: Cluster, *, import_id: int, next_id: int = 0) -> None:
        self.settings, self.import_id, self.next_id = cluster.settings, import_id, next_id
        self.warnings: list[str] = []
        self.unshown_resources: set[str] = set()
        self._io, self._cluster_id = io, cluster.pk
        self._staged: dict[str, Change] = {}
        self._highest: dict[tuple[str, str], int] = {}

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def unshown(self, resource: str) -> None:
        self.unshown_resources.add(resource)

    def find(
        self, table: Table, column: str, values: pl.Series, *, only: Sequence[str] = (), unset: str = ""
    ) -> pl.DataFrame:
        columns = only or _row_columns(table)
        values = values.drop_nulls()
        if values.is_empty():
            return self._io.read(mirror(table), [], columns)
        values = values.unique()
        # Ids and times mostly grow, so a new file's values rarely need looking up.
        possible = values.filter(values <= self._highest_stored(table, column)).sort()
        scope = f"cluster_id = {self._cluster_id}" + (f" AND {bulk.quote(unset)} IS NULL" if unset else "")
        conditions = [f"{scope} AND {part}" for part in bulk.among(mirror(table), column, possible)]
        found = self._io.read(mirror(table), conditions, columns)
        if (staged := self._staged.get(table.model)) and len(staged.current):
            wanted = pl.col(column).is_in(values.implode()) & (pl.col(unset).is_null() if unset else True)
            found = found.join(staged.current.select("id"), on="id", how="anti")
            found = pl.concat([found, staged.current.filter(wanted).select(columns)])
        return found

    def maybe_stored(self, table: Table, records: pl.DataFrame) -> pl.DataFrame:
        # Once job numbers have wrapped, only the start tells that a record is new. But it has no index.
        used = (records[table.key[0]] <= self._highest_stored(table, table.key[0])).sum()
        is_worth_a_scan = used * _SCANNED_PER_LOOKUP > self.next_id % IDS_PER_CLUSTER
        if table.start in table.key and (is_worth_a_scan or (table.model, table.start) in self._highest):
            return records.filter(
                (pl.col(table.start) <= self._highest_stored(table, table.start)).fill_null(True)
            )
        return records

    def highest(self, table: Table, column: str, *, below: int | None = None) -> int | None:
        more = "" if below is None else f" AND {bulk.quote(column)} < {_time(below)}"
        return self._io.highest(mirror(table), column, f"cluster_id = {self._cluster_id}{more}")

    def above(self, table: Table, column: str, moment: int, *, only: Sequence[str]) -> pl.DataFrame:
        condition = f"cluster_id = {self._cluster_id} AND {bulk.quote(column)} > {_time(moment)}"
        return self._io.read(mirror(table), [condition], only)

    def rows(self, table: Table, ids: pl.Series) -> pl.DataFrame:
        model = mirror(table)
        return self._io.read(model, bulk.among(model, "id", ids), _row_columns(table)).sort("id")

    def runs_of(self, ids: pl.Series, scheduler: Scheduler) -> pl.DataFrame:
        """Derive the runs of these stored records, each with its record's import and line."""
        rows = {table.model: self.rows(table, ids) for table in scheduler.tables}
        origins = pl.concat(frame.select("id", "import_id", "line") for frame in rows.values())
        return scheduler.derive(rows, self).drop_nulls("mirror").drop("line").join(origins, on="id")

    def stage(self, table: Table, records: pl.DataFrame) -> Change:
        if records.is_empty():
            nothing = self._io.read(mirror(table), [], _row_columns(table))
            return Change(table, nothing, nothing, nothing, nothing, is_live=True)
        records = frames.complete(records, table.columns).select("line", *table.columns)
        records = table.match(table.latest(records, table.key), self)
        records = records.with_columns(
            cluster_id=pl.lit(self._cluster_id, pl.Int64), import_id=pl.lit(self.import_id, pl.Int64)
        ).select(_row_columns(table))

        new = self._numbered(table, records.filter(pl.col("id").is_null()))
        known = table.latest(records.filter(pl.col("id").is_not_null()), ["id"])
        change = Change(table, new, new, known, known, is_live=table.lasting(new).is_empty())
        if len(known):
            stored = self.rows(table, known["id"])
            merged = merge(table, known, stored)
            change.is_live &= merged["_live"].all()
            updated = merged.filter("_changed")
            change.updated = updated.select(records.columns)
            change.current = pl.concat([new, merged.select(records.columns)])
            # A version that this same import wrote was never seen by anyone.
            replaced = updated.filter(pl.col("import_id") != old("import_id"))
            change.superseded = stored.join(replaced, on="id", how="semi")
            after = pl.concat([change.updated, stored.join(updated, on="id", how="anti")])
            change.sightings = self._sightings(table, sightings.compare(table, table.lasting(known), after))
        self._staged[table.model] = change
        return change

    def write(self) -> None:
        for change in self._staged.values():
            model = mirror(change.table)
            self._io.write(model, change.new)
            self._io.write(model, change.updated, replace=True)
            keep_versions(self._io, change.table, change.superseded, superseded_by=self.import_id)
            self._io.write(Sighting, change.sightings)
            for (name, column), highest in self._highest.items():
                if name == change.table.model:
                    written = change.current.select(pl.max(column)).item()
                    self._highest[name, column] = max(highest, written or -1)
        self._staged = {}

    def _numbered(self, table: Table, new: pl.DataFrame) -> pl.DataFrame:
        first, self.next_id = self.next_id, self.next_id + len(new)
        return new.with_columns(id=pl.int_range(first, self.next_id, dtype=pl.Int64))

    def _sightings(self, table: Table, differences: pl.DataFrame) -> pl.DataFrame:
        return sightings.pack(table, differences)

    def _highest_stored(self, table: Table, column: str) -> int:
        if (table.model, column) not in self._highest:
            highest = self.highest(table, column)
            self._highest[table.model, column] = -1 if highest is None else highest
        return self._highest[table.model, column]
