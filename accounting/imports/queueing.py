"""Imports that a Celery worker runs. The file travels through Django's storage."""

from contextlib import suppress
from uuid import uuid4

from celery import current_app
from django.contrib.auth.models import AnonymousUser, User
from django.core.files import File
from django.db import DatabaseError
from django.db.models import F, QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError

from accounting.common.locks import Busy, forget, give_way_to, repeatable, try_lock
from accounting.imports import files, log, operations
from accounting.imports.log import notice_interruptions
from accounting.imports.models import Import
from accounting.imports.options import ImportOptions, StorageOptions
from accounting.imports.sources.models import Source
from accounting.imports.storage import arrivals
from accounting.imports.storage import operations as storage
from scheduler.limits import Refused

TASK = "accounting.tasks.run_import"
# A file that takes its worker down each time must not do so for ever.
MOST_DELIVERIES = 20


class NotQueued(Exception):
    pass


class CannotAccept(Exception):
    pass


def queue_import(
    *,
    file: "File[bytes]",
    options: ImportOptions | StorageOptions,
    user: User | AnonymousUser | None,
    modified_at: int | None = None,
) -> Import:
    entry = operations.new_entry(name=file.name or "upload", options=options)
    entry.requested_by_id, entry.size = user.pk if user else None, file.size
    entry.file_modified_at = modified_at or int(timezone.now().timestamp())
    # The sender's name for the file never becomes a path.
    name = uuid4().hex
    try:
        entry.upload.save(name, file)
    except (OSError, DatabaseError) as error:
        entry.upload.storage.delete(entry.upload.field.generate_filename(entry, name))
        raise NotQueued(f"The file cannot be stored: {getattr(error, 'strerror', error)}.") from error
    try:
        current_app.tasks[TASK].delay(entry.pk)
    except OperationalError as error:
        entry.upload.delete(save=False)
        entry.delete()
        raise NotQueued(f"The task broker cannot be reached: {error}") from error
    entry.refresh_from_db()
    return entry


def accept(*, entry: Import, user: User | AnonymousUser | None = None, at_once: bool = False) -> None:
    """Force a report that a source had to refuse. `at_once` loads it in this process, with no worker."""
    awaiting = Import.objects.filter(Import.AWAITING, pk=entry.pk)
    accepted = {"options": entry.options | {"force": True}, "requested_by": user.pk if user else None}
    with log.lock_of(entry):
        is_accepted = awaiting.update(status=Import.Status.QUEUED, error="", finished_at=None, **accepted)
    if is_accepted and at_once:
        run_queued(import_id=entry.pk)
    elif is_accepted:
        # While the broker is away it stays queued, and `queue_again` finds it.
        with suppress(OperationalError):
            current_app.tasks[TASK].delay(entry.pk)
    entry.refresh_from_db()
    if not is_accepted:
        raise CannotAccept(f"Import {entry.pk} is {entry.status}, and does not wait to be accepted.")
    Source.objects.filter(pk=entry.brought_by_id or 0).update(due_at=None)


def queue_again() -> None:
    """Queue each unfinished upload again, in case its task was lost. A second copy does no harm."""
    notice_interruptions()
    waiting = _uploads()
    # A worker that dies leaves no error, and one that dies before it has begun leaves the import queued.
    given_up = waiting.filter(deliveries__gte=MOST_DELIVERIES, error="")
    given_up.filter(status__in=(Import.Status.QUEUED, Import.Status.INTERRUPTED)).update(
        status=Import.Status.INTERRUPTED,
        error=f"Workers took it up {MOST_DELIVERIES} times without finishing it; their logs may say why. "
        "Withdraw this import, and upload it again.",
    )
    for pk in waiting.filter(deliveries__lt=MOST_DELIVERIES).order_by("pk").values_list("pk", flat=True):
        current_app.tasks[TASK].delay(pk, is_spare=True)


def run_in_turn(*, import_id: int, is_spare: bool) -> None:
    """Load an upload on a worker, unless an earlier one may be for its cluster, and then start the next.

    So only the first of a line comes back while its cluster is busy, however many wait behind it.
    """
    if not (entry := Import.objects.filter(pk=import_id).first()):
        return
    is_withdrawn = entry.status == Import.Status.WITHDRAWN
    if not (entry.upload or is_withdrawn):
        return
    firsts = _first_in_line(entry)
    if entry.upload and firsts and firsts[0].pk < entry.pk:
        # The first one's task may have been lost with a worker.
        if not (is_spare or firsts[0].error):
            current_app.tasks[TASK].delay(firsts[0].pk, is_spare=True)
        return
    if entry.upload:
        # An upload for storage takes the lock that has no name.
        named = entry.options.get("cluster")
        give_way_to(*([""] if entry.is_storage else [named] if named else entry.other_clusters))
        with repeatable():
            if not run_queued(import_id=import_id):
                raise Busy
    for first in _first_in_line(entry):
        if first.pk > entry.pk:
            current_app.tasks[TASK].delay(first.pk)


def _first_in_line(entry: Import) -> list[Import]:
    """Return the waiting uploads that may be for the entry's cluster, and that none of those is ahead of."""
    own = entry.options.get("cluster")
    waiting = _uploads().filter(is_storage=entry.is_storage, deliveries__lt=MOST_DELIVERIES)
    firsts: dict[str, Import] = {}
    for each in waiting.order_by("pk").only("options", "error").iterator():
        # One that names no cluster can turn out to be for any.
        if not (name := each.options.get("cluster")):
            return list(firsts.values()) or [each]
        if name == own:
            return [each]
        if not own:
            firsts.setdefault(name, each)
    return list(firsts.values())


def run_queued(*, import_id: int) -> bool:
    """Load an uploaded file, or return False if another process is. An interrupted import restarts."""
    waiting, work = _uploads().filter(pk=import_id), f"import-{import_id}"
    with try_lock(work) as is_sole:
        if is_sole and waiting.filter(deliveries__lt=MOST_DELIVERIES).update(deliveries=F("deliveries") + 1):
            try:
                _deliver(Import.objects.get(pk=import_id), waiting)
            except Busy:
                # Giving way is no failed try.
                waiting.update(deliveries=F("deliveries") - 1)
                raise
    if not waiting.exists():
        forget(work)
    return is_sole


def _uploads() -> QuerySet[Import]:
    return Import.objects.filter(upload__gt="").exclude(Import.AWAITING)


def _deliver(entry: Import, waiting: QuerySet[Import]) -> None:
    upload = entry.upload
    if upload.name and entry.status != Import.Status.REFUSED:
        try:
            stored = upload.storage.open(upload.name, "rb")
        except OSError as error:
            # The upload is kept: the folder may come back, or another worker may have it.
            waiting.filter(status__in=Import.UNFINISHED).update(
                status=Import.Status.INTERRUPTED,
                error=f"The uploaded file cannot be read as {error.filename}: {error.strerror}. The "
                "server and the workers must share HPCREPORT_FILES_DIR. If the file is lost, withdraw "
                "this import and upload it again.",
            )
            return
        # The refusal is in the log, and trying again would not change it.
        with (
            suppress(Refused),
            stored,
            files.rereadable(stored, modified_at=entry.file_modified_at or 0) as file,
        ):
            if entry.is_storage:
                storage.load([arrivals.read(entry=entry, file=file)])
            else:
                operations.run_import(entry=entry, file=file)
    waiting.update(upload="")
    if not entry.can_be_accepted:
        upload.delete(save=False)
