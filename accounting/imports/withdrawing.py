"""Takes a cluster's latest import back, and settles imports that never finished."""

import polars as pl
from django.db import transaction
from django.utils import timezone

from accounting import bulk
from accounting.imports.daily import DailyWriter
from accounting.imports.loading import IDS_PER_CLUSTER
from accounting.imports.locks import cluster_lock
from accounting.imports.models import Import, RecordVersion
from accounting.imports.rebuilding import require_rollup_zone
from accounting.imports.records import mirror
from accounting.imports.sources.models import Source
from accounting.usage.models import Run, RunVersion
from scheduler.errors import Refused
from scheduler.registry import SCHEDULERS


class CannotWithdraw(Exception):
    pass


def notice_interruptions() -> None:
    """A killed import can't say so itself, but it has let go of its cluster."""
    for entry in Import.objects.filter(status=Import.Status.RUNNING).select_related("cluster"):
        with cluster_lock(str(entry.cluster), wait=False) as is_free:
            if is_free:
                Import.objects.filter(pk=entry.pk, status=Import.Status.RUNNING).update(
                    status=Import.Status.INTERRUPTED
                )


def latest_with_runs(cluster_id: int | None) -> Import | None:
    standing = Import.objects.filter(cluster=cluster_id, status=Import.Status.FINISHED, has_runs=True)
    return standing.order_by("turn").last()


def withdraw(*, entry: Import, user: object = None) -> None:
    """Gives the cluster the runs and totals that it had before the import. Raises `CannotWithdraw`."""
    with cluster_lock(entry.cluster.name if entry.cluster else ""), transaction.atomic():
        locked_cluster = entry.cluster_id
        entry.refresh_from_db(from_queryset=Import.objects.select_for_update())
        if entry.cluster_id != locked_cluster:
            raise CannotWithdraw(f"A worker has just started import {entry.pk}. Try again.")
        if entry.status == Import.Status.FINISHED:
            _undo(entry, user)
        elif entry.status not in Import.UNFINISHED:
            raise CannotWithdraw(f"Import {entry.pk} is {entry.status}, so nothing of it is stored.")
        upload, entry.upload, entry.status = entry.upload, "", Import.Status.WITHDRAWN
        entry.save()
    if upload.name:
        upload.storage.delete(upload.name)


def _undo(entry: Import, user: object) -> None:
    if not entry.has_runs:
        raise CannotWithdraw(f"Import {entry.pk} has no runs. Plans, nodes and accounts are not taken back.")
    if (latest := latest_with_runs(entry.cluster_id)) != entry:
        raise CannotWithdraw(
            f"Imports are withdrawn newest first, and the latest of {entry.cluster} is {latest}."
        )
    try:
        require_rollup_zone()
    except Refused as error:
        raise CannotWithdraw(str(error)) from error
    # It has a turn of its own, so that an earlier closing still finds the runs as they stood.
    withdrawal = Import.objects.create(
        cluster=entry.cluster,
        file_name=f"Withdrawal of import {entry.pk}",
        status=Import.Status.FINISHED,
        requested_by_id=getattr(user, "pk", None),
        turn=Import.next_turn(),
        finished_at=timezone.now(),
    )
    first = (entry.cluster_id or 0) * IDS_PER_CLUSTER
    written = f"id BETWEEN {first} AND {first + IDS_PER_CLUSTER - 1} AND import_id = {entry.pk}"
    with bulk.Bulk() as io:
        _restore_runs(io, written, entry, withdrawal)
        _restore_records(io, written, entry)
    # A source that has moved past this data must fetch it again.
    sources = Source.objects.filter(cluster=entry.cluster_id, last_import__gte=entry.pk)
    for source in sources.defer("marks"):
        if source.carries_accounting:
            sources.filter(pk=source.pk).update(marks=[], reported_until=None, swept_at=None)


def _restore_runs(io: bulk.Bulk, written: str, entry: Import, withdrawal: Import) -> None:
    daily = DailyWriter(io)
    for runs in io.pages(Run, written):
        io.write(RunVersion, runs.rename({"id": "run_id"}).with_columns(superseded_by_id=withdrawal.pk))
        io.delete(Run, bulk.among(Run, "id", runs["id"]))
        daily.exchange(before=runs, after=runs.clear())
    for versions in io.pages(RunVersion, f"superseded_by_id = {entry.pk}"):
        runs = versions.with_columns(id="run_id")
        io.write(Run, runs)
        daily.exchange(before=runs.clear(), after=runs)
    daily.flush()


def _restore_records(io: bulk.Bulk, written: str, entry: Import) -> None:
    for table in (table for scheduler in SCHEDULERS for table in scheduler.tables):
        model = mirror(table)
        io.delete(model, [written])
        for versions in io.pages(
            RecordVersion, f"superseded_by_id = {entry.pk} AND mirror = '{table.model}'"
        ):
            io.write(model, versions["record"].str.json_decode(pl.Struct(bulk.schema(model))).struct.unnest())
