"""Setting up the prices of storage, and the mistakes that this invites."""

import shlex
from datetime import date

import pytest
from django.contrib.auth.models import Group, User

from accounting.billing.rules import checks, doubts
from accounting.billing.rules.snapshots import Rules
from accounting.models import Allocation, Filesystem, GroupAlias, StorageAllocation, StorageRate
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.known_names import KnownNames
from tests.billing.issued import run
from tests.billing.support import fund
from tests.storage.support import TB, TIB, picture

pytestmark = pytest.mark.django_db
RATE, SPACE = "setrate --resource storage --price", "allocate geo --unit storage --amount"
JAN, MAR = "--from 2026-01-01", "--from 2026-03-01"


def warned(line):
    status, _, err = run(*shlex.split(line))
    assert status == 0, err
    return err


def refused(line):
    status, _, err = run(*shlex.split(line))
    assert status != 0
    return err


def post(client, route, **fields):
    return client.post(f"/api/v1/{route}/", fields, content_type="application/json")


def test_a_bare_number_is_in_the_unit_of_the_rate_or_else_refused():
    assert "--amount: '3' is not a size with its unit" in refused(f"{SPACE} 3 {JAN}")
    warned(f"{RATE} 8 --per tib-year --free 2 {JAN}"), warned(f"{SPACE} 3 {JAN}")
    warned(f"{RATE} 8 --filesystem home --free 0.5 {JAN}")
    assert "with its unit" in refused(f"{SPACE} 4 {JAN}")
    warned(f"{SPACE} 4 --filesystem home {JAN}"), warned(f"{SPACE} 5 --filesystem scratch {JAN}")
    assert [each.free for each in StorageRate.objects.all()] == [2 * TIB, TB // 2]
    assert [each.size for each in StorageAllocation.objects.all()] == [3 * TIB, 4 * TB, 5 * TIB]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        (f"{RATE} 8 --queue long", "--queue: This does not go with --resource storage"),
        ("setrate --resource core --price 1 --free 0", "--free: This does not go with --resource core"),
        (f"{RATE} 8 --on-day 0", "--on-day: Ensure"),
        (f"{RATE} 8 --free 20T", "--free: '20T' is ambiguous"),
        (f"{RATE} 8 --free 1TB --class external", "--free: An allowance names no class"),
        (f"{SPACE} 1TB --every month", "--every: This does not go with --unit storage"),
        (f"{SPACE} 1TB --fee 50", "--per: Give both"),
        (f"{SPACE} 0TB", "--amount: Ensure"),
        ("allocate geo --amount 5 --filesystem home", "--filesystem: This does not go with --unit su"),
        ("allocate geo --amount 5 --covers storage", "--covers: Service units cover only compute"),
    ],
)
def test_an_option_that_would_mean_nothing_is_an_error(line, error):
    assert error in refused(f"{line} {JAN}")


def test_a_price_for_a_year_is_not_taken_for_a_month():
    warned(f"{RATE} 96 --per tb-year {JAN}")
    assert "is 12 times more than the 96 per TB-year that it replaces" in refused(f"{RATE} 96 {MAR}")
    assert warned(f"{RATE} 8 {MAR}") == ""


@pytest.mark.parametrize("day", [JAN, MAR])
def test_a_rate_that_leaves_out_a_term_is_refused_once(day):
    warned(f"{RATE} 8 --free 20TB --basis quota --on-day 15 {JAN}")
    error = refused(f"{RATE} 9 {day}")
    assert all(each in error for each in ("20 TB that were free", "no longer the quota", "by day 15"))
    assert warned(f"{RATE} 9 --free 0 --basis use --on-day 1 {day} --dry-run") == ""
    assert "Forced" in warned(f"{RATE} 9 {day} --force")
    assert warned(f"{RATE} 10 {day}") == ""


def test_rates_and_allocations_are_compared_with_each_other_and_the_pictures():
    picture("2026-01-01", geo={"used": TB, "quota": 2 * TIB}), picture("2026-01-01", "home", geo=1)
    assert "saves nothing" in warned(f"{SPACE} 1TB {JAN} --dry-run")
    assert "'scrach' has no pictures. The nearest is 'scratch'" in warned(
        f"{RATE} 8 --filesystem scrach {JAN} --dry-run"
    )
    assert "without a class prices home" in warned(f"{RATE} 8 --filesystem scratch {JAN} --dry-run")
    general = warned(f"{RATE} 8 --free 1TB --basis quota {JAN}")
    assert "quotas of scratch are in powers of two" in general and "1 of the 1 figures of home" in general
    assert "'external' pays per TiB-month of use" in warned(
        f"{RATE} 9 --per tib-month --class external {JAN}"
    )
    assert "the general 1 TB don’t count" in warned(f"{RATE} 8 --filesystem home {JAN}")
    assert warned(f"{RATE} 8 --filesystem home --free 0 {JAN}") == ""
    assert "on each of home, scratch" in warned(f"{SPACE} 1TB {JAN}")
    assert "is there already" in refused(f"{SPACE} 1000GB {JAN}")
    assert warned(f"{SPACE} 1TB --filesystem home {JAN}") == ""
    assert checks.rate_class_warnings("external") == []


