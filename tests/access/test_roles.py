import pytest
from django.contrib.auth.models import Group, Permission, User
from django.core.management import call_command

from accounting.models import GroupLeader
from accounting.people.roles import ROLES
from tests.access.signing_in import save_user
from tests.access.world import person
from tests.billing.support import job
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db
LEADERS = "/admin/accounting/groupleader/"


def held(role):
    rows = role.permissions.values_list("content_type__app_label", "codename")
    return {".".join(row) for row in rows}


@pytest.mark.django_db(transaction=True)
def test_migrate_completes_the_roles_and_keeps_additions():
    Group.objects.filter(name="Finance").delete()
    Group.objects.get(name="Operator").permissions.set(Permission.objects.filter(codename="view_rate"))

    call_command("migrate", verbosity=0)

    expected = ROLES | {"Operator": ROLES["Operator"] | {"accounting.view_rate"}}
    assert {role.name: held(role) for role in Group.objects.all()} == expected


@pytest.mark.both
def test_a_new_leader_can_log_in_and_stays_confined_without_groups(admin_client, client):
    user = User.objects.create_user("ada")
    admin_client.post(f"{LEADERS}add/", {"user": user.pk, "group": "geo"})
    admin_client.post(f"{LEADERS}{GroupLeader.objects.get().pk}/delete/", {"post": "yes"})
    user.user_permissions.set(Permission.objects.filter(codename="view_statement"))
    client.force_login(user)

    assert not GroupLeader.objects.exists()
    assert client.get("/admin/accounting/run/").status_code == 200
    assert client.get("/admin/accounting/statement/").status_code == 403


def test_losing_the_last_group_widens_nobodys_view(client, file):
    load(
        file(
            sacct(job(1, "2026-03-02T08:00", 1, Account="geo"), job(2, "2026-03-02T08:00", 1, Account="bio"))
        )
    )
    user = User.objects.create_user("ada", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=["view_run", "view_statement"]))
    client.force_login(user)

    def seen():
        jobs = sorted(run["job_id"] for run in client.get("/api/v1/runs/").json()["results"])
        return jobs, client.get("/api/v1/statements/").status_code

    leader = GroupLeader.objects.create(user=user, group="geo")
    assert seen() == (["1"], 403)
    leader.delete()
    assert seen() == ([], 403)
    user.user_permissions.add(Permission.objects.get(codename="see_all_groups"))
    assert seen() == (["1", "2"], 200)


def test_a_role_is_enough_to_sign_in_and_staff_hear_what_it_lacks(client):
    User.objects.create_user("ada", password="right")
    saved = save_user("ada", roles=["User"])
    assert client.post("/admin/login/", {"username": "ada", "password": "right"}).status_code == 302
    assert "sees no runs until" in saved.text

    rates = Permission.objects.get(codename="view_rate").pk
    assert "count only with" in save_user("ada", roles=["User"], user_permissions=rates).text
    assert not User.objects.get(username="ada").is_staff


@pytest.mark.both
def test_a_staff_role_outranks_a_leadership(client, log_in):
    GroupLeader.objects.create(user=log_in("F"), group="geo")

    assert client.get("/admin/accounting/statement/").status_code == 200


def test_managing_users_raises_nobodys_rights(client, log_in):
    manager, root, finance = log_in("O"), person("S"), person("F")
    manager.user_permissions.set(Permission.objects.filter(content_type__app_label="auth"))
    new, roles = User.objects.create_user("new"), dict(Group.objects.values_list("name", "pk"))

    def change(user, **fields):
        form = {"username": user.username, "date_joined_0": "2026-01-01", "date_joined_1": "00:00", **fields}
        return client.post(f"/admin/auth/user/{user.pk}/change/", form).status_code

    for user in (manager, root, finance):
        assert change(user) == 403
        assert client.get(f"/admin/auth/user/{user.pk}/password/").status_code == 403
    assert client.post(f"/admin/auth/group/{roles['Operator']}/change/", {"name": "x"}).status_code == 403
    # An operator may not read statement lines, which a leader may.
    assert client.post(f"{LEADERS}add/", {"user": new.pk, "group": "geo"}).status_code == 403
    assert change(new, groups=roles["Finance"]) == 200
    close_period = Permission.objects.get(codename="close_period").pk
    assert change(new, groups=roles["Operator"], is_superuser="on", user_permissions=close_period) == 302
    new.refresh_from_db()
    assert (new.groups.get().name, new.is_superuser, new.user_permissions.count()) == ("Operator", False, 0)
