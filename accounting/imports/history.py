"""A cluster's records as they would be had only the standing imports been loaded.

An import said the first version of a record that it created. Of any other, it said what its `Sighting` tells,
or, if it has none, the version that it wrote.
"""

from collections.abc import Collection

import polars as pl
from django.db.models import Max

from accounting.common import bulk
from accounting.imports import records, sightings
from accounting.imports.models import Import, RecordVersion, Sighting
from scheduler.models.mirror import IDS_PER_CLUSTER
from scheduler.tables import Table, old

_NEVER = 2**62


class History:
    def __init__(self, *, cluster_id: int, without: Collection[int]) -> None:
        self._cluster_id = cluster_id
        imports = Import.objects.filter(cluster=cluster_id, turn__isnull=False)
        rows = list(imports.values_list("pk", "turn", "status", "continues"))
        self._parents = {pk: parent for pk, _, _, parent in rows}
        self._standing = {pk for pk, _, status, _ in rows if status == Import.Status.FINISHED} - {*without}
        self._turns = pl.DataFrame([row[:2] for row in rows], ["import_id", "turn"], orient="row")
        # Who answers for what each import said, and at which turn.
        standing = [(pk, turn) for pk, turn, _, _ in rows if pk in self._standing]
        speakers = [(each, pk, turn) for pk, turn in standing for each in self.read_by(pk)]
        schema = dict.fromkeys(("import_id", "speaker", "speaker_turn"), pl.Int64)
        self._speakers = pl.DataFrame(speakers, schema, orient="row")

    def read_by(self, import_id: int) -> list[int]:
        """Return the import's id, and those of the withdrawn ones whose files are the start of its own."""
        found = [import_id]
        while (parent := self._parents.get(found[-1])) and parent not in self._standing:
            found.append(parent)
        return found

    def heirs(self, import_id: int) -> list[int]:
        """Return the standing imports whose files begin with that of a withdrawn one."""
        return self._speakers.filter(import_id=import_id).sort("speaker_turn")["speaker"].to_list()

    def records_of(self, import_ids: Collection[int]) -> pl.Series:
        """Return the sorted ids of the records that these imports created, changed or confirmed."""
        imports = Import.objects.filter(cluster=self._cluster_id)
        versions = RecordVersion.objects.filter(superseded_by__in=import_ids)
        found = [pl.Series(versions.values_list("record_id", flat=True).iterator(), dtype=pl.Int64)]
        for entry in imports.filter(pk__in=import_ids):
            first = imports.filter(turn__lt=entry.turn).aggregate(last=Max("next_id"))["last"]
            first = first or self._cluster_id * IDS_PER_CLUSTER + 1
            found.append(pl.int_range(first, entry.next_id or first, dtype=pl.Int64, eager=True))
        seen = Sighting.objects.filter(seen_by__in=import_ids).values_list("packed", flat=True)
        found += [sightings.unpack(packed)["id"] for packed in seen.iterator()]
        return pl.concat(found).unique().sort()

    def replay(self, io: bulk.Bulk, table: Table, current: pl.DataFrame) -> pl.DataFrame:
        """Return the rows as the standing imports would have left them, without any that none has told of."""
        columns = current.columns
        said = (
            self._said(io, table, current)
            .join(self._speakers, on="import_id")
            .sort("speaker_turn", "turn", "order")
            .with_columns(import_id="speaker", round=pl.int_range(pl.len()).over("id"))
        )
        rounds = [part.select(columns) for part in said.sort("round").partition_by("round")]
        rows = rounds[0] if rounds else current.clear()
        settled = []
        for known in rounds[1:]:
            settled.append(rows.join(known, on="id", how="anti"))
            merged = records.merge(table, known, rows)
            as_stored = (old(name).alias(name) for name in columns[1:])
            unchanged = merged.filter(~pl.col("_changed")).select("id", *as_stored)
            rows = pl.concat([merged.filter("_changed").select(columns), unchanged])
        return pl.concat([*settled, rows])

    def _said(self, io: bulk.Bulk, table: Table, current: pl.DataFrame) -> pl.DataFrame:
        """Return each version of these records that a file had, with its import's `turn` and its `order`."""
        versions, seen = self._versions(io, table, current), self._sightings(io, table, current["id"])
        written = versions.with_columns(is_first=pl.col("id").is_first_distinct())
        written = written.unique(["id", "import_id"], keep="first").join(self._turns, on="import_id")
        unseen = written.filter(~pl.col("is_first")).join(seen, on=["id", "import_id"], how="anti")
        # An import left the version that was the first to be superseded after its turn.
        left = seen.sort("turn").join_asof(
            versions.drop("import_id", "line"),
            left_on="turn",
            right_on="until",
            by="id",
            strategy="forward",
            check_sortedness=False,
        )
        whole = pl.concat([written.filter("is_first"), unseen]).with_columns(order=pl.lit(0, pl.Int64))
        parts = (whole, sightings.restore(table, left))
        return pl.concat(part.select(*current.columns, "turn", "order") for part in parts)

    def _versions(self, io: bulk.Bulk, table: Table, current: pl.DataFrame) -> pl.DataFrame:
        """Return the versions, oldest first, each with the last turn, `until`, after which it stood."""
        kept = io.read(RecordVersion, bulk.among(RecordVersion, "record_id", current["id"]))
        kept = kept.join(self._turns, left_on="superseded_by_id", right_on="import_id").sort("id")
        earlier = kept.select(
            pl.col("record").str.json_decode(pl.Struct(current.schema)).struct.unnest(),
            until=pl.col("turn") - 1,
        )
        versions = pl.concat([earlier, current.with_columns(until=pl.lit(_NEVER, pl.Int64))])
        return versions.sort("until", maintain_order=True)

    def _sightings(self, io: bulk.Bulk, table: Table, ids: pl.Series) -> pl.DataFrame:
        end = (self._cluster_id + 1) * IDS_PER_CLUSTER
        near = f"mirror = '{table.model}' AND last_id BETWEEN {ids[0]} AND {end} AND first_id <= {ids[-1]}"
        holders = io.read(Sighting, [near], ("id", "seen_by_id"))
        holders = holders.join(self._speakers, left_on="seen_by_id", right_on="import_id", how="semi")
        found = [pl.DataFrame(schema=dict.fromkeys(("id", "line", "import_id", "order"), pl.Int64))]
        for some in holders.iter_slices(100):
            rows = io.read(Sighting, bulk.among(Sighting, "id", some["id"]), ("id", "seen_by_id", "packed"))
            found += [
                sightings.unpack(packed)
                .filter(pl.col("id").is_in(ids.implode()))
                .with_columns(import_id=pl.lit(import_id, pl.Int64), order=pl.lit(order, pl.Int64))
                for order, import_id, packed in rows.iter_rows()
            ]
        return pl.concat(found, how="diagonal_relaxed").join(self._turns, on="import_id")
