from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from accounting.access.models import ApiToken
from accounting.billing.mail import NotSent, missing_settings, send_message
from accounting.common.mail import OutcomeUnknown, PartlySent
from accounting.common.tables import printable

_NOTICE = timedelta(days=30)


def issue_token(*, user: User, name: str, days: int | None = None) -> tuple[ApiToken, str]:
    """The new token and its secret, which is stored nowhere. Raises ValidationError."""
    if not user.is_active:
        raise ValidationError(f"{user} is inactive, so the token would not work.")
    ApiToken._meta.get_field("name").clean(name, None)
    days = settings.TOKEN_DAYS if days is None else days
    if not 0 < days <= settings.LONGEST_TOKEN_DAYS:
        raise ValidationError(f"A token lasts from 1 to {settings.LONGEST_TOKEN_DAYS:,} days.")
    token, secret = ApiToken.objects.create(user=user, name=name, expiry=timedelta(days=days))
    return token, secret


def tokens_managed_by(user: Any) -> QuerySet[ApiToken]:
    tokens: QuerySet[ApiToken] = ApiToken.objects.all()
    return tokens if user.is_superuser else tokens.filter(user=user)


def ending_soon(tokens: QuerySet[ApiToken], *, now: datetime) -> list[ApiToken]:
    """Those in their last 30 days, or in the last quarter of a shorter life."""
    near = tokens.filter(expiry__gt=now, expiry__lte=now + _NOTICE, user__is_active=True)
    return [
        token
        for token in near.select_related("user").order_by("expiry")
        if token.expiry - now <= (token.expiry - token.created) / 4
    ]


# MERGED: Tells people that a token is about to expire: once by e-mail, and on their first page.
_MOST_SHOWN = 3


def show(request: HttpRequest) -> None:
    """A superuser sees everyone's, since a script's user never signs in."""
    for token in ending_soon(tokens_managed_by(request.user), now=timezone.now())[:_MOST_SHOWN]:
        text = '{} Replace it under <a href="{}">API tokens</a>.'
        messages.warning(request, format_html(text, _ends(token), _address()))


def send(*, now: datetime) -> tuple[int, list[str]]:
    """Gives the number sent, and the failures, which the next call tries again."""
    sent, failures = 0, []
    superusers = User.objects.filter(is_superuser=True, is_active=True).exclude(email="")
    for token in (
        [] if missing_settings() else ending_soon(ApiToken.objects.filter(reminded_at=None), now=now)
    ):
        recipients = [token.user.email] if token.user.email else [each.email for each in superusers]
        record = ApiToken.objects.filter(pk=token.pk)
        # The claim is stored before the server is called, so two senders can't both mail it.
        if not (recipients and record.filter(reminded_at=None).update(reminded_at=now)):
            continue
        where = settings.PUBLIC_URL + _address() if settings.PUBLIC_URL else "hpcreport, under API tokens"
        body = f"{_ends(token)}\n\nCreate a new one at {where}, and give it to what uses this one.\n"
        try:
            send_message(recipients=recipients, subject=_ends(token).removesuffix("."), body=body)
            sent += 1
        except (NotSent, OSError) as error:
            failures.append(printable(f"The reminder of “{token}” to {', '.join(recipients)}: {error}"))
            if not isinstance(error, OutcomeUnknown | PartlySent):
                record.update(reminded_at=None)
    return sent, failures


def _ends(token: ApiToken) -> str:
    return printable(
        f"The API token “{token}” of {token.user} expires on {timezone.localdate(token.expiry)}."
    )


def _address() -> str:
    return reverse("admin:accounting_apitoken_changelist")
