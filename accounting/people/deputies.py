"""A leader's deputies, who can do all that the leader can but name deputies."""

from django.conf import settings
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet

from accounting.access import directory, granting
from accounting.access.models import GroupLeader
from accounting.access.standing import Standing
from accounting.access.visibility import ACT_FOR_GROUP, LEADER_ROLE, SEE_ALL_GROUPS, AnyUser
from accounting.billing.changes.applying import recorded
from accounting.common import mail
from accounting.common.tables import printable

# One answer for every cause, so that a leader learns nothing of other people's accounts.
_NOBODY = (
    "Nobody whom you can name signs in as {!r}. Check the spelling. Someone who has never used this site "
    "must sign in once first. If that doesn't help, ask the centre's staff."
)


def leaderships(user: AnyUser) -> QuerySet[GroupLeader]:
    """Return the rows by which a user may name deputies."""
    own = GroupLeader.objects.filter(user=user.pk, deputy_of=None)
    return own if user.has_perm(ACT_FOR_GROUP) else own.none()


def named_by(user: AnyUser) -> QuerySet[GroupLeader]:
    return GroupLeader.objects.filter(deputy_of__in=leaderships(user)).select_related("user")


def name(*, by: AnyUser, group: str, login: str) -> tuple[GroupLeader, list[str]]:
    """Name a deputy and tell them. Return the row and warnings. Raises PermissionDenied, ValidationError."""
    role = Group.objects.get(name=LEADER_ROLE)
    if (leader := leaderships(by).filter(group=group).first()) is None:
        raise PermissionDenied("Only a group's own leader names a deputy for it.")
    user = User.objects.filter(username=login).first()
    # MySQL would also find a name that differs in case or accents.
    if user is None or user.username != login or not _gains_only_the_group(user, role):
        raise ValidationError({"user": _NOBODY.format(login)})
    with transaction.atomic(), recorded(user=by):
        # Two namings of one person take turns.
        User.objects.select_for_update().get(pk=user.pk)
        if user.led_groups.filter(group=group).exists():
            raise ValidationError({"user": f"{login} is a leader or a deputy of {group} already."})
        had_role = user.groups.contains(role) and not user.led_groups.filter(brought_role=True).exists()
        deputy = GroupLeader(user=user, group=group, deputy_of=leader, brought_role=not had_role)
        granting.appoint(leader=deputy)
    text = "You can now see its usage and bills, set its budgets and make requests for it."
    return deputy, _tell(deputy, f"{by} has named you a deputy", f"{text}\n\n{settings.PUBLIC_URL}")


def remove(*, by: AnyUser, deputy: GroupLeader) -> list[str]:
    """Remove a deputy whom this user has named, and tell them. Return warnings."""
    with recorded(user=by):
        removed, _ = named_by(by).filter(pk=deputy.pk).delete()
    text = "You can no longer act for it."
    return _tell(deputy, f"{by} has removed you as a deputy", text) if removed else []


def _gains_only_the_group(user: User, role: Group) -> bool:
    """Tell whether a user can sign in today, and would get nothing from the role beyond one more group."""
    standing = Standing.of(user)
    if not (user.is_active and user.is_staff) or standing.is_gone or LEADER_ROLE in standing.lapsed_roles:
        return False
    if user.is_superuser or user.groups.contains(role):
        return True
    # Where a directory gives the role, it would take it away again.
    if standing.links and LEADER_ROLE in directory.mapped_roles():
        return False
    # Staff have taken the role away, and it would bring those groups back.
    if user.led_groups.exists() or user.headed_units.exists():
        return False
    # For someone who sees every group, the role's permissions would hold for every group.
    held = granting.by_full_name(Permission.objects.filter(Q(user=user) | Q(group__user=user)))
    gained = granting.by_full_name(role.permissions.all()).keys() - held.keys()
    return SEE_ALL_GROUPS not in held or gained <= {ACT_FOR_GROUP}


def _tell(deputy: GroupLeader, event: str, text: str) -> list[str]:
    if not deputy.user.email:
        return [f"There is no e-mail address for {deputy.user}, so tell them yourself."]
    subject = printable(f"{event} for the group {deputy.group}")
    try:
        mail.send_message(recipients=[deputy.user.email], subject=subject, body=f"{subject}. {text}\n")
    except (OSError, ValueError):
        # The cause names the address and the site's settings.
        return [f"The e-mail to {deputy.user} could not be sent, so tell them yourself."]
    return []
