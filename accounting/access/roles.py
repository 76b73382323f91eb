"""What any role brings with it, and the most that a group's leader can do."""

from django.contrib.auth.models import Group, User
from django.db.models.signals import m2m_changed, post_delete
from django.dispatch import receiver

from accounting.access.models import DirectoryAccount, GroupLeader, UnitHead
from accounting.access.visibility import LEADER_ROLE

USER_ROLE = "User"


def viewing(models: str) -> set[str]:
    return {f"accounting.view_{model}" for model in models.split()}


def editing(models: str) -> set[str]:
    verbs = ("view", "add", "change", "delete")
    return {f"accounting.{verb}_{model}" for verb in verbs for model in models.split()}


OWN_THINGS = editing("apitoken scheduledreport")
REPORTS = viewing("dailyusage run budget allocation")
# This is also the most that someone who may not see every group can do, whatever else they are granted.
LEADER_PERMISSIONS = frozenset(
    REPORTS | OWN_THINGS | viewing("statementline grouprequest groupdraft") | {"accounting.add_grouprequest"}
)


@receiver(m2m_changed, sender=User.groups.through)
def _let_sign_in(*, instance: User | Group, action: str, pk_set: set[int] | None, **signal: object) -> None:
    """Give staff status with a new role, without which the admin lets nobody in."""
    if action != "post_add" or not pk_set:
        return
    if isinstance(instance, User):
        instance.is_staff, pk_set = True, {instance.pk}
    User.objects.filter(pk__in=pk_set, is_staff=False).update(is_staff=True)


@receiver(post_delete, sender=GroupLeader)
def _take_role_back(*, instance: GroupLeader, **signal: object) -> None:
    """Take the role that a deputy was given, unless they have another reason for it by now."""
    reasons = (
        GroupLeader.objects,
        UnitHead.objects,
        DirectoryAccount.objects.filter(roles__name=LEADER_ROLE),
    )
    if instance.brought_role and not any(rows.filter(user=instance.user_id).exists() for rows in reasons):
        User.groups.through.objects.filter(user=instance.user_id, group__name=LEADER_ROLE).delete()
