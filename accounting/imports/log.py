"""An import's entry in the log, and the ways in which it ends: finished, refused or interrupted."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from django.db import Error, transaction
from django.db.models import Q
from django.utils import timezone

from accounting.common.inserts import TEXT_PER_STATEMENT
from accounting.common.locks import cluster_lock
from accounting.imports import mending
from accounting.imports.models import Import, RejectedLine
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.reading.batches import Reject


@contextmanager
def undone() -> Iterator[None]:
    """Roll back all that a dry run writes, its entries too."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def begin(entry: Import, cluster: Cluster) -> None:
    """Give an entry its turn. The caller holds the cluster's lock."""
    # Whoever left an import of this cluster running no longer holds the lock.
    cluster.imports.filter(status=Import.Status.RUNNING).update(status=Import.Status.INTERRUPTED)
    entry.cluster, entry.status, entry.turn = cluster, Import.Status.RUNNING, Import.next_turn()


def finish(entry: Import, rejects: list[Reject], *, is_log: bool = False) -> None:
    """Log a load as finished, and its interrupted attempts as repeated. `is_log` says the file may grow."""
    entry.status, entry.error = Import.Status.FINISHED, ""
    _save(entry, rejects, is_log=is_log)
    note_repeated(entry)


def note_repeated(entry: Import) -> None:
    again = Q(checksum=entry.checksum) | Q(file_name=entry.file_name, size__lte=entry.size)
    if entry.is_storage:
        # One name, and even the same bytes, can be the report of another day.
        again = Q(checksum=entry.checksum, fingerprint=entry.fingerprint)
    elif not entry.cluster:
        return
    interrupted = Import.objects.filter(again, cluster=entry.cluster, status=Import.Status.INTERRUPTED)
    interrupted.update(status=Import.Status.REPEATED)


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


def lock_of(entry: Import, *, wait: bool = True) -> AbstractContextManager[bool]:
    """Return the lock of the import's cluster. Storage has none, and a queued upload may have none yet."""
    return cluster_lock(entry.cluster.name if entry.cluster else "", wait=wait)


def notice_interruptions() -> None:
    """Mark as interrupted each running import whose lock is free, as its process has died."""
    running = Import.objects.filter(status=Import.Status.RUNNING)
    for entry in running.select_related("cluster"):
        with lock_of(entry, wait=False) as is_free:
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
