"""The writing of one file's batches into one cluster, inside the import's transaction."""

from collections.abc import Iterable
from datetime import UTC, datetime

import polars as pl
from django.db.models import Max

from accounting.backfill.operations import record_snapshot
from accounting.common.bulk import Bulk
from accounting.imports import facts
from accounting.imports.explaining import Tally
from accounting.imports.models import Import
from accounting.imports.pseudonyms import Pseudonyms
from accounting.imports.records import RecordStore
from accounting.imports.runs import RunWriter
from accounting.usage.runs import shards
from scheduler.facts import NODES, QUEUE
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.models.mirror import IDS_PER_CLUSTER
from scheduler.reading.batches import Batch, Reject
from scheduler.schedulers import Scheduler

MOST_REJECTS = 100_000
MOST_REJECTED_TEXT = 2**26
MOST_WARNINGS = 50
MOST_CLUSTERS = 100


def first_free_id(cluster: Cluster) -> int:
    last: int | None = cluster.imports.aggregate(last=Max("next_id"))["last"]
    return last or cluster.pk * IDS_PER_CLUSTER + 1


class Loading:
    """The writing of one file's records, runs and sums. It fills in the counts and warnings of `entry`."""

    def __init__(self, *, entry: Import, cluster: Cluster, scheduler: Scheduler, is_first: bool) -> None:
        self._entry, self._cluster, self._scheduler = entry, cluster, scheduler
        # A file of several clusters is read once for each. The first takes what names no cluster.
        self._is_first = is_first
        self.rejects: list[Reject] = []
        self._rejected_text = 0
        self.tally = Tally()
        self.first_id = 0  # the id of its first new record
        self._shards_changed = self._has_shards = False

    def load(self, batches: Iterable[Batch]) -> None:
        entry, cluster = self._entry, self._cluster
        self.first_id = next_id = first_free_id(cluster)
        pseudonyms = Pseudonyms()
        with Bulk() as io:
            records = RecordStore(io, cluster, import_id=entry.pk, next_id=next_id)
            runs = RunWriter(io=io, cluster_id=cluster.pk, import_id=entry.pk)
            for read in batches:
                batch = pseudonyms.applied(read, self._scheduler.tables, records, cluster_id=cluster.pk)
                self._keep_rejects(batch.rejects)
                own = {name: self._own(frame) for name, frame in batch.records.items()}
                has_records = any(len(own.get(table.model, ())) for table in self._scheduler.tables)
                if has_records:
                    self._store(own, batch.nested, records, runs)
                for name, store in facts.STORES.items():
                    if len(own.get(name, ())):
                        io.wait()
                        entry.facts = sorted({*entry.facts, name})
                        counts = store(cluster, own[name], records.warn)
                        # Facts that come with records only restate them.
                        if not has_records:
                            self._count(**counts)
                if len(own.get(NODES, ())):
                    self._shards_changed |= shards.store_divisions(cluster, own[NODES])
                if len(own.get(QUEUE, ())):
                    record_snapshot(io=io, cluster=cluster, jobs=own[QUEUE], warn=records.warn)
                    entry.snapshot_at = datetime.fromtimestamp(own[QUEUE]["observed_at"][0], UTC)
                    # Where a queue has no mirror, its jobs are the records.
                    if not has_records:
                        self._count(new=own[QUEUE]["job_number"].count())
                entry.warnings = list(dict.fromkeys(entry.warnings + batch.warnings + records.warnings))
                del entry.warnings[MOST_WARNINGS:]
                entry.unshown = sorted({*entry.unshown, *batch.unshown, *records.unshown_resources})
            self._recount_shards(io, runs)
            runs.finish()
        entry.next_id = records.next_id
        if self._has_shards:
            entry.warnings += shards.unsized_hints([cluster.pk])

    def _recount_shards(self, io: Bulk, runs: RunWriter) -> None:
        """Size the shards of stored runs that came before their size was known."""
        for ids in shards.runs_to_recount(io, self._cluster, after_news=self._shards_changed):
            # The runs of another scheduler have no records here, and must stay.
            found = RecordStore(io, self._cluster, import_id=self._entry.pk).runs_of(ids, self._scheduler)
            runs.restate(found, among=found["id"], void=())

    def _store(
        self, batch: dict[str, pl.DataFrame], nested: frozenset[str], records: RecordStore, runs: RunWriter
    ) -> None:
        first_new_id = records.next_id
        nothing = pl.DataFrame(schema={"line": pl.Int64})
        changes = [records.stage(table, batch.get(table.model, nothing)) for table in self._scheduler.tables]
        found = self._scheduler.derive({change.table.model: change.current for change in changes}, records)
        changed_runs = runs.stage(found, first_new_id=first_new_id)
        self._has_shards |= bool(found["shards"].sum())
        is_news = (pl.col("id") >= first_new_id) | pl.col("id").is_in(changed_runs.implode())
        self.tally.add(found.drop_nulls("mirror").select(Tally.sums(is_news)).row(0))
        # A snapshot names jobs that have runs, but says nothing of those runs.
        self._entry.has_runs |= len(changed_runs) > 0 or not all(change.is_live for change in changes)
        records.write()
        runs.write()
        for change in changes:
            if change.table.counted and change.table.model not in nested:
                changed = pl.concat([change.updated["id"], changed_runs])
                new, updated = len(change.new), int(change.current["id"].is_in(changed.implode()).sum())
                self._count(new, updated, len(batch.get(change.table.model, nothing)) - new - updated)

    def _count(self, new: int = 0, updated: int = 0, unchanged: int = 0) -> None:
        self._entry.new += new
        self._entry.updated += updated
        self._entry.unchanged += unchanged

    def _own(self, records: pl.DataFrame) -> pl.DataFrame:
        if "cluster" not in records or self._entry.options["cluster"]:
            return records
        if self._is_first:
            names = records["cluster"].drop_nulls().unique(maintain_order=True).to_list()
            others = dict.fromkeys(self._entry.other_clusters + names)
            self._entry.other_clusters = [name for name in others if name != self._cluster.name]
            if len(self._entry.other_clusters) >= MOST_CLUSTERS:
                raise Refused(f"The file names more than {MOST_CLUSTERS} clusters. Are its columns right?")
        return records.filter((pl.col("cluster") == self._cluster.name).fill_null(self._is_first))

    def _keep_rejects(self, rejects: list[Reject]) -> None:
        if not rejects or not self._is_first:
            return
        self.rejects += sorted(rejects)
        self._entry.rejected += len(rejects)
        self._rejected_text += sum(len(reject.text) for reject in rejects)
        first = self.rejects[0]
        if self._entry.options["strict"]:
            raise Refused(f"The import is strict, and line {first.line} is bad: {first.reason}.")
        if len(self.rejects) > MOST_REJECTS or self._rejected_text > MOST_REJECTED_TEXT:
            del self.rejects[100:]
            raise Refused(
                f"The bad lines pass the limit of {MOST_REJECTS:,} or 64 MiB. "
                f"The first is line {first.line}: {first.reason}."
            )
