import secrets

from django.contrib.auth.models import User

USERNAME = "admin"


def prepare_first_user() -> str | None:
    """Creates the superuser. Returns a new password until it has logged in, as the last may be lost."""
    user, _ = User.objects.get_or_create(username=USERNAME, defaults={"is_staff": True, "is_superuser": True})
    if user.last_login:
        return None
    password = secrets.token_urlsafe(12)
    user.set_password(password)
    user.save(update_fields=["password"])
    return password
