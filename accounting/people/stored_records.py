"""Rewrites what imports have stored in bulk: mirrors, their earlier versions, sightings and runs."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl
from django.db.models import JSONField, Model

from accounting.common import bulk
from accounting.imports import sightings
from accounting.imports.models import RecordVersion, Sighting
from accounting.imports.records import mirror
from scheduler.models.mirror import IDS_PER_CLUSTER
from scheduler.tables import Table

_ROWS_AT_ONCE = 20_000
# It takes some rows of one cluster, with their `id`, and that cluster's id.
Change = Callable[[pl.DataFrame, int], pl.DataFrame]


class StoredRecords:
    def __init__(self, io: bulk.Bulk) -> None:
        self._io, self.counts = io, Counter[str]()

    def rewrite(self, model: type[Model], columns: Sequence[str], change: Change) -> None:
        for page in self._pages(model, "1 = 1", ("id", "cluster_id", *columns)):
            for (cluster_id,), rows in page.group_by("cluster_id"):
                alike = defaultdict(list)
                for at, values in _differences(rows, change(rows, cluster_id)):
                    alike[tuple(values.items())].append(rows["id"][at])
                for pairs, ids in alike.items():
                    self._update(model, ids, {name: _for_model(model, name, value) for name, value in pairs})

    def rewrite_versions(self, table: Table, columns: Sequence[str], change: Change) -> None:
        fields = pl.Struct(bulk.schema(mirror(table), ("id", "cluster_id", *columns)))
        for page in self._pages(RecordVersion, f"mirror = '{table.model}'", ("id", "record")):
            decoded = page["record"].str.json_decode(fields).struct.unnest()
            for (cluster_id,), rows in decoded.with_row_index("place").group_by("cluster_id"):
                for at, values in _differences(rows, change(rows, cluster_id)):
                    pk, text = page.row(rows["place"][at])
                    self._update(RecordVersion, [pk], {"record": json.dumps(json.loads(text) | values)})

    def rewrite_sightings(self, table: Table, columns: Sequence[str], change: Change) -> None:
        """Rewrite sightings. `change` gets only the columns in which the file differed from the store."""
        for pk in list(Sighting.objects.filter(mirror=table.model).values_list("pk", flat=True)):
            packed = sightings.unpack(Sighting.objects.values_list("packed", flat=True).get(pk=pk))
            if said := [name for name in columns if f"{name}_said" in packed]:
                before = packed.select("id", **{name: f"{name}_said" for name in said})
                after = change(before, before["id"][0] // IDS_PER_CLUSTER).select(before.columns)
                if not after.equals(before):
                    packed = packed.with_columns(after[name].alias(f"{name}_said") for name in said)
                    Sighting.objects.filter(pk=pk).update(packed=sightings.repack(packed))

    def _pages(self, model: type[Model], condition: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        # Free text makes these rows too wide for the pages of `Bulk`.
        last = 0
        while len(
            page := self._io.read(
                model, [f"{condition} AND id > {last} ORDER BY id LIMIT {_ROWS_AT_ONCE}"], columns
            )
        ):
            self._io.wait()
            yield page
            last = page["id"][-1]

    def _update(self, model: type[Model], ids: list[int], values: dict[str, Any]) -> None:
        rows = model._default_manager.filter(pk__in=ids)
        self.counts[str(model._meta.verbose_name_plural)] += rows.update(**values)


def _differences(before: pl.DataFrame, after: pl.DataFrame) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the place of each row that differs, and its new values."""
    differs = pl.DataFrame([before[name].ne_missing(after[name]) for name in before.columns])
    places = differs.select(pl.any_horizontal(pl.all()).arg_true()).to_series()
    for at, flags, row in zip(places, differs[places].to_dicts(), after[places].to_dicts(), strict=True):
        yield at, {name: row[name] for name, is_new in flags.items() if is_new}


def _for_model(model: type[Model], name: str, value: Any) -> Any:
    return json.loads(value) if value and isinstance(model._meta.get_field(name), JSONField) else value
