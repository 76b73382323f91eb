from celery import shared_task
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from accounting.backfill.operations import prune_history
from accounting.imports import queueing
from accounting.imports.sources import operations, queries
from accounting.imports.sources.models import Source

# A database that restarts or fills up is worth waiting for.
RETRY = {"autoretry_for": (OperationalError, InterfaceError), "retry_backoff": 2, "max_retries": 12}


@shared_task(name=queueing.TASK, **RETRY)
def run_import(import_id: int) -> None:
    queueing.run_queued(import_id=import_id)


@shared_task
def start_due_sources() -> None:
    for source in queries.due_sources(now=timezone.now()):
        collect_source.delay(source.pk)


@shared_task
def collect_source(source_id: int) -> None:
    """Does nothing unless the source is still due, so copies that pile up behind a busy worker are cheap."""
    if source := Source.objects.filter(pk=source_id).first():
        operations.collect(source=source, clock=timezone.now)


@shared_task(**RETRY)
def prune_plans() -> None:
    prune_history(now=timezone.now())
