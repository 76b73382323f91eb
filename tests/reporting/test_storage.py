"""The storage report. The expected figures are worked out by hand, or day by day."""

import io
import json
import random
from datetime import date, timedelta
from fractions import Fraction

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from accounting.models import Filesystem, GroupAlias, GroupRename, OrgUnit, Picture, Placement
from accounting.reporting.storage import query
from tests.reporting.support import csv_rows, leader, sheets
from tests.storage.support import TB, picture

pytestmark = pytest.mark.django_db


def run(*options):
    output, errors = io.StringIO(), io.StringIO()
    call_command("storagereport", *options, stdout=output, stderr=errors)
    return output.getvalue(), errors.getvalue()


def report(*options):
    """Return the rows as tuples, with sizes in TB."""
    rows = json.loads(run("--format=json", *options)[0])["rows"]
    return [tuple(each / TB if isinstance(each, int) else each for each in row.values()) for row in rows]


def user(name, size, **more):
    return {"user": name, "used": round(size * TB), **more}


@pytest.mark.both
def test_by_default_it_is_by_group_and_month():
    picture("2026-03-01", physics=3.1), picture("2026-03-21", physics=6.2)

    row = {"period": "2026-03", "group": "physics", "mean_bytes": 42 * TB // 10, "peak_bytes": 62 * TB // 10}
    assert run("--format=json") == (json.dumps({"rows": [row]}, indent=2) + "\n", "")
    assert run()[0].splitlines()[4].split() == ["2026-03", "physics", "4.20", "TB", "6.20", "TB", "31"]


def test_a_missing_owner_holds_nothing_and_an_uncovered_day_is_unknown():
    picture("2026-01-01", geo=4, bio=31), picture("2026-01-11", geo=4)

    # The last picture holds until 14 February.
    assert report("--period=2026-Q1") == [
        ("2026-01", "bio", 10, 31),
        ("2026-01", "geo", 4, 4),
        ("2026-02", "geo", 4, 4),
    ]
    table, hints = run("--period=2026-Q1")
    assert table.splitlines()[-1].split() == ["2026-03", "–", "–", "0"]
    assert "No picture of scratch covers 45 days between 2026-02-15 and 2026-03-31." in hints


def test_days_after_today_are_left_out():
    today = timezone.localdate()
    picture(str(today - timedelta(1)), geo=1), picture(str(today), geo=3)
    assert report("--interval=total", f"--to={today + timedelta(20)}") == [("total", "geo", 2, 3)]


def test_a_row_of_several_file_systems_is_known_where_all_of_them_are():
    picture("2026-03-01", "old", geo=10, bio=1), picture("2026-03-11", "new", geo=10)
    Filesystem.objects.filter(name="old").update(retired_on="2026-03-18")

    # From the 11th, geo has 7 days of 20 TB and 14 of 10. bio has 17 days of 1 TB, and then nothing.
    assert report() == [
        ("2026-03", "bio", pytest.approx(17 / 31), 1),
        ("2026-03", "geo", pytest.approx(280 / 21), 20),
    ]
    assert "before its first picture, of 2026-03-11, is unknown" in run()[1]


def test_a_retired_file_system_does_not_make_another_known():
    picture("2026-01-01", "old", geo=1), picture("2026-01-01", "new", geo=2)
    Filesystem.objects.filter(name="old").update(retired_on="2026-01-09")
    assert run("--period=2026-Q1")[0].splitlines()[-1].split() == ["2026-03", "–", "–", "0"]


def test_a_mean_without_a_common_day_is_unknown():
    picture("2026-01-01", "one", geo=1), picture("2026-03-01", "two", geo=2)
    assert report("--interval=total") == [("total", "geo", None, 2)]


@pytest.mark.both
def test_sums_pass_64_bits():
    picture("2026-03-01", geo={"used": 10**18 - 1})
    (row,) = json.loads(run("--format=json")[0])["rows"]
    assert row["mean_bytes"] == row["peak_bytes"] == 10**18 - 1


def test_users_rows_are_detail_and_never_added():
    picture("2026-03-01", "home", geo=5)
    picture("2026-03-01", "home", rows="users", ada=user("ada", 3), bo=user("bo", 2))
    picture("2026-03-01", "work", geo=user("ada", 7))
    picture("2026-03-01", "work", rows="users", ada=user("ada", 7))

    assert report() == [("2026-03", "geo", 12, 12)]
    assert report("--by=user") == [("2026-03", "ada", 10, 10), ("2026-03", "bo", 2, 2)]
    assert report("--user=ada") == [("2026-03", "(none)", 3, 3), ("2026-03", "geo", 7, 7)]
    assert report("--by=user", "--group=geo") == [("2026-03", "(none)", 5, 5), ("2026-03", "ada", 7, 7)]


def test_what_is_remembered_follows_aliases_pictures_and_file_systems():
    picture("2026-02-20", **{"4711": 31}), picture("2026-02-20", rows="projects", set=1)
    assert report("--period=2026-03", "--by=group,owner") == [("2026-03", "(none)", "4711", 31, 31)]
    assert report("--period=2026-03") == [("2026-03", "(none)", 31, 31)]

    GroupAlias.objects.create(name="4711", group="geo", filesystem="scratch")
    assert report("--period=2026-03") == [("2026-03", "geo", 31, 31)]
    later = picture("2026-02-25", **{"4711": 2})
    assert report("--period=2026-03") == [("2026-03", "geo", 2, 2)]
    Picture.objects.filter(pk=later.pk).update(withdrawn_turn=9)
    assert report("--period=2026-03") == [("2026-03", "geo", 31, 31)]
    Filesystem.objects.update(counts="projects")
    assert report("--period=2026-03") == [("2026-03", "set", 1, 1)]


def test_units_are_dated_and_old_names_lead_to_the_new():
    picture("2026-03-01", old=31)
    (
        GroupAlias.objects.create(name="old", group="geo"),
        GroupRename.objects.create(old_name="old", new_name="geo"),
    )
    for code, first in (("SCI", None), ("ENG", "2026-03-11")):
        Placement.objects.create(group="geo", unit=OrgUnit.objects.create(code=code), first_date=first)

    assert report("--by=org1") == [("2026-03", "ENG", 21, 31), ("2026-03", "SCI", 10, 31)]
    assert report("--org1=SCI", "--group=old") == [("2026-03", "geo", 10, 31)]


def test_weeks_equal_a_calculation_day_by_day():
    chance, first, held = random.Random(0), date(2026, 1, 19), {}
    for place in ("home", "work"):
        for offset in range(28):
            if offset == 0 or chance.random() < 0.4:
                sizes = {group: chance.randrange(1, 10**15) for group in chance.sample("abcd", 3)}
                picture(str(first + timedelta(offset)), place, **{k: {"used": v} for k, v in sizes.items()})
            held[place, offset] = sizes
    expected = []
    for week in range(4):
        for group in "abcd":
            days = range(7 * week, 7 * week + 7)
            sums = [held["home", day].get(group, 0) + held["work", day].get(group, 0) for day in days]
            expected += [(f"2026-W0{week + 4}", group, round(Fraction(sum(sums), 7)), max(sums))] * any(sums)

    rows = json.loads(run("--format=json", "--interval=week", f"--from={first}", "--to=2026-02-15")[0])[
        "rows"
    ]
    assert [tuple(row.values()) for row in rows] == expected


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--filesystem=scrach", "--filesystem: No file system 'scrach' has pictures. Known: scratch."),
        ("--by=queue", "--by: “queue” is not one of: filesystem, "),
        ("--format=xlsx", "needs --output"),
        ("--group=", "Give a value"),
    ],
)
def test_mistakes_are_named(option, message):
    picture("2026-03-01", geo=1)
    with pytest.raises(CommandError, match=message):
        run(option)


