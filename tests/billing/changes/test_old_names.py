"""A group's old name leads to the new one, wherever a group is named."""

import json
from datetime import date

import pytest
from django.contrib.auth.models import User

from accounting.access.granting import appoint
from accounting.models import (
    Allocation,
    Budget,
    FullName,
    Funding,
    GroupAlias,
    GroupLeader,
    GroupRename,
    Placement,
    Waiver,
)
from tests.admin.support import ROOT
from tests.billing.issued import must, run
from tests.billing.support import billed, close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db
SAID = "has been renamed, so it is read as"
AWARDS = "group,amount,from\nsmith,4,2026-01-01\n"


@pytest.fixture(autouse=True)
@built_once
def renamed(db, file):
    """January is closed, with 3 hours of smith, which is now jones. It has 10 in February, and lee has 5."""
    hours = [("01", 3, "smith"), ("02", 10, "smith"), ("02", 5, "lee")]
    load(file(sacct(*(job(n, f"2026-{month}-02T10:00", n, Account=name) for month, n, name in hours))))
    rate(1), fund("smith", {"A": 100}), close("2026-01")
    must("renamegroup", "smith", "jones")


def groups(model):
    return sorted(model.objects.values_list("group", flat=True))


def holder_of(name, *options, first="2027-02-01"):
    must("allocate", name, "--amount", Allocation.objects.count() + 1, "--from", first, *options)
    return Allocation.objects.latest("pk").group


def test_old_sheets_change_the_bill_of_the_new_name(file):
    must("loadallocations", file("group,amount,from\njones,4,2026-02-01\n"))
    must("renamegroup", "jones", "kim")
    _, out, err = run("loadallocations", file("group,amount,from\nsmith,4,2026-02-01\n", "a.csv"))
    assert "0 new, 0 changed, 1 unchanged" in out and f"a.csv:2: The group 'smith' {SAID} 'kim'." in err
    must("loadfunding", file("group,cost_centre,share,from\nsmith,B,100,2026-02-01\nlee,C,100,2026-01-01\n"))
    close("2026-02")
    assert billed("code", month="2026-02") == {"B": "6.00", "C": "5.00"}


def test_sheets_of_places_and_names_follow_and_the_new_names_own_row_wins(file):
    assert SAID in run("loadorganization", file("group,org1\nSmith,Science\n"))[2]
    assert SAID in run("loadnames", file("login,name\nsmith,The Lab\n"))[2]
    assert list(FullName.objects.values_list("login", "name")) == [("jones", "The Lab")]
    must("loadorganization", file("group,org1\nsmith,Science\njones,Arts\n"))
    must("loadnames", file("login,name\nsmith,The Lab\njones,Jones Lab\n"))
    assert list(Placement.objects.values_list("group", "unit__code")) == [("jones", "Arts")]
    assert list(FullName.objects.values_list("login", "name")) == [("jones", "Jones Lab")]


def test_a_user_keeps_the_name_that_a_group_gave_up(file, admin_client):
    load(file(sacct(job(9, "2026-02-03T10:00", 1, User="smith"))))
    must("loadnames", file("login,name\nsmith,Ann Smith\n"))
    admin_client.patch(
        f"/api/v1/names/{FullName.objects.get().pk}/", {"name": "A. Smith"}, "application/json"
    )
    assert list(FullName.objects.values_list("login", "name")) == [("smith", "A. Smith")]


def test_forms_and_routes_check_a_rule_under_the_new_name(admin_client):
    share = {"group": "smith", "cost_centre": Funding.objects.get().cost_centre_id, "share": 100}
    again = admin_client.post(f"{ROOT}funding/add/", share | {"first_date": "2026-01-01"})
    assert "already has a share of the group" in again.text
    assert (
        SAID
        in admin_client.post(f"{ROOT}funding/add/", share | {"first_date": "2026-05-01"}, follow=True).text
    )
    budget = {"group": "smith", "first_date": "2026-01-01", "last_date": "2026-12-31", "limit": 5}
    assert SAID in admin_client.post("/api/v1/budgets/", budget, "application/json").json()["warnings"][0]
    assert (groups(Funding), groups(Budget)) == (["jones", "jones"], ["jones"])


