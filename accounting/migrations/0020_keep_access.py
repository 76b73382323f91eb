"""Carries over the links to directories, and gives "see every group" to those who saw every group without it."""

from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import migrations
from django.db.models import Q
from django.utils import timezone

_LEADER_ROLE = "Group leader"
_SEEN_BY_LEADERS = [f"view_{name}" for name in ("dailyusage", "run", "budget", "allocation", "statementline")]


def carry_links_over(apps: Any, schema_editor: Any) -> None:
    links = apps.get_model("accounting", "DirectoryAccount").objects
    # Their roles have a day in which to be confirmed.
    links.update(is_provisional=True, confirmed_at=timezone.now())
    links.filter(source="oidc").update(issuer=settings.OIDC.get("url", ""))
    mapped = [role for role, _ in settings.DIRECTORY_ROLES]
    for link in links.select_related("user"):
        link.roles.set(link.user.groups.filter(name__in=mapped))
        # A new value ends their sessions, which don't say through which link they began.
        if link.user.password.startswith("!"):
            link.user.password = make_password(None)
            link.user.save(update_fields=["password"])


def revoke_tokens_of_inactive_users(apps: Any, schema_editor: Any) -> None:
    apps.get_model("accounting", "ApiToken").objects.filter(user__is_active=False).delete()


def give_every_group(apps: Any, schema_editor: Any) -> None:
    users, roles, permissions = (
        apps.get_model("auth", name).objects for name in ("User", "Group", "Permission")
    )
    # A new database has no permissions yet, and nobody who relies on one.
    if not (
        see_all := permissions.filter(content_type__app_label="accounting", codename="see_all_groups").first()
    ):
        return

    def holding(held: Any) -> set[int]:
        return {
            *users.filter(user_permissions__in=held).values_list("pk", flat=True),
            *users.filter(groups__permissions__in=held).values_list("pk", flat=True),
        }

    def named_in(*models: str) -> set[int]:
        rows = (apps.get_model("accounting", name).objects for name in models)
        return {pk for each in rows for pk in each.values_list("user_id", flat=True)}

    any_right = permissions.exclude(codename__endswith="_apitoken")
    spanning = any_right.exclude(Q(codename__in=_SEEN_BY_LEADERS) | Q(codename__endswith="_scheduledreport"))
    confined = named_in("GroupLeader", "UnitHead")
    confined |= set(users.filter(groups__name=_LEADER_ROLE).values_list("pk", flat=True))
    # A former leader with no more than a leader's rights saw every group only by accident.
    confined |= named_in("HistoricalGroupLeader", "HistoricalUnitHead") - holding(spanning)
    confined -= holding([see_all])
    # A role gets it where that widens nobody's view, so that its future members are like today's.
    for role in roles.filter(permissions__in=any_right).exclude(name__in=[_LEADER_ROLE, "User"]).distinct():
        members = set(role.user_set.values_list("pk", flat=True))
        if members and not members & confined:
            role.permissions.add(see_all)
    superusers = set(users.filter(is_superuser=True).values_list("pk", flat=True))
    see_all.user_set.add(*holding(any_right) - holding([see_all]) - confined - superusers)


class Migration(migrations.Migration):
    dependencies = [("accounting", "0019_directory_links_and_tokens")]

    operations = [
        migrations.RunPython(each, migrations.RunPython.noop)
        for each in (carry_links_over, revoke_tokens_of_inactive_users, give_every_group)
    ]
