"""One e-mail for each threshold that the spending of any limit reaches."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal

from accounting.billing.budgets.once import send_once
from accounting.billing.models.budgets import Alert, Watched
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
    scope: Mapping[str, object] = field(default_factory=dict)
    lapses_on: date | None = None  # given once that is near


def send_due_alerts(watch: Watch, *, now: datetime) -> tuple[int, list[str]]:
    """Send the e-mails that are due. Return their number, and the errors, which the next call retries."""
    watched, sent, errors = watch.watched, 0, []
    thresholds = set(map(int, re.findall("[0-9]+", watched.thresholds)))
    due = {each for each in thresholds if _reaches(watch.spent, each, watch.limit)}
    for threshold in sorted((due | {Alert.LAPSE} if watch.lapses_on else due) - _settled(watch)):
        try:
            sent += _send(watch, threshold, now)
        except (OSError, ValueError) as error:
            errors.append(printable(f"The e-mail for {Alert.occasion_of(threshold)}: {error}"))
    return sent, errors


def note_errors(watched: Watched, errors: list[str]) -> None:
    """Log a check's errors, and keep the first ones for the row's page."""
    for error in errors:
        logger.warning(printable(f"{watched}: {error}"))
    if (text := "\n".join(errors[:10])) != watched.alert_error:
        type(watched)._default_manager.filter(pk=watched.pk).update(alert_error=text)


def _reaches(spent: Decimal, threshold: int, limit: Decimal) -> bool:
    return 100 * spent >= threshold * limit


def _settled(watch: Watch) -> set[int]:
    """Return the thresholds that need no e-mail, and re-arm those that the sum reported no longer reaches."""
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


def _send(watch: Watch, threshold: int, now: datetime) -> bool:
    event = f"lapses after {watch.lapses_on}" if threshold == Alert.LAPSE else f"has reached {threshold}%"
    return send_once(
        watch.watched.alerts,
        {"threshold": threshold, **watch.scope},
        {"sent_at": now, "spent": watch.spent},
        recipients=watch.recipients(),
        subject=f"{watch.subject} {event}",
        body=watch.body,
    )