def test_without_pictures_it_says_how_to_begin():
    assert run()[0] == "" and "loadstorage" in run()[1]
    assert report("--period=2026") == []


def test_the_api_has_the_same_rows_and_files(admin_client, monkeypatch):
    picture("2026-03-01", mountpoint="/a", geo=1, bio=2)
    address = "/api/v1/storage/?by=mountpoint,group"

    assert (
        admin_client.get(address).json()["rows"]
        == json.loads(run("--by=mountpoint,group", "--format=json")[0])["rows"]
    )
    names = {"period": "2026-03", "mountpoint": "/a", "group": "geo"}
    sizes = dict.fromkeys(("mean_bytes", "peak_bytes"), str(TB))
    assert csv_rows(admin_client.get(f"{address}&format=csv"))[1] == names | sizes
    assert sheets(admin_client.get(f"{address}&format=xlsx").content)[1][1] == [
        "2026-03",
        *[str(3 * TB)] * 2,
        "31",
    ]
    monkeypatch.setattr(query, "MAX_ROWS", 1)
    assert "at most 1 rows" in admin_client.get(address).json()["by"][0]


def test_a_leader_has_only_the_days_on_which_it_was_their_groups(client):
    picture("2026-03-01", bio=5, **{"4711": 31}), picture("2026-03-01", "vault", bio=1)
    GroupAlias.objects.create(name="4711", group="geo", first_date="2026-03-22")
    client.force_login(leader("geo"))

    found = client.get("/api/v1/storage/?period=2026").json()
    assert found["rows"][0] == {
        "period": "2026-03",
        "group": "geo",
        "mean_bytes": 10 * TB,
        "peak_bytes": 31 * TB,
    }
    assert found["totals"][2]["peak_bytes"] == 31 * TB
    assert "vault" not in str(found)
    assert client.get("/api/v1/storage/?group=bio").json()["rows"] == []
