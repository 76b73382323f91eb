"""How the file systems stand today, and the pages that show storage."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.utils import timezone

from accounting.models import Fee, Filesystem, GroupAlias, StorageAllocation
from scheduler.models import Cluster
from tests.access.reading import text_of
from tests.billing.support import job
from tests.imports.support import load, sacct
from tests.reporting.support import leader
from tests.reporting.test_storage import user
from tests.storage.support import TB, picture

pytestmark = pytest.mark.django_db


def tabs(client, group):
    return "".join(client.get(f"/admin/group/?name={group}&tab={tab}").text for tab in ("storage", "bills"))


def ago(days):
    return str(timezone.localdate() - timedelta(days))


@pytest.mark.parametrize(
    ("sizes", "size", "outlook", "days_left"),
    [
        # A TB a day, with 70 TB left at the last picture, two days ago.
        ({22: 10, 12: 20, 2: 30}, 100, "filling", 68),
        ({200: 90, 22: 10, 12: 20, 2: 30}, 100, "filling", 68),
        ({22: 30, 12: 20, 2: 10}, 100, "not_growing", None),
        ({22: 10, 12: 10, 2: 10}, 100, "not_growing", None),
        ({22: 10, 2: 30}, 100, "too_little_history", None),
        ({4: 10, 3: 20, 2: 30}, 100, "too_little_history", None),
        ({22: 10, 12: 10.001, 2: 10.002}, 100, "distant", None),
        ({2: 100}, 100, "full", None),
        ({22: 10, 12: 20, 2: 30}, None, "no_size", None),
    ],
)
def test_when_it_will_be_full(admin_client, sizes, size, outlook, days_left):
    for days, used in sizes.items():
        picture(ago(days), geo=used / 2, bio=used / 2)
    Filesystem.objects.update(size=size and size * TB)

    (found,) = admin_client.get("/api/v1/storage/").json()["filesystems"]
    assert (found["outlook"], found["full_date"]) == (outlook, days_left and ago(-days_left))
    assert (found["used_bytes"], found["age_days"]) == (round(sizes[2] * TB), 2)


def test_a_stale_file_system_is_unknown_and_a_retired_one_is_gone(admin_client):
    picture(ago(35), geo=1), picture(ago(9), "old", geo=1)
    Filesystem.objects.filter(name="old").update(retired_on=ago(0))

    (found,) = admin_client.get("/api/v1/storage/").json()["filesystems"]
    assert (found["used_bytes"], found["last_picture_date"]) == (None, ago(35))
    assert "Unknown: no picture covers today" in admin_client.get("/admin/").text


def test_each_figure_is_held_against_its_own_quota(admin_client, client):
    picture(ago(1), "work", geo=user("ada", 0.9, quota=TB), bio=user("cy", 0.89, quota=TB))
    picture(ago(1), "work", geo=user("bo", 0.1, quota=TB))
    picture(ago(1), "home", geo={"part": "fast", "used": 12, "quota": 10})
    picture(ago(1), "home", geo={"part": "slow", "used": 1, "quota": 1000}, bio={"used": 5, "quota": 0})
    picture(ago(1), "home", rows="users", di=user("di", 1, quota=TB))
    Filesystem.objects.update(size=77 * TB)

    def near(client):
        found = client.get("/api/v1/storage/").json()["near_quota"]
        return [(row["owner"], row["user"], row["part"], row["percent"]) for row in found]

    part, member = ("geo", "(none)", "fast", 120), ("geo", "ada", "(none)", 90)
    assert near(admin_client) == [part, ("di", "di", "(none)", 100), member]
    client.force_login(leader("geo"))
    assert near(client) == [part, member]
    own = client.get("/api/v1/storage/?filesystem=work").json()["filesystems"]
    assert own == [{"filesystem": "work", "last_picture_date": ago(1), "age_days": 1, "used_bytes": TB}]
    for address in ("/admin/", "/admin/storage/", "/admin/group/?name=geo&tab=storage"):
        assert "77.00 TB" not in (page := client.get(address).text) and "1.00 TB" in page


def test_what_has_no_group_leads_to_an_alias(admin_client):
    picture(ago(1), geo=1, **{"4711": 2})
    assert "1 owner has storage and no group" in admin_client.get("/admin/").text
    (row,) = admin_client.get("/admin/storage/").context["ungrouped"]["rows"]
    assert [cell["text"] for cell in row] == ["4711", "Add an alias", "scratch", "2.00 TB"]
    form = admin_client.get(row[1]["address"]).context["adminform"].form

    GroupAlias.objects.create(group="geo", name=form["name"].value(), filesystem=form["filesystem"].value())
    assert admin_client.get("/api/v1/storage/").json()["ungrouped"] == []
    assert "3.00 TB" in admin_client.get("/admin/group/?name=geo").text


def test_the_page_shows_growth(admin_client):
    picture("2026-01-01", geo=1, bio=5), picture("2026-02-01", geo=4, bio=3)

    growth = admin_client.get("/admin/storage/?from=2026-01-01&to=2026-02-28").context["growth"]
    assert [
        [cell["text"] for cell in (row[0], *row[-2:])] for _, table in growth for row in table["rows"]
    ] == [
        ["scratch", "7.00 TB", "+1.00 TB"],
        ["geo", "4.00 TB", "+3.00 TB"],
        ["bio", "3.00 TB", "-2.00 TB"],
    ]
    assert "geo, 2026-02: 4" in admin_client.get("/admin/storage/?period=2026&format=svg").text
    assert admin_client.get("/admin/storage/?filesystem=typo").status_code == 400


def test_without_storage_only_its_own_page_speaks_of_it(admin_client, file):
    load(file(sacct(job(1, f"{ago(2)}T08:00", 1, Account="geo"))))
    assert "hpcreport loadstorage" in admin_client.get("/admin/storage/").text
    for address in ("/admin/", "/admin/group/?name=geo"):
        page = admin_client.get(address).text
        assert not any(text in page for text in ("Storage on", "Storage by", "cost-note"))
    assert "torage" not in text_of(admin_client.get(f"/admin/annual/?period={ago(2)[:4]}"))


def test_what_has_only_storage_is_found_and_has_a_page(admin_client):
    picture(ago(0), geo=user("ada", 2))
    StorageAllocation.objects.create(group="geo", size=5 * TB, first_date=ago(9), fee=40, per="year")
    Fee.objects.create(group="geo", description="A node", amount=7, per="month", first_date=ago(9))

    page = admin_client.get("/admin/search/?q=geo", follow=True).text
    assert "Group geo" in page and "<strong>3.00 TB</strong> left of 5.00 TB free" in page
    assert all(text in tabs(admin_client, "geo") for text in ("2.00 TB", "5 TB", "40 a year", "7 a month"))
    assert admin_client.get("/admin/search/?q=scratch").url == "/admin/storage/?filesystem=scratch"
    assert admin_client.get("/admin/search/?q=ada").url == "/admin/storage/?user=ada&by=filesystem"
    annual = text_of(admin_client.get(f"/api/v1/annual-report/?period={ago(0)[:4]}"))
    assert "geo 2.00 TB 2.00 TB 1" in annual


def test_users_see_their_own_unless_it_may_be_a_namesakes(client, file):
    load(file(sacct(job(1, f"{ago(2)}T08:00", 1, User="ada", Cluster="vega"))))
    Cluster.objects.update(logins_sign_in=True)
    picture(ago(1), geo=7), picture(ago(1), rows="users", ada=user("ada", 2, quota=4 * TB), bo=user("bo", 5))
    (ada := User.objects.create_user("ada")).groups.add(Group.objects.get(name="User"))
    client.force_login(ada)

    (own,) = client.get("/api/v1/me/").json()["storage"]
    assert (own["filesystem"], own["used_bytes"], own["percent"]) == ("scratch", 2 * TB, 50)
    assert "<strong>2.00 TB</strong> of your quota of 4.00 TB" in client.get("/admin/me/").text
    load(file(sacct(job(2, f"{ago(3)}T08:00", 1, User="ada", Cluster="orion"))))
    assert client.get("/api/v1/me/").json()["storage"] == []


def test_a_leader_sees_their_groups_space_and_fees_and_no_others(client):
    picture(ago(1), geo=1, bio=1)
    for group, size in (("geo", 17), ("bio", 19)):
        StorageAllocation.objects.create(group=group, size=size * TB, first_date=ago(9))
        Fee.objects.create(group=group, description=f"Node {size}", amount=5, per="year", first_date=ago(9))
    client.force_login(leader("geo"))
    page = tabs(client, "geo")
    assert [text in page for text in ("17 TB", "Node 17", "19 TB", "Node 19")] == [True, True, False, False]
    assert "Node 19" not in tabs(client, "bio")
