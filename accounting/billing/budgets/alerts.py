"""One e-mail for each threshold that a budget or allocation reaches, and one before an allocation lapses."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache

from django.utils import timezone

from accounting.access.models import GroupLeader
from accounting.access.standing import Standing
from accounting.billing.allocations.balances import PACE_DAYS, Balance, balances
from accounting.billing.allocations.outlook import run_out_dates
from accounting.billing.budgets.spending import Status, current, statuses
from accounting.billing.budgets.thresholds import Watch, note_errors, send_due_alerts
from accounting.billing.funding import Payers
from accounting.billing.models import Allocation, Budget
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY
from accounting.common.tables import printable

# Jobs of a budget's last days may be loaded after its end.
GRACE_DAYS = 31
LAPSE_NOTICE_DAYS = 14


@dataclass
class Alerts:
    statuses: list[Status]
    sent: int = 0
    failed: int = 0


def send_alerts(*, now: datetime) -> Alerts:
    """Send the e-mails that are due. A failure is logged and shown, and the next call retries."""
    result = Alerts(statuses(current(now, grace_days=GRACE_DAYS), now=now))
    payers = cache(lambda: Payers(Rules.current()))
    for status in result.statuses:
        sent, errors = send_due_alerts(_budget_watch(status, timezone.localdate(now), payers), now=now)
        result.sent += sent
        result.failed += len(errors)
        note_errors(status.budget, errors)
    _send_allocation_alerts(result, now, payers)
    return result


def _send_allocation_alerts(result: Alerts, now: datetime, payers: Callable[[], Payers]) -> None:
    if not (rows := Allocation.objects.prefetch_related("alerts").in_bulk()):
        return
    today, errors = timezone.localdate(now), defaultdict[int, list[str]](list)
    found = balances(on=today, since=today - PACE_DAYS * DAY)
    dates = run_out_dates(found, on=today)
    for balance in found:
        if (row := rows.get(balance.pot.allocation.pk)) and today < balance.pot.span.end_date:
            watch = _allocation_watch(row, balance, dates.get(balance.pot), today, payers)
            sent, failures = send_due_alerts(watch, now=now)
            result.sent += sent
            result.failed += len(failures)
            errors[row.pk] += [
                f"{balance.pot.group}: {text}" if row.every_group else text for text in failures
            ]
    for row in rows.values():
        note_errors(row, errors[row.pk])


def _budget_watch(status: Status, today: date, payers: Callable[[], Payers]) -> Watch:
    budget = status.budget
    holder = printable(f"group {budget.group}" if budget.group else f"cost centre {budget.cost_centre}")
    return Watch(
        watched=budget,
        limit=status.limit,
        spent=status.spent,
        recipients=lambda: _budget_recipients(budget, min(today, budget.last_date), payers()),
        subject=f"The computing budget of {holder}",
        body=(
            f"The budget of {holder}, from {budget.first_date} to {budget.last_date}:\n\n"
            f"Limit:   {status.limit:,} {status.unit}\n"
            f"Spent:   {status.shown('spent')} {status.unit} ({status.percent}%)\n"
            f"Left:    {status.shown('left')} {status.unit}\n"
            f"Outlook: {status.outlook}\n\n"
            "The outlook assumes the average pace so far. No job is stopped when a budget runs out.\n"
        ),
    )


def _budget_recipients(budget: Budget, day: date, payers: Payers) -> list[str]:
    if budget.email:
        return [budget.email]
    funders = {budget.cost_centre_id} if budget.cost_centre_id else payers.funders(budget.group, day)
    return payers.addresses(funders)


def _allocation_watch(
    row: Allocation, balance: Balance, runs_out: date | None, today: date, payers: Callable[[], Payers]
) -> Watch:
    pot, last = balance.pot, balance.pot.last_date
    holder = printable(f"group {pot.group}" if pot.group else f"cost centre {balance.cost_centre}")
    # One that renews leaves nobody without.
    is_lapsing = last and last == row.last_date and balance.left and (last - today).days <= LAPSE_NOTICE_DAYS

    def recipients() -> list[str]:
        if row.email:
            return [row.email]
        leaders = GroupLeader.objects.filter(group=pot.group, user__is_active=True).exclude(user__email="")
        funders = payers().funders(pot.group, today) if pot.group else {row.cost_centre_id}
        present = (each.user for each in leaders.select_related("user") if not Standing.of(each.user).is_gone)
        return sorted({*(user.email for user in present), *payers().addresses(funders)})

    return Watch(
        watched=row,
        scope={"group": pot.group, "first_date": pot.span.first_date},
        limit=balance.allocated,
        spent=balance.used,
        lapses_on=last if is_lapsing else None,
        recipients=recipients,
        subject=f"The computing allocation of {holder}",
        body=(
            f"The allocation of {holder}, from {pot.span.first_date}{f' to {last}' if last else ''}:\n\n"
            f"Allocated: {balance.allocated:,.2f} {balance.unit}\n"
            f"Used:      {balance.used:,.2f} {balance.unit}\n"
            f"Left:      {balance.left:,.2f} {balance.unit}\n"
            + (
                f"\nAt the pace of the last {PACE_DAYS} days, it runs out on {runs_out}.\n"
                if runs_out
                else ""
            )
            + ("\nWhat is left after its last day lapses.\n" if last else "")
        ),
    )
