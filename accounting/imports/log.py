"""The ways in which an import ends in the log: finished, refused or interrupted."""

from contextlib import suppress

from django.db import Error
from django.db.models import Q
from django.utils import timezone

from accounting.common.inserts import TEXT_PER_STATEMENT
from accounting.common.locks import cluster_lock
from accounting.imports import mending
from accounting.imports.models import Import, RejectedLine
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.reading.batches import Reject


def finish(entry: Import, rejects: list[Reject], *, cluster: Cluster, is_log: bool) -> None:
    """Log a load as finished, and its interrupted attempts as repeated. `is_log` says the file may grow."""
    entry.status, entry.error = Import.Status.FINISHED, ""
    _save(entry, rejects, is_log=is_log)
    again = Q(checksum=entry.checksum) | Q(file_name=entry.file_name, size__lte=entry.size)
    cluster.imports.filter(again, status=Import.Status.INTERRUPTED).update(status=Import.Status.REPEATED)


def refuse(entry: Import, error: Refused, rejects: list[Reject]) -> None:
    entry.status, entry.error = Import.Status.REFUSED, str(error)
    entry.new = entry.updated = entry.unchanged = 0
    entry.rejected, entry.continues, entry.next_id = len(rejects), None, None
    entry.other_clusters = []
    _save(entry, rejects, is_log=False)


def interrupt(entry: Import, error: BaseException) -> None:
    """Log the error that stopped a load, if the database still answers."""
    # Only the answer to the commit may have been lost, and then the import stands.
    unfinished = Import.objects.filter(pk=entry.pk, turn=entry.turn, status=Import.Status.RUNNING)
    reason = f"{type(error).__name__}: {error}"
    with suppress(Error):
        unfinished.update(status=Import.Status.INTERRUPTED, error=reason, finished_at=timezone.now())


def notice_interruptions() -> None:
    """Mark as interrupted each running import whose cluster's lock is free, as its process has died."""
    running = Import.objects.filter(status=Import.Status.RUNNING)
    for entry in running.select_related("cluster"):
        with cluster_lock(str(entry.cluster), wait=False) as is_free:
            if is_free:
                running.filter(pk=entry.pk).update(status=Import.Status.INTERRUPTED)


def _save(entry: Import, rejects: list[Reject], *, is_log: bool) -> None:
    entry.finished_at = timezone.now()
    entry.save()
    reviewed = mending.reviewed_before(entry=entry, is_log=is_log) if rejects else set()
    lines = (
        RejectedLine(found_by=entry, reviewed=(reject.line, reject.text) in reviewed, **reject._asdict())
        for reject in rejects
    )
    longest = max((len(reject.text) for reject in rejects), default=0)
    RejectedLine.objects.bulk_create(lines, batch_size=min(200, TEXT_PER_STATEMENT // (longest + 1) + 1))
