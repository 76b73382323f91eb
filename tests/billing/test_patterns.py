"""Allocations for the groups whose names fit some patterns."""

import json
from dataclasses import replace

import pytest
from django.contrib.auth.models import User
from django.core import mail

from accounting.access.granting import appoint
from accounting.billing.models.holders import spelt_patterns
from accounting.models import Allocation, GroupLeader, Issuer, LimitedGroup, StorageAllocation
from accounting.slurm.notices import stops
from tests.billing import plain
from tests.billing.centre import allocate, close, funded, ran, setrate, totals, used
from tests.billing.issued import must, run
from tests.storage.support import picture
from tests.support.databases import built_once

GROUPS = ("lab-ada", "lab-ada-paid", "Lab-bo")
FREE = ("--every-group", "--matching=lab-*", "--except=*-paid")


@pytest.fixture
@built_once
def labs(db, file):
    """Each has used 100.00 in January."""
    ran(file, *(used("01-05", 100, group) for group in GROUPS))
    funded(file, *(f"{group},{code}" for group, code in zip(GROUPS, "ABC", strict=True))), setrate("core", 1)


def holders(*options):
    return [
        row["group"]
        for row in json.loads(must("balance", "--on=2026-01-31", "--format=json", *options))["rows"]
    ]


@pytest.mark.parametrize(
    ("matching", "excepting", "expected"),
    [
        ("a*", "", ["a", "a.c", "abc", "a[1]"]),
        ("a.c, A?", "", ["a.c", "Ab"]),
        ("", "a*, (none)", ["Ab", "x y", "b,"]),
        ("a[[]1], x y; b[,;]", "", ["a[1]", "x y", "b,"]),
        ("[!a]*", "?b, (*", ["x y", "b,"]),
        ("*a" * 40 + "b", "", []),
    ],
)
def test_a_pattern_fits_whole_names_in_their_own_case(matching, excepting, expected):
    given = replace(
        plain.allocation(1), matching=spelt_patterns(matching), excepting=spelt_patterns(excepting)
    )
    assert (
        list(filter(given.is_for, ["a", "a.c", "abc", "Ab", "a[1]", "x y", "b,", "(none)", ""])) == expected
    )
    assert not replace(given, excepting="*").is_for("a" * 200)


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["geo", "--except=a*"], "--except: Only an allocation for every group"),
        (
            ["geo", "--matching=a*", "--unit=storage", "--amount=1TB"],
            "--matching: Only an allocation for every",
        ),
        (["--every-group", "--matching="], "--matching: This is empty"),
        (["--every-group", "--matching=,"], "holds no pattern"),
        *(
            (["--every-group", f"--matching={text}"], "is not a pattern")
            for text in ("{a,b}*", "a|b", "'a*'", "a[1", "[^a]")
        ),
        (["--every-group", f"--except={'a' * 1001}"], "at most 1000 characters"),
    ],
)
def test_a_pattern_that_would_be_misread_is_refused(options, problem):
    status, _, error = run("allocate", "--amount=1", "--from=2026-01-01", *options)
    assert status and problem in error


def test_only_the_groups_that_fit_are_credited_shown_and_warned(labs, monkeypatch):
    said = allocate(68, *FREE, "--unit=money", "--email=pi@example.org")
    assert "for every group matching lab-* except *-paid," in said
    assert (holders(), holders("--group=lab-ada"), holders("--group=lab-ada-paid")) == (
        ["lab-ada"],
        ["lab-ada"],
        [],
    )
    document = close("01")
    assert totals(document) == {"A": "32.00", "B": "100.00", "C": "100.00"}
    assert ["balances" in each for each in document["statements"]] == [True, False, False]
    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    must("checkbudgets")
    assert mail.outbox and all("group lab-ada " in f"{each.subject} " for each in mail.outbox)


