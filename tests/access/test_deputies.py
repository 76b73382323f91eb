"""A deputy gets one group from their leader, and keeps it no longer than the leader does."""

import sys
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group, User
from django.core import mail
from django.core.exceptions import ValidationError

import accounting.access
from accounting.access import addresses
from accounting.access.granting import appoint
from accounting.access.models import DirectoryAccount
from accounting.access.visibility import Visibility, manages
from accounting.billing.changes.applying import apply, saving
from accounting.models import GroupLeader, GroupRename
from accounting.people import deputies
from accounting.people.forgetting import Request, forget
from tests.billing.support import fund

pytestmark = pytest.mark.django_db
API, PAGE = "/api/v1/deputies/", "/admin/deputies/"


def account(login, *roles, leads=()):
    user = User.objects.create_user(login, f"{login}@example.org")
    user.groups.add(*Group.objects.filter(name__in=roles))
    for group in leads:
        appoint(leader=GroupLeader(user=user, group=group))
    return fresh(login)


def fresh(login):
    return User.objects.get(username=login)


def roles(login):
    return set(fresh(login).groups.values_list("name", flat=True))


@pytest.fixture
def ada(settings):
    """Return the leader of geo, whose deputy is bo."""
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    account("bo", "User")
    deputies.name(by=(leader := account("ada", leads=["geo"])), group="geo", login="bo")
    return leader


def test_naming_and_removing_in_the_page_and_the_api(ada, client):
    account("cy", "User"), account("zzunnamed", "User"), client.force_login(ada)
    assert "zzunnamed" not in client.post(PAGE, {"group": "geo", "user": " cy "}, follow=True).text
    assert "already" in client.post(PAGE, {"group": "geo", "user": "cy"}).text
    assert client.post(PAGE, {"group": "bio", "user": "cy"}).context["form"].errors.keys() == {"group"}
    assert client.post(API, {"group": "bio", "user": "cy"}).status_code == 403
    bo, cy = client.get(API).json()["results"]
    assert (bo["user"], cy["user"], manages(fresh("cy"))) == ("bo", "cy", {"geo"})

    # Neither a deputy nor the group's other leader has a say.
    for user, status in ((fresh("cy"), 403), (account("di", leads=["geo"]), 404)):
        client.force_login(user), client.post(PAGE, {"remove": bo["id"]})
        assert client.delete(f"{API}{bo['id']}/").status_code == status
    client.force_login(fresh("bo"))
    assert client.post(API, {"group": "geo", "user": "zzunnamed"}).status_code == 403
    budget = {"group": "geo", "first_date": "2026-01-01", "last_date": "2026-01-31", "limit": 1}
    assert client.post("/api/v1/budgets/", budget).status_code == 201

    client.force_login(ada), client.delete(f"{API}{bo['id']}/")
    client.post(PAGE, {"remove": cy["id"]}), client.post(PAGE, {"remove": cy["id"]})
    assert roles("bo") == roles("cy") == {"User"}
    assert [(each.to, each.subject) for each in mail.outbox] == [
        ([f"{login}@example.org"], f"ada has {done} a deputy for the group geo")
        for done in ("named you", "removed you as")
        for login in ("bo", "cy")
    ]
    history = GroupLeader.history.filter(id=cy["id"]).values_list("history_type", "history_user")
    assert list(history) == [("-", ada.pk), ("+", ada.pk)]
    User.objects.filter(username="cy").update(email="")
    assert "tell them yourself" in client.post(API, {"group": "geo", "user": "cy"}).json()["warnings"][0]


@pytest.mark.both
def test_nobody_is_named_who_would_gain_more_than_the_group(ada, settings):
    account("locked", "Finance"), User.objects.filter(username="locked").update(is_staff=False)
    account("left", "User"), User.objects.filter(username="left").update(is_active=False)
    account("operator", "Operator"), account("reader", "Read-only staff"), account("cy", "User")
    account("demoted", "User", leads=["bio"]).groups.remove(Group.objects.get(name="Group leader"))
    DirectoryAccount.objects.create(user=account("gone", "User"), source="oidc", subject="g", is_gone=True)
    DirectoryAccount.objects.create(user=account("listed", "User"), source="oidc", subject="l")
    settings.DIRECTORY_ROLES = [("Group leader", "pis")]

    for login in ("nobody", "CY", "locked", "left", "operator", "reader", "demoted", "gone", "listed"):
        with pytest.raises(ValidationError, match="Nobody whom you can name"):
            deputies.name(by=ada, group="geo", login=login)
    assert not fresh("locked").is_staff


def test_removal_takes_only_what_naming_gave(ada):
    cy = account("cy", leads=["bio"])
    account("money", "Finance"), account("former", "Group leader")
    for login in ("money", "former", "cy"):
        deputies.name(by=ada, group="geo", login=login)
    deputies.name(by=cy, group="bio", login="bo")
    assert not Visibility.of(fresh("money")).is_limited

    ada.led_groups.all().delete()
    assert (roles("money"), roles("former"), roles("cy")) == ({"Finance"}, {"Group leader"}, {"Group leader"})
    assert manages(fresh("bo")) == {"bio"}
    cy.led_groups.all().delete()
    assert roles("bo") == {"User"}


@pytest.mark.parametrize(
    "end", ["deactivated", "silently", "forgotten", "deleted", "replaced", "moved", "gone"]
)
def test_a_deputy_ends_with_their_leader(ada, end, settings, monkeypatch):
    row = ada.led_groups.get()
    if end == "deactivated":
        ada.is_active = False
        ada.save()
    elif end == "silently":
        User.objects.filter(pk=ada.pk).update(is_active=False)
        assert manages(fresh("bo")) == set() and addresses.of_leaders("geo") == []
        ada.save()
    elif end == "forgotten":
        forget(request=Request("ada"))
    elif end == "deleted":
        ada.delete()
    elif end == "gone":
        settings.LDAP, empty = {"url": "unused"}, SimpleNamespace(look_up=lambda link: None)
        monkeypatch.setitem(sys.modules, "accounting.access.ldap", empty)
        monkeypatch.setattr(accounting.access, "ldap", empty, raising=False)
        DirectoryAccount.objects.create(user=ada, source="ldap", subject="a")
    else:
        vars(row).update({"group": "bio"} if end == "moved" else {"user_id": account("cy").pk})
        apply(saving(row))

    assert (manages(fresh("bo")), roles("bo")) == (set(), {"User"})
    assert not fresh("bo").led_groups.exists()


@pytest.mark.both
def test_in_a_merger_leaders_stay_leaders_and_keep_their_deputies(ada):
    appoint(leader=GroupLeader(user=ada, group="bio"))
    account("cy", leads=["geo"]), account("di", "User")
    for group, login in (("bio", "cy"), ("geo", "di"), ("bio", "di")):
        deputies.name(by=ada, group=group, login=login)

    fund("geo", {"cc": 100})
    apply(saving(GroupRename(old_name="geo", new_name="bio")), force=True)

    assert set(GroupLeader.objects.values_list("user__username", "group", "deputy_of__user__username")) == {
        ("ada", "bio", None),
        ("cy", "bio", None),
        ("bo", "bio", "ada"),
        ("di", "bio", "ada"),
    }
    assert manages(fresh("di")) == {"bio"}