def test_filters_follow(admin_client):
    def rows(route):
        answer = admin_client.get(f"/api/v1/{route}group=smith").json()
        return answer.get("rows") or answer["results"]

    assert holder_of("smith", first="2026-03-01") == "jones"
    report = json.loads(must("usagereport", "--group=smith", "--interval=total", "--format=json"))
    assert (report["rows"][0]["core_seconds"], SAID in report["hints"][0]) == (13 * 3600, True)
    for route in (
        "usage/?",
        "runs/?",
        "funding/?",
        "allocations/?",
        "balances/?",
        "charges/?period=2026-02&",
    ):
        assert {row["group"] for row in rows(route)} == {"jones"}, route
    assert len(rows("cost-centres/?")) == 1
    _, out, err = run("balance", "--group=smith")
    assert "jones" in out and SAID in err
    assert SAID in run("waive", "--group=smith", "--reason=A fault")[2] and Waiver.objects.count() == 2
    _, out, err = run("correct", "--group=smith", "--reason=A fault")
    assert "-3.00" in out and SAID in out + err
    assert [row["amount"] for row in rows("statement-lines/?")] == ["3.00", "-3.00"]


@pytest.mark.parametrize("led", ["jones", "lee", "smith"])
def test_pages_follow_only_to_a_group_that_the_user_may_see(client, led):
    holder_of("jones")
    appoint(leader=GroupLeader(user=(leader := User.objects.create_user("leader")), group=led))
    client.force_login(leader)
    for path in (
        "/admin/group/?name=smith",
        "/admin/search/?q=Smith",
        "/admin/explorer/?group=smith&period=2026",
        f"{ROOT}run/?group=smith",
        f"{ROOT}allocation/?q=smith",
        "/api/v1/usage/?group=smith",
    ):
        text = client.get(path, follow=True).text
        assert text.count(SAID) == (led == "jones"), path
        # The page of a name has always listed the aliases that take its jobs.
        assert ("jones" in text) == (led == "jones") or led == "smith", path


def test_renaming_back_turns_the_way_round():
    must("renamegroup", "jones", "smith")
    assert (holder_of("smith"), holder_of("jones")) == ("smith", "smith")
    assert "It has been renamed to 'smith'." in run("renamegroup", "jones", "kim")[2]


def test_a_name_that_is_a_group_again_is_not_followed_and_its_old_rows_are_refused(file):
    GroupAlias.objects.update(last_date=date(2026, 12, 31))
    assert holder_of("smith") == "smith"
    status, _, err = run("loadallocations", file(AWARDS, "a.csv"))
    assert status == 1 and "a.csv:2: On 2026-01-01, 'smith' was the group that is now 'jones'" in err
    load(file(sacct(job(9, "2027-01-01T10:00", 1, Account="smith"))))
    must("renamegroup", "smith", "kim")
    assert holder_of("smith") == "kim"
    assert "If the earlier one is meant" in run("allocate", "smith", "--amount=9", "--from=2026-01-01")[2]


def test_a_rename_onto_another_lab_is_refused_until_it_is_forced(admin_client):
    holder_of("lee")
    status, _, err = run("renamegroup", "jones", "lee")
    assert (
        status == 1 and "'lee' is a group already, with its own jobs, 1 allocation. This would merge" in err
    )
    names = {"old_name": "jones", "new_name": "lee"}
    assert admin_client.post("/api/v1/renames/", names, "application/json").status_code == 409
    assert "Force it" in admin_client.post(f"{ROOT}grouprename/add/", names).text
    assert GroupRename.objects.count() == 1
    must("renamegroup", "jones", "lee", "--force")
    assert (groups(Funding), holder_of("smith")) == (["lee"], "lee")