def test_slurm_holds_back_a_group_that_the_units_are_not_for(labs):
    allocate(1000, *FREE)
    LimitedGroup.objects.bulk_create(LimitedGroup(group=group) for group in GROUPS)
    assert set(stops(GROUPS, today=plain.day("01-31"))) == {"lab-ada-paid", "Lab-bo"}


def test_space_goes_to_the_groups_that_fit_and_a_leader_reads_no_pattern(labs, client):
    picture("2026-01-01", **dict.fromkeys(GROUPS, 3)), setrate("storage", 10)
    allocate("2TB", *FREE, "--unit=storage"), allocate(5, *FREE, "--reason=Free tier")
    assert totals(close("01")) == {"A": "105.00", "B": "130.00", "C": "130.00"}
    client.force_login(user := User.objects.create_user("pi", is_staff=True))
    for group in GROUPS[:2]:
        appoint(leader=GroupLeader(user=user, group=group))
    free, paid = (
        "".join(client.get(f"/admin/group/?name={group}&tab={tab}").text for tab in ("overview", "storage"))
        for group in GROUPS[:2]
    )
    assert (
        "some groups" in free
        and "Free tier" in free
        and "some groups" not in paid
        and "Free tier" not in paid
    )
    assert "*-paid" not in free + paid + client.get("/api/v1/allocations/").text


@pytest.mark.both
@pytest.mark.django_db
def test_the_admin_and_the_api_store_one_spelling(admin_client):
    given = {"every_group": True, "matching": "b*;a* , b*", "excepting": "<i>", "first_date": "2026-01-01"}
    hours = given | {
        "amount": 5,
        "unit": "storage-hours",
        "factors": "home = 0.0;flash=10",
        "every": "half-year",
    }
    assert admin_client.post("/admin/accounting/allocation/add/", hours | {"priority": ""}).status_code == 302
    answer = admin_client.post(
        "/api/v1/allocations/", hours | {"amount": 6, "priority": -2}, "application/json"
    )
    assert answer.json()["matching"] == "a*, b*"
    assert list(Allocation.objects.values_list("matching", "factors", "priority")) == [
        ("a*, b*", "flash=10, home=0", priority) for priority in (0, -2)
    ]
    admin_client.post("/admin/accounting/storageallocation/add/", given | {"size": "1TB"})
    admin_client.post("/api/v1/storage-allocations/", given | {"size": "2TB"}, "application/json")
    assert [each.matching for each in StorageAllocation.objects.all()] == ["a*, b*"] * 2
    for model in ("allocation", "storageallocation"):
        assert "except &lt;i&gt;" in admin_client.get(f"/admin/accounting/{model}/").text
    wrong = admin_client.post("/api/v1/allocations/", hours | {"matching": "{a}"}, "application/json")
    assert wrong.status_code == 400 and "is not a pattern" in wrong.text


@pytest.mark.django_db
def test_a_sheet_sets_the_terms_and_one_without_their_columns_keeps_them(file):
    def load(heading, row):
        said = must(
            "loadallocations",
            file(f"group,amount,from,unit,{heading}\n*,68,2026-01-01,storage-hours,{row}\n"),
        )
        return said, *Allocation.objects.values_list(
            "matching", "excepting", "priority", "factors", "last_date__month"
        )

    heading = "matching,except,priority,factors"
    assert load(heading, '"b*, a*",*-paid,-1,flash=10')[1:] == (("a*, b*", "*-paid", -1, "flash=10", None),)
    assert "1 unchanged" in load(heading, "b*;a*,*-paid,-1,flash = 10.0")[0]
    assert load("to", "2026-06-30")[1:] == (("a*, b*", "*-paid", -1, "flash=10", 6),)
    assert load("except,priority", "x*,2")[1:] == (("a*, b*", "x*", 2, "flash=10", 6),)
    status, _, error = run("loadallocations", file("group,amount,from,priority\ngeo,1,2026-01-01,high\n"))
    assert status and "priority" in error and "2" in error
