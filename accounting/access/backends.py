"""The backend that decides a user's permissions."""

from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import Permission

from accounting.access.granting import by_full_name
from accounting.access.roles import LEADER_PERMISSIONS
from accounting.access.standing import Standing
from accounting.access.visibility import SEE_ALL_GROUPS


class ConfiningBackend(ModelBackend):
    """Withholds lapsed roles, and whatever spans groups from anyone who may not see every group."""

    def get_group_permissions(self, user_obj: Any, obj: Any = None) -> set[str]:
        if obj is not None or not (lapsed := Standing.of(user_obj).lapsed_roles):
            return super().get_group_permissions(user_obj, obj)
        held = Permission.objects.filter(group__in=user_obj.groups.exclude(name__in=lapsed))
        return set(by_full_name(held))

    def get_all_permissions(self, user_obj: Any, obj: Any = None) -> set[str]:
        if Standing.of(user_obj).is_gone:
            return set()
        granted = super().get_all_permissions(user_obj, obj)
        return granted if SEE_ALL_GROUPS in granted else granted & LEADER_PERMISSIONS
