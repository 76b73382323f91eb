"""Turns reports into pictures. The caller holds the lock of storage, and a transaction."""

import secrets
from datetime import datetime

import polars as pl
from django.utils import timezone

from accounting.storage import figures, holdings
from accounting.storage.models import Filesystem, Picture, StorageOwner
from accounting.storage.readers.reports import Report

# A picture is written in one statement, and MariaDB takes 16 MiB. A figure packs into 40 bytes at worst.
MOST_FIGURES = 250_000
_NAMES = ["mountpoint", "name", "user", "part"]


class Storing:
    """Stores the pictures of one turn, with any owners that are new."""

    def __init__(self) -> None:
        self._turn = Picture.last_turn() + 1
        self._owners: dict[tuple[int, str], pl.DataFrame] = {}

    def next_turn(self) -> None:
        """Go on in a further transaction, with the owners that are known."""
        self._turn = Picture.last_turn() + 1

    def add(
        self,
        report: Report,
        *,
        filesystem: Filesystem,
        at: datetime,
        import_id: int,
        is_damaged: bool = False,
    ) -> Picture:
        return Picture.objects.create(
            imported_by_id=import_id,
            filesystem=filesystem,
            mountpoint=report.mountpoint,
            rows=report.rows,
            date=timezone.localdate(at, timezone.get_default_timezone()),
            observed_at=at,
            is_whole=report.is_whole,
            is_damaged=is_damaged,
            turn=self._turn,
            mark=secrets.randbits(32),
            packed=figures.pack(self._with_owners(report, filesystem)),
        )

    def owners(self, filesystem: Filesystem, rows: str) -> pl.DataFrame:
        if (key := (filesystem.pk, rows)) not in self._owners:
            self._owners[key] = holdings.owners(filesystem, rows)
        return self._owners[key]

    def _with_owners(self, report: Report, filesystem: Filesystem) -> pl.DataFrame:
        """Return a report's figures, each with its `owner_id`."""
        named = report.figures.with_columns(mountpoint=pl.lit(report.mountpoint))
        found = named.join(self.owners(filesystem, report.rows), on=_NAMES, how="left", maintain_order="left")
        if not len(new := found.filter(pl.col("owner_id").is_null()).select(_NAMES)):
            return found
        for part in new.iter_slices(10_000):
            rows = (StorageOwner(filesystem=filesystem, rows=report.rows, **each) for each in part.to_dicts())
            StorageOwner.objects.bulk_create(rows, batch_size=500)
        del self._owners[filesystem.pk, report.rows]
        return named.join(self.owners(filesystem, report.rows), on=_NAMES, maintain_order="left")
