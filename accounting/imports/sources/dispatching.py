"""Hands the sources that are due to the workers of their queues."""

from datetime import datetime, timedelta

from celery import current_app
from django.conf import settings
from kombu.exceptions import ChannelError

from accounting.common.locks import try_lock, unless_busy
from accounting.imports.sources.models import DEFAULT_QUEUE, Source, due_sources

TASK = "accounting.tasks.collect_source"
LONGEST_WAIT = timedelta(minutes=10)


def start_due(*, now: datetime) -> None:
    """Send a task for each due source. A named queue gets none while it holds any, so it never grows."""
    # Without a broker a task runs here, which need not be the machine that a named queue stands for.
    has_broker = not settings.CELERY_TASK_ALWAYS_EAGER
    due = [source for source in due_sources(now=now) if has_broker or source.queue_name == DEFAULT_QUEUE]
    named = {source.queue_name for source in due} - {DEFAULT_QUEUE}
    occupied = set(filter(_holds_tasks, named))
    for source in due:
        if (queue := source.queue_name) in named:
            with unless_busy():
                _note_wait(source, now)
        if queue not in occupied:
            current_app.tasks[TASK].apply_async((source.pk, queue), queue=queue)


def _holds_tasks(queue: str) -> bool:
    with current_app.connection_for_write() as broker:
        try:
            return bool(broker.default_channel.queue_declare(queue, passive=True).message_count)
        except ChannelError:
            # In Redis, an empty queue does not exist.
            return False


def _note_wait(source: Source, now: datetime) -> None:
    # A worker may have taken the source up since it was read.
    waiting = Source.objects.filter(pk=source.pk, queued_at=source.queued_at, due_at=source.due_at)
    if not source.queued_at:
        waiting.update(queued_at=now)
    elif now - source.queued_at > LONGEST_WAIT and not _is_running(source):
        error = (
            f"No worker takes it from the queue {source.queue}. Start one with "
            f"--queues {DEFAULT_QUEUE},{source.queue}, or see whether it is busy."
        )
        waiting.update(error=error, failed_at=now, failures=source.failures or 1)


def _is_running(source: Source) -> bool:
    with try_lock(f"source-{source.pk}") as is_free:
        return not is_free
