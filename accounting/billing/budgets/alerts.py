"""One e-mail for each threshold that a budget reaches."""

import logging
import re
from dataclasses import dataclass
from datetime import date, datetime

from django.db import transaction
from django.utils import timezone

from accounting.billing.budgets.spending import Status, current, statuses
from accounting.billing.mail import send_message
from accounting.billing.models import Budget, BudgetAlert, Funding
from accounting.usage.tables import printable

# Jobs of a budget's last days may be loaded after its end.
GRACE_DAYS = 31

logger = logging.getLogger(__name__)


@dataclass
class Alerts:
    statuses: list[Status]
    sent: int = 0
    failed: int = 0


def send_alerts(*, now: datetime) -> Alerts:
    """A failure is logged, and tried again by the next call."""
    result = Alerts(statuses(current(now, grace_days=GRACE_DAYS), now=now))
    for status in result.statuses:
        budget = status.budget
        thresholds = set(map(int, re.findall("[0-9]+", budget.thresholds)))
        for threshold in sorted(thresholds - {alert.threshold for alert in budget.alerts.all()}):
            if status.percent >= threshold:
                try:
                    result.sent += _send_once(status, threshold, now)
                except (OSError, ValueError) as error:
                    result.failed += 1
                    logger.warning(printable(f"{budget}: the e-mail for {threshold}% was not sent: {error}"))
    return result


@transaction.atomic
def _send_once(status: Status, threshold: int, now: datetime) -> bool:
    """Another process waits at the unique row. If sending fails or the process dies, the row goes."""
    budget = status.budget
    if not (recipients := _recipients(budget, min(timezone.localdate(now), budget.last_date))):
        raise ValueError("neither the budget nor its cost centres have an address.")
    _, new = BudgetAlert.objects.get_or_create(budget=budget, threshold=threshold, defaults={"sent_at": now})
    if new:
        holder = printable(f"group {budget.group}" if budget.group else f"cost centre {budget.cost_centre}")
        body = (
            f"The budget of {holder}, from {budget.first_date} to {budget.last_date}:\n\n"
            f"Limit:   {status.limit:,} {status.unit}\n"
            f"Spent:   {status.spent:,} {status.unit} ({status.percent}%)\n"
            f"Left:    {status.left:,} {status.unit}\n"
            f"Outlook: {status.outlook}\n\n"
            "The outlook assumes the average pace so far. No job is stopped when a budget runs out.\n"
        )
        subject = f"The computing budget of {holder} has reached {threshold}%"
        send_message(recipients=recipients, subject=subject, body=body)
    return new


def _recipients(budget: Budget, day: date) -> list[str]:
    if budget.email:
        return [budget.email]
    if budget.cost_centre:
        centres = [budget.cost_centre]
    else:
        shares = Funding.objects.filter(group=budget.group, first_date__lte=day).select_related("cost_centre")
        latest = {share.cluster_id: share.first_date for share in shares.order_by("first_date")}
        centres = [
            share.cost_centre
            for share in shares
            if share.share
            and share.first_date == latest[share.cluster_id]
            and day <= (share.cost_centre.last_date or day)
        ]
    return sorted({centre.email for centre in centres if centre.email})
