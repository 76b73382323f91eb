"""One e-mail for each threshold that an allocation reaches, and one before it lapses."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date, datetime

from django.utils import timezone

from accounting.access.models import GroupLeader
from accounting.access.standing import Standing
from accounting.billing.allocations.balances import Balance, balances
from accounting.billing.allocations.outlook import PACE_DAYS, run_out_dates
from accounting.billing.budgets.thresholds import Watch, note_errors, send_due_alerts
from accounting.billing.charges.tariffs import Tariffs
from accounting.billing.models import Allocation
from accounting.common.periods import DAY
from accounting.common.tables import printable

LAPSE_NOTICE_DAYS = 14


def send_allocation_alerts(*, now: datetime, tariffs: Callable[[], Tariffs]) -> tuple[int, int]:
    """Gives the numbers of e-mails sent and failed."""
    today, sent, errors = timezone.localdate(now), 0, defaultdict[int, list[str]](list)
    if not (rows := Allocation.objects.prefetch_related("alerts").in_bulk()):
        return 0, 0
    found = balances(on=today, since=today - PACE_DAYS * DAY)
    dates = run_out_dates(found, on=today)
    for balance in found:
        if (row := rows.get(balance.pot.allocation.pk)) and today < balance.pot.span.end_date:
            count, failures = send_due_alerts(
                _watch(row, balance, dates.get(balance.pot), today, tariffs), now=now
            )
            sent += count
            errors[row.pk] += [f"{balance.pot.group}: " * row.every_group + text for text in failures]
    for row in rows.values():
        note_errors(row, errors[row.pk])
    return sent, sum(map(len, errors.values()))


def _watch(
    row: Allocation, balance: Balance, runs_out: date | None, today: date, tariffs: Callable[[], Tariffs]
) -> Watch:
    pot, last = balance.pot, balance.pot.last_date
    holder = printable(f"group {pot.group}" if pot.group else f"cost centre {balance.cost_centre}")
    # One that renews leaves nobody without.
    is_lapsing = last and last == row.last_date and balance.left and (last - today).days <= LAPSE_NOTICE_DAYS

    def recipients() -> list[str]:
        if row.email:
            return [row.email]
        leaders = GroupLeader.objects.filter(group=pot.group, user__is_active=True).exclude(user__email="")
        payers = tariffs().funders(pot.group, today) if pot.group else {row.cost_centre_id}
        present = (each.user for each in leaders.select_related("user") if not Standing.of(each.user).is_gone)
        return sorted({*(user.email for user in present), *tariffs().addresses(payers)})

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
