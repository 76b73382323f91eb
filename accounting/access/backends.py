from typing import Any

from django.contrib.auth.backends import ModelBackend

from accounting.access.roles import LEADER_PERMISSIONS
from accounting.access.visibility import SEE_ALL_GROUPS, Visibility


class ConfiningBackend(ModelBackend):
    """Withholds from a group leader every permission whose pages span groups, even if it was granted."""

    def get_all_permissions(self, user_obj: Any, obj: Any = None) -> set[str]:
        granted = super().get_all_permissions(user_obj, obj)
        # Visibility itself asks for this permission, so it is settled first.
        if SEE_ALL_GROUPS in granted or not Visibility.of(user_obj).is_limited:
            return granted
        return granted & LEADER_PERMISSIONS

    def has_perm(self, user_obj: Any, perm: str, obj: Any = None) -> bool:
        if perm == SEE_ALL_GROUPS:
            return perm in super().get_all_permissions(user_obj, obj)
        return super().has_perm(user_obj, perm, obj)
