from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from accounting.tokens.models import ApiToken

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
