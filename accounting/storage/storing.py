"""Turns reports into pictures. The caller holds the lock of storage, and a transaction."""

import secrets
from datetime import datetime

import polars as pl
from django.utils import timezone

from accounting.storage import figures, holdings
from accounting.storage.models import Filesystem, Picture, StorageOwner
from accounting.storage.readers.reports import Report

_NAMES = ["mountpoint", "name", "user", "part"]


class Storing:
    """Stores the pictures of one turn, with any owners that are new."""

    def __init__(self) -> None:
        self._turn = Picture.last_turn() + 1
        self._owners: dict[tuple[int, str], pl.DataFrame] = {}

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
            packed=figures.pack(self.with_owners(report, filesystem)),
        )

    def with_owners(self, report: Report, filesystem: Filesystem) -> pl.DataFrame:
        """Return a report's figures, each with its `owner_id`."""
        key, named = (
            (filesystem.pk, report.rows),
            report.figures.with_columns(mountpoint=pl.lit(report.mountpoint)),
        )
        if key not in self._owners:
            self._owners[key] = holdings.owners(filesystem, report.rows)
        if len(new := named.select(_NAMES).join(self._owners[key], on=_NAMES, how="anti")):
            rows = (StorageOwner(filesystem=filesystem, rows=report.rows, **each) for each in new.to_dicts())
            StorageOwner.objects.bulk_create(rows, batch_size=500)
            self._owners[key] = holdings.owners(filesystem, report.rows)
        return named.join(self._owners[key], on=_NAMES, maintain_order="left")
