"""Issues API tokens, and finds those that are about to expire."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from accounting.access.models import ApiToken
from accounting.access.visibility import AnyUser
from accounting.common.tables import printable

_NOTICE = timedelta(days=30)


def issue_token(
    *, user: User, name: str, days: int | None = None, own_only: bool = False
) -> tuple[ApiToken, str]:
    """Return a new token and its secret, which is stored nowhere. Raises `ValidationError`."""
    if not user.is_active:
        raise ValidationError(f"{user} is inactive, so the token would not work.")
    ApiToken._meta.get_field("name").clean(name, None)
    days = settings.TOKEN_DAYS if days is None else days
    if not 0 < days <= settings.LONGEST_TOKEN_DAYS:
        raise ValidationError(f"A token lasts from 1 to {settings.LONGEST_TOKEN_DAYS:,} days.")
    token, secret = ApiToken.objects.create(
        user=user, name=name, own_only=own_only, expiry=timedelta(days=days)
    )
    return token, secret


def site_address(request: HttpRequest) -> str:
    """Return the address to which programs send their tokens."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


def tokens_managed_by(user: AnyUser) -> QuerySet[ApiToken]:
    tokens: QuerySet[ApiToken] = ApiToken.objects.all()
    return tokens if user.is_superuser else tokens.filter(user=user.pk)


def ending_soon(tokens: QuerySet[ApiToken], *, now: datetime) -> list[ApiToken]:
    """Return the tokens in their last 30 days, or in the last quarter of a shorter life."""
    near = tokens.filter(expiry__gt=now, expiry__lte=now + _NOTICE, user__is_active=True)
    return [
        token
        for token in near.select_related("user").order_by("expiry")
        if token.expiry - now <= (token.expiry - token.created) / 4
    ]


def expiry_notice(token: ApiToken) -> str:
    return printable(
        f"The API token “{token}” of {token.user} expires on {timezone.localdate(token.expiry)}."
    )
