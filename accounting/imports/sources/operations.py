"""The operations that run a source and change one."""

import logging
from collections.abc import Collection
from datetime import timedelta
from enum import StrEnum

from django.conf import settings
from django.db import connection

from accounting.common.locks import Busy, give_way_to, is_busy, is_giving_way, try_lock
from accounting.imports.sources import following, polling, reports
from accounting.imports.sources.models import SCOPE, STORAGE, Source
from accounting.imports.sources.output import Failed
from scheduler.limits import Refused

LONGEST_BACKOFF = timedelta(hours=1)

logger = logging.getLogger(__name__)


class Outcome(StrEnum):
    COLLECTED = "collected"
    BEHIND = "still catching up"
    FAILED = "failed"
    BUSY = "already running"
    NOT_DUE = "not due"


def collect(*, source: Source, clock: polling.Clock, force: bool = False) -> Outcome:
    """Run the source if it is due, or in any case with `force`, and store the result on it."""
    if source.queued_at:
        Source.objects.filter(pk=source.pk).update(queued_at=None)
    with try_lock(f"source-{source.pk}") as is_sole:
        if not is_sole:
            return Outcome.BUSY
        source.refresh_from_db()
        started = clock()
        if not force and not source.is_due(started):
            return Outcome.NOT_DUE
        # The scheduler is not asked for an answer that can't be stored now.
        give_way_to(source.cluster.name if source.cluster else "")
        try:
            source.check_allowed()
            _outlast_slow_calls()
            if source.collector:
                caught_up = polling.poll(source=source, collector=source.collector, clock=clock)
            else:
                retry = force or source.due_at is None
                follow = reports.follow if source.kind == STORAGE else following.follow
                caught_up = follow(source=source, now=started, retry_refused=retry)
        except Exception as error:
            if is_busy(error) and is_giving_way():
                raise Busy from error
            _fail(source, error, clock)
            return Outcome.FAILED
        # Runs start on a tick each minute, and a few seconds too many would miss one.
        due = started.replace(second=0, microsecond=0) + source.interval if caught_up else started
        source.record(succeeded_at=clock(), failures=0, due_at=due, queued_at=None)
        return Outcome.COLLECTED if caught_up else Outcome.BEHIND


def make_due(*, source: Source) -> None:
    source.record(due_at=None)


def start_again(*, source: Source) -> bool:
    """Make the next run read all that the source can reach.

    Return False while the source runs, since that run would undo it.
    """
    with try_lock(f"source-{source.pk}") as is_sole:
        if is_sole:
            source.refresh_from_db()
            source.record(marks=[], reported_until=None, swept_at=None, due_at=None)
        return is_sole


def save_source(*, source: Source, changed: Collection[str]) -> None:
    """Save only the changed fields, since a run may be moving the others."""
    source.due_at = source.queued_at = None
    fields = {*changed, "due_at", "queued_at"}
    if fields.intersection(SCOPE):
        source.reported_until = source.swept_at = None
        fields |= {"reported_until", "swept_at"}
    if "cluster_name" in fields:
        source.delivered_at = None
        fields.add("delivered_at")
    source.save(update_fields=fields if source.pk else None)


def _outlast_slow_calls() -> None:
    """Keep MySQL from closing the idle connection, which would end the source's lock."""
    if connection.vendor == "mysql":
        with connection.cursor() as cursor:
            # A few calls can follow each other with no query between them.
            seconds = 10 * settings.SOURCE_SECONDS
            cursor.execute("SET SESSION wait_timeout = GREATEST(@@SESSION.wait_timeout, %s)", [seconds])


def _fail(source: Source, error: Exception, clock: polling.Clock) -> None:
    if connection.connection and not connection.is_usable():
        connection.close()
    message = str(error)
    if not isinstance(error, Failed | Refused | OSError):
        logger.error("The source %s failed.", source, exc_info=error)
        message = f"{type(error).__name__}: {error}"
    now, wait = clock(), min(timedelta(minutes=2 ** min(source.failures, 10)), LONGEST_BACKOFF)
    message = message.encode(errors="replace").decode()[:4000]
    source.record(
        error=message, failed_at=now, failures=source.failures + 1, due_at=now + wait, queued_at=None
    )
