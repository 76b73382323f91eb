"""One e-mail for each threshold that a budget reaches."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache

from django.utils import timezone

from accounting.billing.budgets.allocation_alerts import send_allocation_alerts
from accounting.billing.budgets.spending import Status, current, statuses
from accounting.billing.budgets.thresholds import Watch, note_errors, send_due_alerts
from accounting.billing.charges.tariffs import Tariffs
from accounting.billing.models import Budget
from accounting.billing.rules.snapshots import Rules
from accounting.common.tables import printable

# Jobs of a budget's last days may be loaded after its end.
GRACE_DAYS = 31


@dataclass
class Alerts:
    statuses: list[Status]
    sent: int = 0
    failed: int = 0


def send_alerts(*, now: datetime) -> Alerts:
    """Sends those of budgets and allocations. A failure is logged and shown, and the next call retries."""
    result = Alerts(statuses(current(now, grace_days=GRACE_DAYS), now=now))
    tariffs = cache(lambda: Tariffs(Rules.current()))
    for status in result.statuses:
        sent, errors = send_due_alerts(_watch(status, timezone.localdate(now), tariffs), now=now)
        result.sent += sent
        result.failed += len(errors)
        note_errors(status.budget, errors)
    sent, failed = send_allocation_alerts(now=now, tariffs=tariffs)
    result.sent, result.failed = result.sent + sent, result.failed + failed
    return result


def _watch(status: Status, today: date, tariffs: Callable[[], Tariffs]) -> Watch:
    budget = status.budget
    holder = printable(f"group {budget.group}" if budget.group else f"cost centre {budget.cost_centre}")
    return Watch(
        watched=budget,
        limit=status.limit,
        spent=status.spent,
        recipients=lambda: _recipients(budget, min(today, budget.last_date), tariffs()),
        subject=f"The computing budget of {holder}",
        body=(
            f"The budget of {holder}, from {budget.first_date} to {budget.last_date}:\n\n"
            f"Limit:   {status.limit:,} {status.unit}\n"
            f"Spent:   {status.shown('spent')} {status.unit} ({status.percent}%)\n"
            f"Left:    {status.left:,} {status.unit}\n"
            f"Outlook: {status.outlook}\n\n"
            "The outlook assumes the average pace so far. No job is stopped when a budget runs out.\n"
        ),
    )


def _recipients(budget: Budget, day: date, tariffs: Tariffs) -> list[str]:
    if budget.email:
        return [budget.email]
    funders = {budget.cost_centre_id} if budget.cost_centre_id else tariffs.funders(budget.group, day)
    return tariffs.addresses(funders)