def test_a_closing_can_ask_about_misspelt_names_of_storage():
    picture("2026-01-01", geo=1)
    warned(f"{RATE} 8 --filesystem scrach {JAN}"), warned(f"{RATE} 8 --class extrenal {JAN}")
    warned(f"{SPACE} 1TB --filesystem Scratch {JAN}")
    rules = Rules.current()
    found = doubts.misspellings(rules.storage_rates, {"external"}, rules.storage_allocations)
    assert {each.about[2] for each in found} == {"scrach", "extrenal", "Scratch"}


def test_a_size_is_entered_and_shown_with_its_unit(admin_client, client):
    given = {"group": "geo", "first_date": "2026-01-01"}
    for size in (20, "20", 2.5e12, True, "20000000000000", -TB):
        assert "with its unit" in post(admin_client, "storage-allocations", size=size, **given).text
    assert post(admin_client, "storage-allocations", size=TIB, **given).json()["size"] == "1 TiB"
    assert post(admin_client, "filesystems", name="home", size="1.5PB").json()["size"] == "1.5 PB"
    root = "/admin/accounting/storageallocation/"
    assert "with its unit" in admin_client.post(f"{root}add/", given | {"size": "20"}).text
    admin_client.post(f"{root}add/", given | {"size": "20 tb"})
    page = f"{root}{StorageAllocation.objects.get(size=20 * TB).pk}/change/"
    assert 'value="20 TB"' in admin_client.get(page).text
    reader = User.objects.create_user("reader", is_staff=True)
    reader.groups.set(Group.objects.filter(name__istartswith="Read"))
    client.force_login(reader)
    assert ">20 TB<" in client.get(page).text and ">20 TB<" in client.get(root).text


def test_storage_in_the_wrong_place_is_told_where_to_go(admin_client, tmp_path):
    assert "storage-rates/" in post(admin_client, "rates", resource="storage", price=1).text
    assert "storage-rates/" in admin_client.get("/api/v1/rates/?resource=storage").text
    assert "storage-allocations/" in post(admin_client, "allocations", unit="storage", amount="2TB").text
    (sheet := tmp_path / "a.csv").write_text(
        "group,amount,unit,from\ngeo,2TB,storage,2026-01-01\ngeo,2,storage,2026-01-01\n"
    )
    assert refused(f"loadallocations {sheet}").count("allocate --unit storage") == 2


def test_what_money_covers_loads_once_however_it_is_spelt(tmp_path):
    fund("geo", {"A": 100})
    warned(f"allocate --cost-centre A --prepaid --amount 9 --covers compute {JAN}")
    (sheet := tmp_path / "a.csv").write_text(
        'group,cost_centre,amount,unit,from,covers\ngeo,,5,money,2026-01-01,"Fees,storage"\n'
        "bio,,5,money,2026-01-01,compute\n,A,9,money,2026-01-01,compute\n"
    )
    assert "2 new, 0 changed, 1 unchanged" in run("loadallocations", sheet)[1]
    assert "3 unchanged" in run("loadallocations", sheet)[1]
    covers = dict(Allocation.objects.values_list("group", "covers"))
    assert covers == {"": "compute", "bio": "", "geo": "storage, fees"}


def test_a_file_system_with_pictures_keeps_its_name(admin_client):
    used, unused = picture("2026-01-01", geo=1).filesystem, Filesystem.objects.create(name="hoem")
    for row, status in ((used, 400), (unused, 200)):
        path = f"/api/v1/filesystems/{row.pk}/"
        assert admin_client.patch(path, {"name": "home"}, "application/json").status_code == status


@pytest.mark.both
def test_names_that_only_storage_has_are_known_and_can_be_renamed(admin_client):
    picture("2026-01-01", geo=1, **{"1004": 2}), picture("2026-01-01", "home", rows="users", ada=1)
    for name, filesystem, group in (("1004", "", "ice"), ("ada", "home", "geo")):
        answer = post(admin_client, "aliases", name=name, filesystem=filesystem, group=group)
        assert answer.json()["warnings"] == []
    stray = post(admin_client, "aliases", name="adda", filesystem="home", group="geo").json()["warnings"]
    assert stray == ["No row that counts on home has the name 'adda'. The nearest is 'ada'."]
    known = KnownNames()
    assert (known.groups(), known.job_groups(), known.check_group("ice")) == ({"geo", "ice"}, set(), [])
    assert "The nearest is 'geo'" in known.check_group("goe")[0]
    assert "with its own storage" in refused("renamegroup geo ice")
    warned("renamegroup geo ada")
    assert Grouping.load().holder("home", "users", "ada", date(2026, 1, 1)) == "ada"
    assert set(GroupAlias.objects.filter(filesystem="home").values_list("group", flat=True)) == {"ada"}
