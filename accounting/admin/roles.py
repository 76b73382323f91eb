"""Roles, group leaders and heads of units."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from accounting.access import granting
from accounting.access.models import GroupLeader, UnitHead
from accounting.access.visibility import LEADER_ROLE
from accounting.usage.known_names import KnownNames
from scheduler.web.admin import HistoryAdmin

admin.site.unregister(Group)


@admin.register(Group)
class RoleAdmin(auth_admin.GroupAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return request.user.is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return request.user.is_superuser

    def get_readonly_fields(self, request: HttpRequest, obj: Group | None = None) -> Any:
        # New leaders get the role by this name.
        return ["name"] if obj and obj.name == LEADER_ROLE else []


class _AppointingAdmin(HistoryAdmin):
    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("auth.change_user")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request) and (
            request.user.is_superuser
            or granting.roles_given_by(request.user).filter(name=LEADER_ROLE).exists()
        )

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_add_permission(request) and (
            obj is None or granting.may_change(request.user, obj.user_id)
        )

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request, obj)

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "user":
            kwargs["queryset"] = granting.users_changed_by(request.user).order_by("username")
            kwargs["help_text"] = f"They get staff status and the role “{LEADER_ROLE}”."
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not granting.may_change(request.user, obj.user_id):
            raise PermissionDenied
        granting.appoint(leader=obj)


@admin.register(GroupLeader)
class GroupLeaderAdmin(_AppointingAdmin):
    list_display = ["group", "user"]
    list_select_related = ["user"]
    search_fields = ["group", "user__username"]

    def warnings(self, request: HttpRequest, obj: GroupLeader) -> list[str]:
        return KnownNames().check_group(obj.group)


@admin.register(UnitHead)
class UnitHeadAdmin(_AppointingAdmin):
    list_display = ["unit", "user"]
    list_select_related = ["unit", "user"]
    search_fields = ["unit__code", "unit__name", "user__username"]
