"""What the upgrade from 0.2.0 does to people's access."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import Group, Permission, User

from accounting.access.tokens import issue_token
from accounting.models import ApiToken, DirectoryAccount, GroupLeader
from tests.support.processes import ROOT

pytestmark = [pytest.mark.django_db, pytest.mark.both]


def upgrade():
    (path,) = ROOT.glob("accounting/migrations/*_keep_access.py")
    for operation in import_module(f"accounting.migrations.{path.stem}").Migration.operations:
        operation.code(apps, None)


def permissions(*codenames):
    return Permission.objects.filter(codename__in=codenames)


def user(name, *codenames, role=None):
    (made := User.objects.create_user(name)).user_permissions.set(permissions(*codenames))
    made.groups.set(Group.objects.filter(name=role))
    return made


def test_those_who_saw_every_group_by_design_still_do():
    for name in ("Auditor", "Shared"):
        Group.objects.create(name=name).permissions.set(permissions("view_run"))
    user("script", "add_import"), user("auditor", role="Auditor"), user("sharer", role="Shared")
    user("plain", role="User"), user("nobody"), user("appointed", "view_rate", role="Group leader")
    GroupLeader.objects.create(user=user("leader", role="Shared"), group="geo")
    GroupLeader.objects.create(user=user("widened", "view_run"), group="geo").delete()
    GroupLeader.objects.create(user=user("promoted", "view_statement"), group="geo").delete()

    upgrade()

    user("new-auditor", role="Auditor"), user("new-sharer", role="Shared")
    seeing = {each.username for each in User.objects.all() if each.has_perm("accounting.see_all_groups")}
    assert seeing == {"script", "auditor", "new-auditor", "sharer", "promoted"}


def test_links_are_carried_over_and_what_should_have_ended_ends(settings, client):
    settings.OIDC, settings.DIRECTORY_ROLES = {"url": "https://id.example.org"}, [("Finance", "money")]
    ada, bob = user("ada", role="Finance"), user("bob")
    DirectoryAccount.objects.create(user=ada, source="oidc", subject="1")
    issue_token(user=ada, name="kept"), issue_token(user=bob, name="dormant"), client.force_login(ada)
    User.objects.filter(username="bob").update(is_active=False)

    upgrade()

    link = DirectoryAccount.objects.get()
    assert (link.issuer, link.is_provisional, link.roles.get().name) == (
        settings.OIDC["url"],
        True,
        "Finance",
    )
    assert User.objects.get(username="ada").has_perm("accounting.close_period")
    assert (ApiToken.objects.get().name, client.get("/admin/").status_code) == ("kept", 302)
