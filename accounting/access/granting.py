"""The rights over other users: nobody can give one that they lack, or take over an account that has one."""

from django.contrib.auth.models import Group, Permission, User
from django.db import transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Concat

from accounting.access.models import GroupLeader, UnitHead
from accounting.access.visibility import ACT_FOR_GROUP, LEADER_ROLE, AnyUser

# Whoever reads groups' bills may pass on the rest of a leader's part in them. No staff role has all of that.
_LINES = "accounting.view_statementline"
_WITH_LINES = {ACT_FOR_GROUP, "accounting.view_grouprequest", "accounting.view_groupdraft"}


def by_full_name(permissions: QuerySet[Permission]) -> dict[str, int]:
    """Return the permissions' ids by the names that `has_perm` takes, such as `accounting.view_run`."""
    rows = permissions.values_list("content_type__app_label", "codename", "pk")
    return {f"{label}.{codename}": pk for label, codename, pk in rows}


def _lacking(manager: AnyUser) -> QuerySet[Permission]:
    if manager.is_superuser:
        return Permission.objects.none()
    # What has lapsed or is withheld can't be passed on either.
    named = Permission.objects.annotate(full_name=Concat("content_type__app_label", Value("."), "codename"))
    held = manager.get_all_permissions()
    lacking = named.exclude(full_name__in=held | (_WITH_LINES if _LINES in held else set()))
    return Permission.objects.filter(pk__in=lacking.values("pk"))


def roles_given_by(manager: AnyUser) -> QuerySet[Group]:
    return Group.objects.exclude(permissions__in=_lacking(manager))


def users_changed_by(manager: AnyUser) -> QuerySet[User]:
    if manager.is_superuser:
        return User.objects.all()
    others = User.objects.filter(is_superuser=False).exclude(pk=manager.pk or 0)
    lacking = _lacking(manager)
    return others.exclude(user_permissions__in=lacking).exclude(groups__permissions__in=lacking)


def may_change(manager: AnyUser, user_id: int) -> bool:
    return users_changed_by(manager).filter(pk=user_id).exists()


def may_appoint(manager: AnyUser, action: str, leader: GroupLeader | UnitHead | None) -> bool:
    """Tell whether someone may view, add, change or delete leaders, or this one. A leader gains a role."""
    if not manager.has_perm("auth.change_user"):
        return False
    if action == "view":
        return True
    gives_role = manager.is_superuser or roles_given_by(manager).filter(name=LEADER_ROLE).exists()
    return gives_role and (leader is None or may_change(manager, leader.user_id))


@transaction.atomic
def appoint(*, leader: GroupLeader | UnitHead) -> None:
    # Deputies were named by one person for one group, so they don't pass to another.
    if isinstance(leader, GroupLeader) and leader.pk:
        leader.deputies.exclude(deputy_of__user=leader.user_id, group=leader.group).delete()
    leader.save()
    leader.user.groups.add(Group.objects.get_or_create(name=LEADER_ROLE)[0])
    User.objects.filter(pk=leader.user_id).update(is_staff=True)
