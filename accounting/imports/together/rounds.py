"""The writing of many files' records in a few batches.

Records of different families never meet, so only each family's files need keep their order. The first round
has each family's records from the first file that has any, the second those from its next file, and so on.
Most jobs are in one or two files, and the longest in a few more.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import polars as pl
from django.db.models import Q

from accounting.common.bulk import Bulk
from accounting.imports import mending, sharing, sightings
from accounting.imports.explaining import Tally
from accounting.imports.loading import first_free_id
from accounting.imports.models import Import, SharedRun, Sighting
from accounting.imports.pseudonyms import Pseudonyms
from accounting.imports.records import Change, RecordStore, keep_versions
from accounting.imports.runs import RunWriter
from accounting.imports.together.reading import Reading, ShortFile
from accounting.usage.models import Owner, Run
from accounting.usage.resources import UNSIZED_SHARDS
from accounting.usage.runs import attachments, shards
from scheduler.models import Cluster
from scheduler.reading.batches import FILE, LINES_PER_FILE, Batch
from scheduler.tables import Table

# What `derive` sees as the import of a round's records, whichever file each is from.
_PRESENT = -1
_OWN_LINE = pl.col("line") % LINES_PER_FILE


class NotTogether(Exception):
    """Loading these files one by one might give another result."""


class Rounds:
    """The writing of the files' records, runs and sums. It fills in the counts of their entries."""

    def __init__(self, reading: Reading, cluster: Cluster, pairs: Sequence[tuple[ShortFile, Import]]) -> None:
        self._reading, self._scheduler, self._cluster = reading, reading.scheduler, cluster
        self._files = {file.number: file for file, _ in pairs}
        self._entries = {file.number: entry for file, entry in pairs}
        self.tallies = defaultdict[int, Tally](Tally)
        self._has_shards = False

    def load(self) -> None:
        cluster, records = self._cluster, self._reading.records(list(self._files.values()))
        self._waiting = mending.waiting_lines(next(iter(self._entries.values())))
        self._attached = pl.Series(attachments.submit_times(cluster_id=cluster.pk), dtype=pl.Int64)
        self._has_neighbours = Cluster.objects.count() > 1
        pseudonyms = Pseudonyms()
        imports = {number: entry.pk for number, entry in self._entries.items()}
        with Bulk() as io:
            if next(shards.runs_to_recount(io, cluster, after_news=False), None) is not None:
                raise NotTogether
            store = _Store(io, cluster, imports=imports, ids=self._reserve_ids(records))
            runs = RunWriter(io=io, cluster_id=cluster.pk, import_id=_PRESENT)
            for lines, numbers in self._plan(records, store):
                own = {
                    name: rows.filter(pl.col("line").is_in(lines.implode())) for name, rows in records.items()
                }
                batch = pseudonyms.applied(Batch(own), self._scheduler.tables, store, cluster_id=cluster.pk)
                file = pl.col("job_number").replace_strict(*numbers, return_dtype=pl.Int64)
                runs.import_id = file.replace_strict(imports, return_dtype=pl.Int64)
                self._check(io, self._store(batch.records, store, runs, file))
            store.finish()
            runs.finish()
        unsized = Owner.objects.filter(cluster=cluster, gpu_type=UNSIZED_SHARDS)
        if store.warnings or store.unshown_resources or (self._has_shards and unsized.exists()):
            raise NotTogether
        if any(entry.new or entry.updated for entry in self._entries.values()):
            attachments.reattach(cluster_id=cluster.pk)

    def _reserve_ids(self, records: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        """Return the `id` for each `line`, should its record be new.

        So ids keep the order that they would have had, and each import has a range of its own, with gaps.
        """
        lines = pl.concat(rows.select("line", FILE) for rows in records.values())
        counts, next_id = _by_file(lines), first_free_id(self._cluster)
        ids = lines.sort("file", maintain_order=True).select("line", id=pl.int_range(pl.len()) + next_id)
        for number, entry in self._entries.items():
            entry.next_id = next_id = next_id + counts[number]
            entry.has_runs = counts[number] > 0
        return ids

    def _plan(
        self, records: Mapping[str, pl.DataFrame], store: RecordStore
    ) -> list[tuple[pl.Series, pl.DataFrame]]:
        """Return each round's lines, and the file that speaks for each job number in it."""
        assert self._scheduler.families
        kin = self._scheduler.families(records, store)
        lines = kin.drop_nulls("line").with_columns(FILE)
        if kin["job_number"].has_nulls():
            raise NotTogether
        numbers = kin.select("job_number", "family").unique()
        lines = lines.with_columns(round=pl.col("file").rank("dense").over("family")).sort("round")
        return [
            (own["line"], numbers.join(own.select("family", "file").unique(), on="family").drop("family"))
            for own in lines.partition_by("round")
        ]

    def _store(
        self, batch: Mapping[str, pl.DataFrame], store: RecordStore, runs: RunWriter, file: pl.Expr
    ) -> pl.DataFrame:
        """Write one round, and return its new and changed runs."""
        changes = [store.stage(table, batch[table.model]) for table in self._scheduler.tables]
        found = self._scheduler.derive({change.table.model: change.current for change in changes}, store)
        # New ids lie among the stored ones, so every run is looked up.
        changed_runs = runs.stage(found.with_columns(_OWN_LINE), first_new_id=2**62)
        self._has_shards |= bool(found["shards"].sum())
        is_news = pl.col("id").is_in(
            pl.concat([changed_runs, *(each.new["id"] for each in changes)]).implode()
        )
        for number, *counts in found.group_by(file).agg(Tally.sums(is_news)).rows():
            self.tallies[number].add(counts)
        for change in changes:
            self._count(change, batch[change.table.model], changed_runs)
        store.write()
        runs.write()
        return found.filter(is_news)

    def _count(self, change: Change, records: pl.DataFrame, changed_runs: pl.Series) -> None:
        changed = pl.col("id").is_in(pl.concat([change.updated["id"], changed_runs]).implode())
        new, updated = _by_file(change.new), _by_file(change.current.filter(changed))
        for number, count in _by_file(records).items():
            entry = self._entries[number]
            entry.new += new[number]
            entry.updated += updated[number]
            entry.unchanged += count - new[number] - updated[number]

    def _check(self, io: Bulk, runs: pl.DataFrame) -> None:
        """Give up if these runs bear on another cluster's, on a bad line or on what staff have attached.

        What an import does about those depends on all that came before it.
        """
        if runs["submitted_at"].is_in(self._attached.implode()).any():
            raise NotTogether
        if self._has_neighbours:
            sharing.note_runs(io, self._cluster.pk, runs["id"])
            io.wait()
            if SharedRun.objects.exists():
                raise NotTogether
        if self._waiting:
            io.wait()
            zone = self._reading.options.reading(self._cluster, modified_at=0).zone
            for some in runs.iter_slices(10_000):
                own = Run.objects.filter(pk__in=some["id"].to_list())
                if mending.mended_lines(self._waiting, own, new=Q(), zone=zone):
                    raise NotTogether


def _by_file(rows: pl.DataFrame) -> Counter[int]:
    return Counter(dict(rows.group_by(FILE).len().iter_rows()))


class _Store(RecordStore):
    """A store whose staged records get their own imports and lines as they are written."""

    def __init__(self, io: Bulk, cluster: Cluster, *, imports: Mapping[int, int], ids: pl.DataFrame) -> None:
        super().__init__(io, cluster, import_id=_PRESENT)
        self._origin = (FILE.replace_strict(imports, return_dtype=pl.Int64).alias("import_id"), _OWN_LINE)
        self._ids = ids
        self._differences = defaultdict[Table, list[pl.DataFrame]](list)

    def write(self) -> None:
        for change in self._staged.values():
            change.new, change.updated = (
                rows.with_columns(self._origin) for rows in (change.new, change.updated)
            )
            by = change.superseded.select("id").join(change.updated, on="id", maintain_order="left")
            keep_versions(self._io, change.table, change.superseded, superseded_by=by["import_id"])
            change.superseded = change.superseded.clear()
        super().write()

    def finish(self) -> None:
        for table, parts in self._differences.items():
            differences = pl.concat(parts, how="diagonal").with_columns(self._origin)
            self._io.write(Sighting, sightings.pack(table, differences))

    def _numbered(self, table: Table, new: pl.DataFrame) -> pl.DataFrame:
        return new.drop("id").join(self._ids, on="line", maintain_order="left").select(new.columns)

    def _sightings(self, table: Table, differences: pl.DataFrame) -> pl.DataFrame:
        self._differences[table].append(differences)
        return pl.DataFrame()
