"""Celery's tasks. Every process registers them, so what few need is imported where it is used.

None sleeps on a lock: see `SiteTask` in hpcreport/celery.py. Work that writes is declared `repeatable` or
`unrepeatable`.
"""

import logging
import math
from contextlib import nullcontext, suppress

from celery import Task, shared_task
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from accounting.backfill.operations import prune_history
from accounting.common.locks import Busy, repeatable, unrepeatable
from accounting.imports import queueing, reweighing
from accounting.imports.sources import dispatching, operations
from accounting.imports.sources.models import DEFAULT_QUEUE, Source
from accounting.operating.models import LastDone

logger = logging.getLogger(__name__)
# A database that restarts or fills up is worth waiting for.
RETRY = {"autoretry_for": (OperationalError, InterfaceError), "retry_backoff": 2, "max_retries": 12}
# Beat's next tick takes over from an hourly task. Nothing takes over from one that was started by a change.
HOURLY, FOR_EVER = 3000, math.inf


@shared_task(name=queueing.TASK, bind=True, patience=FOR_EVER, **RETRY)
def run_import(task: Task, import_id: int, is_spare: bool = False) -> None:
    """Load an upload. A spare task, sent in case the first was lost, tries once, so that none pile up."""
    if task.request.is_eager:
        queueing.run_queued(import_id=import_id)
        return
    with suppress(Busy) if is_spare else nullcontext():
        queueing.run_in_turn(import_id=import_id, is_spare=is_spare)


@shared_task(patience=0)
def queue_lost_imports() -> None:
    with repeatable():
        queueing.queue_again()


@shared_task(patience=0)
def start_due_sources() -> None:
    LastDone.note_tick(now := timezone.now())
    dispatching.start_due(now=now)


@shared_task(name=dispatching.TASK, patience=50)
def collect_source(source_id: int, queue: str = DEFAULT_QUEUE) -> None:
    """Collect the source if it is still due and in this queue, so that late copies do no harm."""
    source = Source.objects.filter(pk=source_id).first()
    if source and source.queue_name == queue:
        with repeatable():
            operations.collect(source=source, clock=timezone.now)


@shared_task(patience=HOURLY, **RETRY)
def prune_plans() -> None:
    with repeatable():
        prune_history(now=timezone.now())


@shared_task(bind=True, max_retries=10, default_retry_delay=60, patience=FOR_EVER)
def deliver_statement(task: Task, delivery_id: int, attempts: int) -> None:
    from accounting.billing import mail
    from accounting.common.mail import NotSent

    try:
        with unrepeatable():
            mail.deliver(delivery_id=delivery_id, attempts=attempts, now=timezone.now())
    except NotSent:
        # Without a broker nothing can wait, so `sendstatements` does the retrying.
        if not task.request.is_eager and task.request.retries < task.max_retries:
            pause = task.default_retry_delay * 2**task.request.retries
            raise task.retry(args=(delivery_id, attempts + 1), countdown=pause) from None


@shared_task(patience=FOR_EVER, **RETRY)
def tell_of_request(request_id: int) -> None:
    from accounting.billing.models import GroupRequest
    from accounting.billing.requests import mail

    with unrepeatable("notices"):
        mail.tell(GroupRequest.objects.get(pk=request_id), now=timezone.now())


@shared_task(patience=FOR_EVER, **RETRY)
def send_review_mails() -> None:
    from accounting.billing.reviews.mail import send_owed

    with unrepeatable("notices"):
        send_owed(now=timezone.now())


@shared_task(patience=HOURLY)
def send_budget_alerts() -> None:
    from accounting.billing.budgets import send_alerts

    with unrepeatable("budgets"):
        send_alerts(now=timezone.now())


@shared_task(patience=HOURLY, **RETRY)
def send_scheduled_reports() -> None:
    from accounting.reporting.scheduled import send_due_reports

    with unrepeatable("reports"):
        send_due_reports(now=timezone.now())


@shared_task(name=reweighing.TASK, patience=FOR_EVER, **RETRY)
def follow_weights() -> None:
    with repeatable():
        reweighing.reweigh()


@shared_task(patience=FOR_EVER)
def update_slurm_limits() -> None:
    from accounting.slurm.limits import update_all_limits

    with unrepeatable():
        update_all_limits(now=timezone.now())


@shared_task(patience=HOURLY, **RETRY)
def upkeep() -> None:
    from accounting.operating.upkeep import keep_up

    with unrepeatable("notices"):
        _, failures = keep_up(now=timezone.now())
    for failure in failures:
        logger.warning("%s", failure)
