"""What the one operation for changes does, whichever way a change comes."""

from datetime import date

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.utils import timezone

from accounting.billing.changes.rule_files import load_rules
from accounting.billing.closing import correcting
from accounting.models import Closing, FullName, GroupLeader, Issuer, Rate, Run, Waiver
from tests.admin.support import ROOT, confirm
from tests.billing.issued import must
from tests.billing.rules.examples import centre_a, set_up_site
from tests.billing.support import LATER

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def january(file):
    set_up_site(file)


def call(client, method, path, data=None):
    return getattr(client, method)(f"/api/v1/{path}", data or {}, content_type="application/json")


def reasons():
    """Return, by cost centre, the reasons that a correction would print."""
    drafts = correcting.preview(reason="", now=LATER).drafts
    return {each.statement.code: {line.reason for line in each.lines} for each in drafts}


def test_a_reason_stays_with_the_cost_centre_or_group_of_its_rule(admin_client):
    call(
        admin_client, "patch", f"cost-centres/{centre_a().pk}/", {"rate_class": "external", "reason": "Sold"}
    )
    shares = {"group": "bio", "cost_centre": "C", "first_date": "2026-01-15", "reason": "New grant"}
    call(admin_client, "post", "funding/", shares)
    must("renamegroup", "bio", "life")
    assert reasons() == {"A": {"Sold"}, "B": {"New grant"}, "C": {"New grant"}}


def test_a_reason_reaches_rows_that_are_deleted_in_bulk_or_ended_along_the_way(admin_client):
    waiver = Waiver.objects.create(run=Run.objects.get(job_id="3"), reason="A fault")
    correcting.correct(reason="Waived", now=timezone.now())
    data = {"action": "delete_selected", "_selected_action": waiver.pk, "post": "yes"}
    question = admin_client.post(f"{ROOT}waiver/", data)
    admin_client.post(f"{ROOT}waiver/", dict(question.context["fields"]) | {"_reason": "No fault"})
    assert reasons() == {"B": {"No fault"}}

    per_core = Rate.objects.create(price=1, first_date=date(2026, 1, 1))
    must(
        *[
            "setrate",
            "--resource",
            "unit",
            "--price",
            "1",
            "--from",
            "2026-03-01",
            "--end-others",
            "--reason",
            "Units",
        ]
    )
    assert per_core.history.latest().history_change_reason == "Units"


def test_a_file_of_allocations_takes_a_reason(file):
    must("loadallocations", file("group,amount,from\nbio,3,2026-01-01\n"), "--reason", "Late award")
    assert reasons() == {"B": {"Late award"}}


def test_a_reason_that_the_history_cannot_keep_is_refused(admin_client):
    for path, data in (("policies/", {"reason": "x" * 101}), (f"policies/?reason={'x' * 101}", {})):
        row = {"outcome": "failed", "share": 1, "first_date": "2026-01-01", **data}
        response = call(admin_client, "post", path, row)
        assert (response.status_code, list(response.json())) == (400, ["reason"])


def test_an_effect_that_has_changed_is_asked_about_again(admin_client):
    row = {"outcome": "failed", "share": 0, "first_date": "2026-01-01"}
    question = admin_client.post(f"{ROOT}policy/add/", row)
    Rate.objects.update(price=2)
    again = confirm(admin_client, question)
    assert "-8.00" in again.text
    assert confirm(admin_client, again).status_code == 302


def test_any_kind_with_an_identity_loads_from_a_file():
    sheet = "resource,price,from,partition\ngpu,{},2026-03-01,long\n"
    summaries = [load_rules(Rate, content=sheet.format(n).encode(), name="r.csv").summary for n in "112"]
    assert [each.removeprefix("Rates: ") for each in summaries] == [
        "1 new, 0 changed, 0 unchanged.",
        "0 new, 0 changed, 1 unchanged.",
        "0 new, 1 changed, 0 unchanged.",
    ]
    assert Rate.objects.values_list("queue", "price").get(resource="gpu") == ("long", 2)


def test_a_rename_keeps_the_display_name_of_the_group_and_of_a_user_who_shares_it():
    user = Run.objects.get(job_id="1").owner.user
    for login, name in (("geo", "Geology"), ("bio", "Biology"), ("life", "Life Sciences")):
        FullName.objects.create(login=login, name=name)
    must("renamegroup", "bio", "life"), must("renamegroup", "geo", user), must("renamegroup", user, "earth")
    names = dict(FullName.objects.values_list("login", "name"))
    assert names == {"life": "Life Sciences", user: "Geology", "earth": "Geology"}


def test_a_site_has_one_issuer(admin_client):
    statuses = [call(admin_client, "post", "issuer/", {"name": name}).status_code for name in "AB"]
    assert statuses == [201, 400]
    assert call(admin_client, "delete", f"issuer/{Issuer.objects.get().pk}/").status_code == 405


def test_a_month_is_locked_by_its_name(admin_client):
    for month in ("2026-02", "soon", "2026-Q1", 7):
        assert list(call(admin_client, "post", "month-locks/", {"closing": month}).json()) == ["closing"]
    assert call(admin_client, "post", "month-locks/", {"closing": "2026-01"}).json()["closing"] == "2026-01"
    assert Closing.objects.get().lock
    assert call(admin_client, "post", "month-locks/", {"closing": "2026-01"}).status_code == 400


@pytest.mark.parametrize(
    ("route", "fields"), [("leaders", {"group": "geo"}), ("unit-heads", {"unit": "science"})]
)
def test_the_routes_of_leaders_give_no_right_that_the_manager_lacks(client, route, fields):
    def person(name, role):
        user = User.objects.create_user(name)
        user.groups.add(Group.objects.get(name=role))
        return user

    def appoint(name):
        return call(client, "post", f"{route}/", {"user": name, **fields})

    manager, _ = person("manager", "Operator"), person("accountant", "Finance")
    client.force_login(manager)
    assert client.get(f"/api/v1/{route}/").status_code == 403
    manager.user_permissions.add(Permission.objects.get(codename="change_user"))
    # An operator may not read statement lines, which a leader may.
    assert (client.get(f"/api/v1/{route}/").status_code, appoint("pi").status_code) == (200, 403)

    manager.user_permissions.add(Permission.objects.get(codename="view_statementline"))
    root = User.objects.create_superuser("root")
    assert [appoint(name).status_code for name in ("manager", "accountant", "root")] == [403] * 3
    own = f"{route}/{appoint('pi').json()['id']}/"
    assert User.objects.values_list("groups__name", "is_staff").get(username="pi") == ("Group leader", True)
    assert call(client, "patch", own, {"user": "manager"}).status_code == 403
    assert list(User.objects.filter(groups__name="Group leader").values_list("username", flat=True)) == ["pi"]

    theirs = f"leaders/{GroupLeader.objects.create(user=root, group='bio').pk}/"
    assert call(client, "patch", theirs, {"user": "pi"}).status_code == 403
    assert (call(client, "delete", theirs).status_code, call(client, "delete", own).status_code) == (403, 204)
