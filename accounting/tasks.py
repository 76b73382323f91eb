"""Celery's tasks. Every process registers them, so what few need is imported where it is used."""

import logging

from celery import Task, shared_task
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from accounting.backfill.operations import prune_history
from accounting.imports import queueing, reweighing
from accounting.imports.sources import models, operations
from accounting.imports.sources.models import Source
from accounting.operating.models import LastDone

logger = logging.getLogger(__name__)
# A database that restarts or fills up is worth waiting for.
RETRY = {"autoretry_for": (OperationalError, InterfaceError), "retry_backoff": 2, "max_retries": 12}


@shared_task(name=queueing.TASK, **RETRY)
def run_import(import_id: int) -> None:
    queueing.run_queued(import_id=import_id)


@shared_task
def queue_lost_imports() -> None:
    queueing.queue_again()


@shared_task
def start_due_sources() -> None:
    LastDone.note_tick(timezone.now())
    for source in models.due_sources(now=timezone.now()):
        collect_source.delay(source.pk)


@shared_task
def collect_source(source_id: int) -> None:
    """Collect the source if it is still due, so that copies which pile up behind a busy worker are cheap."""
    if source := Source.objects.filter(pk=source_id).first():
        operations.collect(source=source, clock=timezone.now)


@shared_task(**RETRY)
def prune_plans() -> None:
    prune_history(now=timezone.now())


@shared_task(bind=True, max_retries=10, default_retry_delay=60)
def deliver_statement(task: Task, delivery_id: int, attempts: int) -> None:
    from accounting.billing import mail
    from accounting.common.mail import NotSent

    try:
        mail.deliver(delivery_id=delivery_id, attempts=attempts, now=timezone.now())
    except NotSent:
        # Without a broker nothing can wait, so `sendstatements` does the retrying.
        if not task.request.is_eager and task.request.retries < task.max_retries:
            pause = task.default_retry_delay * 2**task.request.retries
            raise task.retry(args=(delivery_id, attempts + 1), countdown=pause) from None


@shared_task(**RETRY)
def tell_of_request(request_id: int) -> None:
    from accounting.billing.models import GroupRequest
    from accounting.billing.requests import mail

    mail.tell(GroupRequest.objects.get(pk=request_id), now=timezone.now())


@shared_task(**RETRY)
def send_review_mails() -> None:
    from accounting.billing.reviews.mail import send_owed

    send_owed(now=timezone.now())


@shared_task
def send_budget_alerts() -> None:
    from accounting.billing.budgets import send_alerts

    send_alerts(now=timezone.now())


@shared_task(**RETRY)
def send_scheduled_reports() -> None:
    from accounting.reporting.scheduled import send_due_reports

    send_due_reports(now=timezone.now())


@shared_task(name=reweighing.TASK, **RETRY)
def follow_weights() -> None:
    reweighing.reweigh()


@shared_task
def update_slurm_limits() -> None:
    from accounting.slurm.limits import update_all_limits

    update_all_limits(now=timezone.now())


@shared_task(**RETRY)
def upkeep() -> None:
    from accounting.operating.upkeep import keep_up

    for failure in keep_up(now=timezone.now())[1]:
        logger.warning("%s", failure)
