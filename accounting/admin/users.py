"""Users, their roles and directories, and who leads a group or heads a unit."""

from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminUserCreationForm, UserChangeForm
from django.contrib.auth.models import Group, Permission, User
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from accounting.access import directory, granting
from accounting.access.models import DirectoryAccount, GroupLeader, UnitHead
from accounting.access.roles import LEADER_PERMISSIONS, USER_ROLE
from accounting.access.standing import is_recent
from accounting.access.visibility import LEADER_ROLE, SEE_ALL_GROUPS
from accounting.admin.rules.base import RuleAdmin
from scheduler.models import Cluster

Source = DirectoryAccount.Source


def _linked(user: User | None) -> set[str]:
    if user is None or user.pk is None:
        return set()
    return set(DirectoryAccount.objects.filter(user=user).values_list("source", flat=True))


def _sources(user: User | None = None) -> list[tuple[str, Any]]:
    """Return the directories that are set up, or that the user is still linked to."""
    in_use = {Source.LDAP.value: settings.LDAP, Source.OIDC.value: settings.OIDC}
    linked = _linked(user)
    return [(source, label) for source, label in Source.choices if in_use[source] or source in linked]


class _LinkingForm(forms.ModelForm[User]):
    directories = forms.MultipleChoiceField(
        label="Signs in through",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="A tick links the next person who signs in there with this name. Taking it away unlinks "
        "them: their sessions, their tokens and the roles from that directory end.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field: Any = self.fields["directories"]
        field.choices, field.initial = _sources(self.instance), sorted(_linked(self.instance))
        if "groups" in self.fields:
            self.fields["groups"].label = "Roles"
            self.fields["groups"].help_text = "A new role also gives staff status, which signing in needs."

    def clean(self) -> Any:
        if self.cleaned_data.get("directories") and self.cleaned_data.get("is_superuser"):
            self.add_error("directories", directory.NO_SUPERUSER)
        return super().clean()


class _AddForm(_LinkingForm, AdminUserCreationForm[User]):
    pass


class _ChangeForm(_LinkingForm, UserChangeForm[User]):
    pass


admin.site.unregister([User, Group])


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin[User]):
    add_form, form = _AddForm, _ChangeForm

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return super().has_change_permission(request) and _may_change(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return super().has_delete_permission(request) and _may_change(request, obj)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        return ["links", *([] if request.user.is_superuser else ["is_superuser", "user_permissions"])]

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        first, *others = super().get_fieldsets(request, obj)
        if obj is None:
            others.append((None, {"fields": ["groups"]}))
        fields = ["directories"] if self.has_change_permission(request, obj) else []
        if _linked(obj):
            fields.append("links")
        return [first, *([("Directory", {"fields": fields})] if fields and _sources(obj) else []), *others]

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "groups":
            kwargs["queryset"] = granting.roles_given_by(request.user)
        return super().formfield_for_manytomany(db_field, request, **kwargs)

    def links(self, user: User) -> str:
        links = DirectoryAccount.objects.filter(user=user).order_by("source")
        return format_html_join("", "<div>{}: {}</div>", ((e.get_source_display(), _state(e)) for e in links))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        user, chosen = form.instance, set(form.cleaned_data["directories"])
        for source in (before := _linked(user)) - chosen:
            directory.unlink(user=user, source=source)
        for source in chosen - before:
            directory.await_link(user=user, source=source)
        for text in _warnings(user):
            self.message_user(request, text, messages.WARNING)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        for source, label in _sources() if self.has_change_permission(request) else ():
            name, action = f"link_{source}", partial(UserAdmin._link_anew, source=source)
            actions[name] = (action, name, f"Link anew at the next sign-in by {label}")
        return actions

    def _link_anew(self, request: HttpRequest, users: QuerySet[User], *, source: str) -> None:
        allowed = list(granting.users_changed_by(request.user).filter(pk__in=users, is_superuser=False))
        for user in allowed:
            directory.await_link(user=user, source=source)
            self.log_change(request, user, f"Waits to be linked by {Source(source).label}.")
        self.message_user(request, f"Users who now wait for their sign-in: {len(allowed):,}.")
        if left := users.count() - len(allowed):
            text = f"Left out, as superusers or as users whom you may not change: {left:,}."
            self.message_user(request, text, messages.WARNING)


def _may_change(request: HttpRequest, user: User | None) -> bool:
    return user is None or granting.may_change(request.user, user.pk)


def _state(link: DirectoryAccount) -> str:
    if link.subject is None:
        return "waits for the first sign-in."
    who = f"{link.subject} ({link.issuer})" if link.issuer else link.subject
    if link.is_gone:
        return f"{who} has been removed or disabled there."
    if link.confirmed_at is None:
        return f"{who}, whose groups it has not told."
    lapse = "" if is_recent(link.confirmed_at) else " Its roles don't count until it confirms them again."
    return f"{who}, last confirmed {timezone.localtime(link.confirmed_at):%Y-%m-%d %H:%M}.{lapse}"


def _warnings(user: User) -> list[str]:
    granted = set(granting.by_full_name(Permission.objects.filter(Q(user=user) | Q(group__user=user))))
    if user.is_superuser or SEE_ALL_GROUPS in granted:
        return []
    if granted - LEADER_PERMISSIONS:
        return [f"Some permissions of {user} span groups, and count only with “Can see every group”."]
    is_plain = [role.name for role in user.groups.all()] == [USER_ROLE]
    if is_plain and not Cluster.objects.filter(logins_sign_in=True).exists():
        text = '{} sees no runs until you tick “Users see their own runs” on <a href="{}">a cluster</a>.'
        return [format_html(text, user, reverse("admin:scheduler_cluster_changelist"))]
    return []


@admin.register(Group)
class RoleAdmin(auth_admin.GroupAdmin):
    def has_change_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return request.user.is_superuser

    has_add_permission = has_delete_permission = has_change_permission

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
    list_display = ["group", "user", "named_by"]
    search_fields = ["group", "user__username"]

    def get_list_select_related(self, request: HttpRequest) -> list[str]:
        return ["user", "deputy_of__user"]

    @admin.display(description="deputy of")
    def named_by(self, leader: GroupLeader) -> str:
        return str(leader.deputy_of.user) if leader.deputy_of else ""


@admin.register(UnitHead)
class UnitHeadAdmin(_AppointingAdmin):
    list_display = ["unit", "user"]
    search_fields = ["unit__code", "unit__name", "user__username"]
