from celery import shared_task
from django.db import InterfaceError, OperationalError

from accounting.imports import queueing

# A database that restarts or fills up is worth waiting for.
RETRY = {"autoretry_for": (OperationalError, InterfaceError), "retry_backoff": 2, "max_retries": 12}


@shared_task(name=queueing.TASK, **RETRY)
def run_import(import_id: int) -> None:
    queueing.run_queued(import_id=import_id)
