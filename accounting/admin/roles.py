"""Roles, group leaders and heads of units."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.http import HttpRequest

from accounting.access import granting
from accounting.access.models import GroupLeader, UnitHead
from accounting.access.visibility import LEADER_ROLE
from accounting.admin.rules.base import RuleAdmin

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


class _AppointingAdmin(RuleAdmin):
    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "user":
            kwargs["queryset"] = granting.users_changed_by(request.user).order_by("username")
            kwargs["help_text"] = f"They get staff status and the role “{LEADER_ROLE}”."
        return super().formfield_for_foreignkey(db_field, request, **kwargs)


@admin.register(GroupLeader)
class GroupLeaderAdmin(_AppointingAdmin):
    list_display = ["group", "user"]
    list_select_related = ["user"]
    search_fields = ["group", "user__username"]


@admin.register(UnitHead)
class UnitHeadAdmin(_AppointingAdmin):
    list_display = ["unit", "user"]
    list_select_related = ["unit", "user"]
    search_fields = ["unit__code", "unit__name", "user__username"]
