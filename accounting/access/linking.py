"""How staff say which directory's person a user is."""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from knox.models import AuthToken

from accounting.access import directory
from accounting.access.models import DirectoryAccount

NO_SUPERUSER = "A superuser never signs in through a directory. Give them roles, or an account of its own."


@transaction.atomic
def prepare(*, user: User, source: str) -> None:
    """The next person to sign in there with the user's name is linked. Raises `ValidationError`."""
    if user.is_superuser:
        raise ValidationError(NO_SUPERUSER)
    _drop(user, source)
    DirectoryAccount.objects.create(user=user, source=source, subject=None)


@transaction.atomic
def unlink(*, user: User, source: str) -> None:
    """Revokes the user's tokens too, since the person who was linked may hold them."""
    if _drop(user, source):
        AuthToken.objects.filter(user=user).delete()


def _drop(user: User, source: str) -> bool:
    """True if someone was linked. Their sessions end with the link."""
    links = DirectoryAccount.objects.filter(user=user, source=source)
    if link := links.exclude(subject=None).first():
        directory.give_roles(link, frozenset())
    links.delete()
    return link is not None
