"""Keeps asking a user's directory to confirm them. What it has not confirmed for a day lapses."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from accounting.access import directory, provider
from accounting.access.models import DirectoryAccount, GroupLeader, end_deputies
from accounting.access.visibility import AnyUser
from accounting.common import locks

logger = logging.getLogger(__name__)
LASTS = timedelta(days=1)
# Asking long before the end lets roles outlast an outage of the directory.
_ASK_AFTER = timedelta(minutes=50)
_RETRY_AFTER = timedelta(minutes=5)


def is_recent(moment: datetime | None, within: timedelta = LASTS) -> bool:
    return moment is not None and timezone.now() - moment < within


@dataclass(frozen=True)
class Standing:
    links: list[DirectoryAccount]

    @classmethod
    def of(cls, user: AnyUser) -> "Standing":
        """Return the user's standing. It asks the directories if that is due, so nothing depends on beat."""
        if not user.is_active or user.is_superuser:
            return cls([])
        # Kept on the user as Django keeps permissions, so that a page asks once.
        keeper: Any = user
        if not hasattr(user, "_standing"):
            # A leader who has left no longer signs in, so their deputy's visits have them asked about.
            leaders = GroupLeader.objects.filter(deputies__user=user.pk).values("user")
            links = list(DirectoryAccount.objects.filter(Q(user=user.pk) | Q(user__in=leaders)))
            for link in links:
                _confirm(link)
            keeper._standing = cls([link for link in links if link.user_id == user.pk])
        return keeper._standing

    @property
    def is_gone(self) -> bool:
        return bool(self.links) and all(link.is_gone for link in self.links)

    @property
    def lapsed_roles(self) -> set[str]:
        linked = [link for link in self.links if link.subject is not None]
        if not (stale := [link for link in linked if not is_recent(link.confirmed_at)]):
            return set()
        confirmed = [link for link in linked if link not in stale]
        return (directory.mapped_roles() | _roles(stale)) - _roles(confirmed)


def confirm_all() -> list[str]:
    """Ask about all who have a directory's role or a deputy, and return each directory's first failure."""
    links = DirectoryAccount.objects.filter(user__is_active=True, user__is_superuser=False)
    has_deputies = Q(user__led_groups__deputies__isnull=False)
    links = links.filter(
        Q(roles__isnull=False) | Q(is_provisional=True, is_gone=False) | has_deputies
    ).distinct()
    failures = []
    for source, label in DirectoryAccount.Source.choices:
        answers = map(_confirm, links.filter(source=source).order_by("asked_at"))
        # It gives up after three failures, since each can take the time limit.
        if failed := list(islice(filter(None, answers), 3)):
            failures.append(f"{label} can't be asked: {failed[0]}")
    return failures


def _roles(links: Iterable[DirectoryAccount]) -> set[str]:
    return {role.name for link in links for role in link.roles.all()}


def _confirm(link: DirectoryAccount) -> str:
    """Ask the link's directory if that is due, and return the failure, if any."""
    is_fresh = is_recent(link.confirmed_at, _ASK_AFTER) and not link.is_provisional
    if is_fresh or link.subject is None:
        return ""
    try:
        if link.source == DirectoryAccount.Source.OIDC:
            _ask_provider(link)
        else:
            _ask_ldap(link)
    except directory.Unreachable as error:
        logger.warning("The roles of %s can't be confirmed: %s", link.user, error)
        _note(link)
        return str(error)
    return ""


def _note(link: DirectoryAccount, **more: object) -> bool:
    """Note the time of asking. Return False if someone else has asked meanwhile, or the database is busy."""
    with locks.unless_busy():
        unasked = DirectoryAccount.objects.filter(pk=link.pk, asked_at=link.asked_at)
        return bool(unasked.update(asked_at=timezone.now(), **more))
    return False


def _ask_ldap(link: DirectoryAccount) -> None:
    if not settings.LDAP or is_recent(link.asked_at, _RETRY_AFTER):
        return
    # An optional extra.
    from accounting.access import ldap

    if (person := ldap.look_up(link)) and directory.is_same(link, person):
        with locks.unless_busy():
            directory.follow(link, person)
        return
    link.is_gone, link.confirmed_at = True, None
    if _note(link, is_gone=True, confirmed_at=None):
        with locks.unless_busy():
            directory.give_roles(link, frozenset())
            if not DirectoryAccount.objects.filter(user=link.user_id, is_gone=False).exists():
                end_deputies(link.user_id)


def _ask_provider(link: DirectoryAccount) -> None:
    if not (settings.OIDC and link.refresh_token):
        return
    # A provider may revoke a refresh token that is used twice, so only the first caller asks.
    with provider.one_at_a_time():
        link.refresh_from_db()
        if is_recent(link.asked_at, _RETRY_AFTER) or not _note(link):
            return
        person = provider.look_up(link)
        with locks.unless_busy():
            link.save(update_fields=["refresh_token"])
            if person and directory.is_same(link, person):
                directory.follow(link, person)
