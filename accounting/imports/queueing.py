"""Imports that a Celery worker runs. The file travels through Django's storage."""

from contextlib import suppress
from typing import Any
from uuid import uuid4

from celery import current_app
from django.core.files import File
from django.utils import timezone
from kombu.exceptions import OperationalError

from accounting.imports import files, operations
from accounting.imports.models import Import
from accounting.imports.options import ImportOptions
from scheduler.errors import Refused

TASK = "accounting.tasks.run_import"


class BrokerUnavailable(Exception):
    pass


def queue_import(
    *, file: "File[Any]", options: ImportOptions, user: Any, modified_at: int | None = None
) -> Import:
    entry = operations.new_entry(name=file.name or "upload", options=options)
    entry.requested_by, entry.size = user, file.size
    entry.file_modified_at = modified_at or int(timezone.now().timestamp())
    # The sender's name for the file never becomes a path.
    entry.upload.save(uuid4().hex, file)
    try:
        current_app.tasks[TASK].delay(entry.pk)
    except OperationalError as error:
        entry.upload.delete(save=False)
        entry.delete()
        raise BrokerUnavailable(f"The task broker cannot be reached: {error}") from error
    entry.refresh_from_db()
    return entry


def run_queued(*, import_id: int) -> None:
    """Safe to call again: a finished import is left alone, and an interrupted one starts afresh."""
    entry = Import.objects.get(pk=import_id)
    if not entry.upload:
        return
    try:
        stored = entry.upload.storage.open(entry.upload.name or "", "rb")
    except FileNotFoundError:
        if Import.objects.filter(pk=import_id, finished_at__isnull=False).exists():
            return
        raise
    # The refusal is in the log, and trying again would not change it.
    with suppress(Refused), stored, files.rereadable(stored, modified_at=entry.file_modified_at or 0) as file:
        operations.run_import(entry=entry, file=file)
    entry.upload.delete(save=False)
    Import.objects.filter(pk=import_id).update(upload="")
