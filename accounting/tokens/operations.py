from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from accounting.tokens.models import ApiToken


def issue_token(*, user: User, name: str) -> tuple[ApiToken, str]:
    """The new token and its secret, which is stored nowhere. Raises ValidationError."""
    if not user.is_active:
        raise ValidationError(f"{user} is inactive, so the token would not work.")
    ApiToken._meta.get_field("name").clean(name, None)
    token, secret = ApiToken.objects.create(user=user, name=name)
    return token, secret
