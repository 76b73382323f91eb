"""The storing of neutral runs, with their owners, their earlier versions and their days."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from accounting.common import bulk
from accounting.imports.daily import DailyWriter
from accounting.usage.models import Owner, Run, RunVersion
from accounting.usage.runs import shards
from accounting.usage.sums import unit_limit
from scheduler.runs import FACTS, OWNER

_COMPARED = ("owner_id", *FACTS)


class Restated(NamedTuple):
    before: pl.DataFrame  # the runs that went or changed
    after: pl.DataFrame  # what the latter became
    kept: pl.DataFrame  # those that only name another import


class RunWriter:
    def __init__(self, *, io: bulk.Bulk, cluster_id: int, import_id: int) -> None:
        self._io, self._cluster_id = io, cluster_id
        # Where several imports share a batch, this tells each run's from its `job_number`.
        self.import_id: int | pl.Expr = import_id
        self._daily = DailyWriter(io, cluster_id=cluster_id)
        self._check_units = unit_limit.LoadCheck(io, cluster_id)
        self._owners = self._read_owners(after=0)
        self._new = self._updated = self._before = self._gone = pl.DataFrame()

    def stage(self, runs: pl.DataFrame, *, first_new_id: int) -> pl.Series:
        """Compare runs with the stored ones, and return the ids of those that differ.

        A row with no `mirror` says that its record has no run, so any that is stored goes.
        """
        ids, runs = runs["id"], runs.drop_nulls("mirror")
        runs = self._with_owners(runs).with_columns(cluster_id=self._cluster_id, import_id=self.import_id)
        stored = self._io.read(Run, bulk.among(Run, "id", ids.filter(ids < first_new_id)))
        self._new = runs.join(stored, on="id", how="anti").sort("id")
        differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_old")) for name in _COMPARED)
        self._updated = runs.join(stored, on="id", suffix="_old").filter(differs).select(runs.columns)
        self._gone = stored.join(runs, on="id", how="anti")
        self._before = pl.concat([stored.join(self._updated, on="id", how="semi"), self._gone])
        self._check_units(self._new)
        self._check_units(self._updated)
        return self._updated["id"]

    def write(self) -> None:
        self._io.delete(Run, bulk.among(Run, "id", self._gone["id"]))
        self._io.write(Run, self._new)
        self._io.write(Run, self._updated, replace=True)
        versions = self._before.filter(pl.col("import_id") != self.import_id).rename({"id": "run_id"})
        self._io.write(RunVersion, versions.with_columns(superseded_by_id=self.import_id))
        self._daily.exchange(before=self._before, after=pl.concat([self._new, self._updated]))

    def restate(self, runs: pl.DataFrame, *, among: pl.Series, void: Collection[int]) -> Restated:
        """Make `runs`, each with its `import_id`, the only ones among those ids. The old keep a version.

        A run that doesn't differ stays as it is, unless it names one of the `void` imports.
        """
        runs = self._with_owners(runs).with_columns(cluster_id=self._cluster_id)
        stored = self._io.read(Run, bulk.among(Run, "id", among))
        # A run that comes back is new to the closings that were made without it.
        is_stored = pl.col("id").is_in(stored["id"].implode())
        origin = pl.when(is_stored).then("import_id").otherwise(self.import_id)
        runs = runs.with_columns(import_id=origin).select(stored.columns).cast(stored.schema)
        differing = runs.join(stored, on=["id", *_COMPARED], how="anti", nulls_equal=True)
        kept = stored.filter(pl.col("import_id").is_in(void)).join(differing, on="id", how="anti")
        kept = runs.join(kept, on="id", how="semi")
        removed = stored.join(runs, on="id", how="anti")
        before = pl.concat([removed, stored.join(differing, on="id", how="semi")])
        versions = pl.concat([before, stored.join(kept, on="id", how="semi")]).rename({"id": "run_id"})
        self._io.write(RunVersion, versions.with_columns(superseded_by_id=self.import_id))
        self._io.delete(Run, bulk.among(Run, "id", removed["id"]))
        self._io.write(Run, pl.concat([differing, kept]), replace=True)
        self._daily.exchange(before=before, after=differing)
        return Restated(before, differing, kept)

    def finish(self) -> None:
        self._daily.flush()

    def _with_owners(self, runs: pl.DataFrame) -> pl.DataFrame:
        runs, names = shards.sized(runs, self._io, self._cluster_id), list(OWNER)
        unknown = runs.select(names).unique().join(self._owners, on=names, how="anti")
        if len(unknown):
            self._io.write(Owner, unknown.sort(names).with_columns(cluster_id=self._cluster_id))
            newest = self._owners.select(pl.max("owner_id")).item() or 0
            self._owners = pl.concat([self._owners, self._read_owners(after=newest)])
        return runs.join(self._owners, on=names, maintain_order="left").drop(names)

    def _read_owners(self, *, after: int) -> pl.DataFrame:
        condition = f"cluster_id = {self._cluster_id} AND id > {after}"
        return self._io.read(Owner, [condition], ("id", *OWNER)).rename({"id": "owner_id"})
