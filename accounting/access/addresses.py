"""The e-mail addresses of those who lead a group, or who have a permission."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.db.models import Q

from accounting.access.models import GroupLeader
from accounting.access.standing import Standing


def of_leaders(group: str) -> list[str]:
    """Return the addresses of a group's leaders and their deputies."""
    return _addresses(User.objects.filter(led_groups__in=GroupLeader.in_effect().filter(group=group)))


def of_those_given(codename: str) -> list[str]:
    """Return the addresses of the users who were given a permission. A superuser has all, but was not."""
    given = Q(groups__permissions__codename=codename) | Q(user_permissions__codename=codename)
    users = User.objects.filter(given).distinct()
    return _addresses(user for user in users if user.has_perm(f"accounting.{codename}"))


def _addresses(users: Iterable[User]) -> list[str]:
    return sorted({user.email for user in users if user.is_active and not Standing.of(user).is_gone} - {""})
