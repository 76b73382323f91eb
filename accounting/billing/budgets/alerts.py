"""The warnings: of each threshold that is reached, of an allocation that lapses, and of a payer that ends."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache

from django.db.models import prefetch_related_objects
from django.utils import timezone

from accounting.access import addresses
from accounting.billing.allocations.balances import Balance, balances
from accounting.billing.allocations.outlook import as_texts
from accounting.billing.allocations.projection import PACE_DAYS
from accounting.billing.budgets.once import send_once
from accounting.billing.budgets.payers import Ending, endings
from accounting.billing.budgets.spending import Status, current, statuses
from accounting.billing.budgets.thresholds import Watch, note_errors, send_due_alerts
from accounting.billing.funding import Payers
from accounting.billing.models import Allocation, Budget, Issuer, PayerAlert
from accounting.billing.models.funding import addresses_in
from accounting.billing.rules.snapshots import Rules
from accounting.common.tables import printable

logger = logging.getLogger(__name__)

# Jobs of a budget's last days may be loaded after its end.
GRACE_DAYS = 31
LAPSE_NOTICE_DAYS = 14
_AS_WARNING = "This budget only warns: it stops no job."
_AS_LIMIT = (
    "This budget is a limit. Once it is used up, a group that has Slurm limits can run only free jobs."
)


@dataclass
class Alerts:
    statuses: list[Status]
    sent: int = 0
    failed: int = 0


def send_alerts(*, now: datetime) -> Alerts:
    """Send the e-mails that are due. A failure is logged and shown, and the next call retries."""
    prefetch_related_objects(running := current(now, grace_days=GRACE_DAYS), "alerts")
    result = Alerts(statuses(running, now=now))
    payers = cache(lambda: Payers(Rules.current()))
    for status in result.statuses:
        sent, errors = send_due_alerts(_budget_watch(status, timezone.localdate(now), payers), now=now)
        result.sent += sent
        result.failed += len(errors)
        note_errors(status.budget, errors)
    _send_allocation_alerts(result, now, payers)
    _send_payer_alerts(result, now)
    return result


def _send_allocation_alerts(result: Alerts, now: datetime, payers: Callable[[], Payers]) -> None:
    if not (rows := Allocation.objects.prefetch_related("alerts").in_bulk()):
        return
    today, errors = timezone.localdate(now), defaultdict[int, list[str]](list)
    found = balances(on=today, since=today)
    for balance, shown in zip(found, as_texts(found), strict=True):
        if row := rows.get(balance.pot.allocation.pk):
            watch = _allocation_watch(row, balance, shown, today, payers)
            sent, failures = send_due_alerts(watch, now=now)
            result.sent += sent
            result.failed += len(failures)
            errors[row.pk] += [
                f"{balance.pot.group}: {text}" if row.every_group else text for text in failures
            ]
    for row in rows.values():
        note_errors(row, errors[row.pk])


def _send_payer_alerts(result: Alerts, now: datetime) -> None:
    # These are read before the rules, so that none that another process adds meanwhile looks outdated.
    earlier = {(each.group, each.cost_centre_id, each.last_date): each for each in PayerAlert.objects.all()}
    for ending in endings(Rules.current(), today=timezone.localdate(now)):
        alert = earlier.pop((ending.group, ending.centre.pk, ending.last_date), None)
        try:
            if not alert or alert.partly_sent_to:
                result.sent += _tell_of(ending, now)
        except (OSError, ValueError) as error:
            result.failed += 1
            logger.warning(
                printable(f"{ending.group}: The e-mail for the end of {ending.centre.code}: {error}")
            )
    # An end that was put off is announced again, even if it comes back to the same day.
    for alert in earlier.values():
        alert.delete()


def _tell_of(ending: Ending, now: datetime) -> bool:
    issuer = Issuer.objects.exclude(email="").values_list("email", flat=True)
    return send_once(
        PayerAlert.objects,
        {"group": ending.group, "cost_centre_id": ending.centre.pk, "last_date": ending.last_date},
        {"sent_at": now},
        recipients=addresses.of_leaders(ending.group) or addresses_in(ending.centre.email) or list(issuer),
        subject=f"Cost centre {ending.centre.code} pays for the computing of group {ending.group} "
        f"until {ending.last_date}",
        body="\n\n".join([*ending.sentences, "To change who pays, tell the computing centre before then.\n"]),
    )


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
            f"The outlook assumes the average pace so far. {_AS_LIMIT if budget.is_limit else _AS_WARNING}\n"
        ),
    )


def _budget_recipients(budget: Budget, day: date, payers: Payers) -> list[str]:
    if budget.email:
        return [budget.email]
    funders = {budget.cost_centre_id} if budget.cost_centre_id else payers.funders(budget.group, day)
    return payers.addresses(funders)


def _allocation_watch(
    row: Allocation, balance: Balance, shown: dict[str, str], today: date, payers: Callable[[], Payers]
) -> Watch:
    pot, last = balance.pot, balance.pot.last_date
    holder = printable(f"group {pot.group}" if pot.group else f"cost centre {balance.cost_centre}")
    # One that renews leaves nobody without.
    is_lapsing = last and last == row.last_date and balance.left and (last - today).days <= LAPSE_NOTICE_DAYS

    def recipients() -> list[str]:
        if row.email:
            return [row.email]
        funders = payers().funders(pot.group, today) if pot.group else {row.cost_centre_id}
        return sorted({*addresses.of_leaders(pot.group), *payers().addresses(funders)})

    return Watch(
        watched=row,
        scope={"group": pot.group, "first_date": pot.span.first_date},
        limit=balance.allocated,
        spent=balance.used,
        lapses_on=last if is_lapsing else None,
        recipients=recipients,
        subject=f"The {'storage' if pot.allocation.is_storage_hours else 'computing'} allocation of {holder}",
        body=_allocation_text(holder, shown, balance),
    )


def _allocation_text(holder: str, shown: dict[str, str], balance: Balance) -> str:
    days = f"from {shown['from']}" + (f" to {shown['to']}" if "to" in shown else "")
    heading = printable(f"{shown['allocation']}, the allocation of {holder}, {days}:")
    figures = ("allocated", "used", "beyond", "left")
    parts = [
        heading,
        "\n".join(f"{each.capitalize() + ':':<11}{shown[each]} {shown['unit']}" for each in figures),
    ]
    parts += map(printable, balance.missing)
    if balance.beyond:
        parts.append("Beyond is the usage that no allocation has covered.")
    if day := shown.get("runs_out_date"):
        parts.append(f"At the pace of the last {PACE_DAYS} days, it runs out on {day}.")
    if "to" in shown:
        parts.append("What is left after its last day lapses.")
    return "\n\n".join(parts) + "\n"
