"""Sends a warning once, however many processes try."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from accounting.common.mail import NotSent, OutcomeUnknown, PartlySent, send_message


def send_once(
    alerts: Any,
    occasion: Mapping[str, object],
    details: Mapping[str, object],
    *,
    recipients: list[str],
    subject: str,
    body: str,
) -> bool:
    """Send an e-mail unless another process has, and tell whether one went out.

    `alerts` manages a kind of `Sent`, whose rows are unique by the fields of `occasion`; a new one also gets
    `details`. Others wait at that row, which is rolled back if nothing goes out or this process dies.
    """
    if not recipients:
        raise NotSent("There is no address to send it to.")
    problem: OSError | None = None
    with transaction.atomic():
        alert, new = alerts.get_or_create(**occasion, defaults=details)
        alert = alerts.select_for_update().get(pk=alert.pk)
        if not (new or alert.partly_sent_to):
            return False
        reached, alert.partly_sent_to = alert.partly_sent_to, []
        try:
            if owed := [address for address in recipients if address not in reached]:
                send_message(recipients=owed, subject=subject, body=body)
        except PartlySent as error:
            alert.partly_sent_to, problem = reached + error.accepted, error
        except OutcomeUnknown as error:
            alert.confirmed, problem = False, error
        alert.save()
    if problem:
        raise problem
    return bool(owed)
