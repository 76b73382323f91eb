"""Turns a person whom LDAP or an OpenID provider vouches for into a user, with the roles of their groups."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone
from knox.models import AuthToken

from accounting.access.models import DirectoryAccount
from accounting.access.roles import USER_ROLE
from accounting.common import locks

logger = logging.getLogger(__name__)
REFUSED = "Your account can't sign in here. Ask the centre's staff."
NO_SUPERUSER = "A superuser never signs in through a directory. Give them roles, or an account of its own."


class Refused(Exception):
    """A refused sign-in. The text is for the log; the person is told `REFUSED`, which gives nothing away."""


class Unreachable(Exception):
    pass


@dataclass(frozen=True)
class Person:
    source: str
    issuer: str
    subject: str
    login: str
    roles: frozenset[str] | None  # None if the directory didn't tell their groups
    details: dict[str, str] = field(default_factory=dict)  # any of email, first_name and last_name
    unverified_email: str = ""
    created_at: datetime | None = None
    refresh_token: str = ""


def mapped_roles() -> set[str]:
    return {role for role, _ in settings.DIRECTORY_ROLES}


def signed_in(person: Person) -> DirectoryAccount:
    """Return the person's link, with its user up to date. Raises `Refused`."""
    try:
        link = _known(person) or _first_time(person)
        if not link.user.is_active:
            raise Refused("the user is inactive")
        if link.user.is_superuser:
            raise Refused("a superuser never signs in through a directory")
    except Refused as cause:
        logger.warning("%a was refused: %s.", person.login, cause)
        raise
    _change(link.user, is_staff=True, **{key: text[:150] for key, text in person.details.items()})
    if not link.user.groups.filter(name=USER_ROLE).exists():
        link.user.groups.add(*Group.objects.filter(name=USER_ROLE))
    follow(link, person)
    return link


def is_same(link: DirectoryAccount, person: Person) -> bool:
    if not link.is_provisional:
        return (link.issuer, link.subject) == (person.issuer, person.subject)
    if link.source == DirectoryAccount.Source.LDAP:
        # An entry that is younger than the last sign-in has a login that was given out again.
        last = link.user.last_login
        return link.subject == person.login and not (last and person.created_at and person.created_at > last)
    if link.subject != person.subject:
        return False
    return link.issuer == settings.OIDC["url"] if link.issuer else link.user.username == person.login


def follow(link: DirectoryAccount, person: Person) -> None:
    """Store what the directory says. Only a change must be written, as an import may hold SQLite's lock."""
    if link.is_provisional and person.unverified_email and link.user.email == person.unverified_email:
        _change(link.user, email="")
    _change(link, issuer=person.issuer, subject=person.subject, is_provisional=False, is_gone=False)
    if person.roles is not None:
        give_roles(link, person.roles)
        link.confirmed_at = timezone.now()
    # Only roles need confirming, so nobody else's secret is kept.
    link.refresh_token = (person.refresh_token or link.refresh_token) if link.roles.exists() else ""
    with locks.unless_busy():
        link.save(update_fields=["confirmed_at", "refresh_token"])


def give_roles(link: DirectoryAccount, roles: frozenset[str]) -> None:
    """Give these roles, and take the directories' other roles unless the user's other link gives them."""
    due = set(Group.objects.filter(name__in=roles))
    before, held = set(link.roles.all()), set(link.user.groups.all())
    others = DirectoryAccount.objects.filter(user=link.user).exclude(pk=link.pk)
    kept = due | {role for other in others for role in other.roles.all()}
    taken = {role for role in held - kept if role in before or role.name in mapped_roles()}
    taken = {role for role in taken if role.name != USER_ROLE}
    if before != due or taken or due - held:
        with transaction.atomic():
            link.roles.set(due)
            link.user.groups.remove(*taken)
            link.user.groups.add(*due)


@transaction.atomic
def await_link(*, user: User, source: str) -> None:
    """Have the next person who signs in there with the user's name linked. Raises `ValidationError`."""
    if user.is_superuser:
        raise ValidationError(NO_SUPERUSER)
    _drop(user, source)
    DirectoryAccount.objects.create(user=user, source=source, subject=None)


@transaction.atomic
def unlink(*, user: User, source: str) -> None:
    """Unlink the user and revoke their tokens, since the person who was linked may hold them."""
    if _drop(user, source):
        AuthToken.objects.filter(user=user).delete()


def _drop(user: User, source: str) -> bool:
    """Delete the link, which ends its sessions, and tell whether it had a person."""
    links = DirectoryAccount.objects.filter(user=user, source=source)
    if link := links.exclude(subject=None).first():
        give_roles(link, frozenset())
    links.delete()
    return link is not None


def _change(row: models.Model, **values: object) -> None:
    if any(getattr(row, key) != value for key, value in values.items()):
        type(row)._default_manager.filter(pk=row.pk).update(**values)
        vars(row).update(values)


def _known(person: Person) -> DirectoryAccount | None:
    links = DirectoryAccount.objects.filter(source=person.source, subject__in=[person.subject, person.login])
    in_order = links.select_related("user").order_by("is_provisional")
    return next((link for link in in_order if is_same(link, person)), None)


@transaction.atomic
def _first_time(person: Person) -> DirectoryAccount:
    try:
        User._meta.get_field("username").clean(person.login, None)
    except ValidationError as error:
        raise Refused("that can't be a user's name") from error
    identity = {"issuer": person.issuer, "subject": person.subject}
    if not (namesakes := list(User.objects.filter(username__iexact=person.login))):
        user = User.objects.create_user(person.login)
        return DirectoryAccount.objects.create(source=person.source, user=user, **identity)
    same = [user for user in namesakes if user.username == person.login]
    prepared = DirectoryAccount.objects.filter(source=person.source, subject=None, user__in=same)
    link = prepared.select_for_update().first()
    if link is None or link.user.is_superuser or not link.user.is_active:
        raise Refused("a user here has that name, and is not waiting to be linked")
    _change(link, **identity)
    return link
