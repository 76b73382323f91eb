"""Tells a group's leaders and Finance of each request, and of how it has ended."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q
from django.urls import reverse

from accounting.access import addresses
from accounting.billing.budgets.once import send_once
from accounting.billing.models import GroupRequest, Issuer, RequestMail
from accounting.billing.requests.kinds import ASKINGS
from accounting.common.background import after_commit
from accounting.common.tables import printable

TASK = "accounting.tasks.tell_of_request"
# A site that sets up mail later is not to send its whole past.
_TRIED_FOR = timedelta(days=7)


def tell_soon(request: GroupRequest) -> None:
    """Start `tell` as a task, once the transaction has ended. If the broker is down, upkeep catches up."""
    after_commit(TASK, request.pk)


def catch_up(*, now: datetime) -> list[str]:
    """Send the e-mails of the last days that have not gone out, and return the failures."""
    recent = GroupRequest.objects.filter(
        Q(asked_at__gt=now - _TRIED_FOR) | Q(decided_at__gt=now - _TRIED_FOR)
    )
    return [f"{each}: {text}" for each in recent.order_by("pk") for text in tell(each, now=now)]


def tell(request: GroupRequest, *, now: datetime) -> list[str]:
    """Tell each side of the request's status unless it has been told, and return the failures."""
    told = set(
        request.mails.filter(status=request.status, partly_sent_to=[]).values_list("to_finance", flat=True)
    )
    failures, kind = [], request.get_kind_display().lower()
    for to_finance in sorted({False, True} - told):
        try:
            send_once(
                RequestMail.objects,
                {"request": request, "status": request.status, "to_finance": to_finance},
                {"sent_at": now},
                recipients=_finance() if to_finance else addresses.of_leaders(request.group),
                subject=f"{request} of group {request.group}: {kind}, {request.status}",
                body=_body(request, to_finance=to_finance),
            )
        except (OSError, ValueError) as error:
            failures.append(printable(f"The e-mail to {'Finance' if to_finance else 'the leaders'}: {error}"))
    if (text := "\n".join(failures)) != request.mail_error:
        GroupRequest.objects.filter(pk=request.pk).update(mail_error=text)
    return failures


def _finance() -> list[str]:
    others = (Issuer.objects.all(), User.objects.filter(is_superuser=True, is_active=True))
    fallbacks = (list(rows.exclude(email="").values_list("email", flat=True)) for rows in others)
    return addresses.of_those_given("decide_grouprequest") or next(filter(None, fallbacks), [])


def _body(request: GroupRequest, *, to_finance: bool) -> str:
    asked = ASKINGS[request.kind].describe(request)
    parts = [
        printable(f"{request.asked_by} asked, for group {request.group}: {asked}."),
        _quoted(request.reason),
    ]
    if request.status == GroupRequest.Status.OPEN:
        parts.append("It waits for your decision." if to_finance else "You will be told of the decision.")
    else:
        decision = printable(
            f"It has been {request.status} by {request.decided_by}. {request.granted}".strip()
        )
        parts = [decision, _quoted(request.answer), *parts]
    if settings.PUBLIC_URL:
        parts.append(settings.PUBLIC_URL + reverse("admin:accounting_grouprequest_change", args=[request.pk]))
    return "\n\n".join(filter(None, parts)) + "\n"


def _quoted(text: str) -> str:
    """Mark somebody's own words, so that they can't pass for the site's."""
    return "\n".join(f"> {printable(line)}" for line in text.splitlines())
