"""One e-mail for each threshold that the spending of a limit reaches. It knows nothing of budgets."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from django.db import transaction

from accounting.billing.mail import NotSent, send_message
from accounting.billing.models.budgets import Alert, Watched
from accounting.common.mail import OutcomeUnknown, PartlySent
from accounting.common.tables import printable

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Watch:
    """How far a limit is spent, and what to tell whom."""

    watched: Watched
    limit: Decimal
    spent: Decimal
    recipients: Callable[[], list[str]]
    subject: str  # "has reached 80%" is added
    body: str
    # The fields of its alerts, where one row has several limits: an allocation's group and span.
    scope: Mapping[str, Any] = field(default_factory=dict)
    lapses_on: date | None = None  # given once that is near


def send_due_alerts(watch: Watch, *, now: datetime) -> tuple[int, list[str]]:
    """Gives the number sent, and the errors. The next call tries those again."""
    watched, sent, errors = watch.watched, 0, []
    thresholds = set(map(int, re.findall("[0-9]+", watched.thresholds)))
    due = {each for each in thresholds if _reaches(watch.spent, each, watch.limit)}
    for threshold in sorted((due | {Alert.LAPSE} if watch.lapses_on else due) - _settled(watch)):
        try:
            sent += _send_once(watch, threshold, now)
        except (OSError, ValueError) as error:
            errors.append(printable(f"The e-mail for {Alert.occasion_of(threshold)}: {error}"))
    return sent, errors


def note_errors(watched: Watched, errors: list[str]) -> None:
    """Keeps a check's first errors for the row's page, and logs them."""
    for error in errors:
        logger.warning(printable(f"{watched}: {error}"))
    if (text := "\n".join(errors[:10])) != watched.alert_error:
        type(watched)._default_manager.filter(pk=watched.pk).update(alert_error=text)


def _reaches(spent: Decimal, threshold: int, limit: Decimal) -> bool:
    return 100 * spent >= threshold * limit


def _settled(watch: Watch) -> set[int]:
    """The thresholds that need no e-mail. One is re-armed once what it reported no longer reaches it."""
    settled = set()
    for alert in watch.watched.alerts.all():
        if any(getattr(alert, name) != value for name, value in watch.scope.items()):
            continue
        record = watch.watched.alerts.filter(pk=alert.pk)
        if alert.spent is None:
            alert.spent = watch.spent
            record.update(spent=watch.spent)
        is_lapse = alert.threshold == Alert.LAPSE
        if not (watch.lapses_on if is_lapse else _reaches(alert.spent, alert.threshold, watch.limit)):
            record.delete()
        elif not alert.partly_sent_to:
            settled.add(alert.threshold)
    return settled


def _send_once(watch: Watch, threshold: int, now: datetime) -> bool:
    """Another process waits at the unique row. If nothing goes out or the process dies, the row goes."""
    if not (recipients := watch.recipients()):
        raise NotSent("There is no address to send it to.")
    problem: OSError | None = None
    with transaction.atomic():
        alerts = watch.watched.alerts
        alert, new = alerts.get_or_create(
            threshold=threshold, **watch.scope, defaults={"sent_at": now, "spent": watch.spent}
        )
        alert = alerts.select_for_update().get(pk=alert.pk)
        if not (new or alert.partly_sent_to):
            return False
        reached, alert.partly_sent_to = alert.partly_sent_to, []
        try:
            if owed := [address for address in recipients if address not in reached]:
                event = (
                    f"lapses after {watch.lapses_on}"
                    if threshold == Alert.LAPSE
                    else f"has reached {threshold}%"
                )
                subject = f"{watch.subject} {event}"
                send_message(recipients=owed, subject=subject, body=watch.body)
        except PartlySent as error:
            alert.partly_sent_to, problem = reached + error.accepted, error
        except OutcomeUnknown as error:
            alert.confirmed, problem = False, error
        alert.save()
    if problem:
        raise problem
    return bool(owed)
