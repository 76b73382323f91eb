"""The first page, the menu, the search, and the pages of groups and runs, on loaded synthetic jobs."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.contrib.auth.models import Group, Permission, User

from accounting.access.models import GroupLeader
from accounting.admin import menu
from accounting.billing import tracing
from accounting.models import Budget, Capacity, GroupAlias, Rate, Run, StatementLine, Waiver
from accounting.reporting import run_charges
from scheduler.models import Cluster
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct
from tests.reporting.support import queries
from tests.support.databases import built_once

MARKUP = "<b>bio&=1"


@pytest.fixture(autouse=True)
def in_may(monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 5, 20, tzinfo=UTC))


@pytest.fixture
@built_once
def loaded(db, file):
    """Load job 1, with 8 core-hours in April and 12 in May, and another group's job 2, with 100 in April."""
    first = job(1, "2026-04-30T20:00", 10, cores=2, Submit="2026-04-30T19:30:00", TotalCPU="05:00:00")
    second = job(2, "2026-04-02T00:00", 10, cores=10, Account=MARKUP, User="stranger")
    load(file(sacct(first, second)), "--cluster", "alpha")
    Capacity.objects.create(cluster=Cluster.objects.get(), cores=15, first_date=date(2026, 4, 1))
    rate("0.5"), fund("geo", {"A": 75, "B": 25}), fund(MARKUP, {"C": 100})
    for group in ("geo", MARKUP):
        Budget.objects.create(group=group, limit=5, first_date="2026-04-01", last_date="2026-12-31")


@pytest.fixture
def leader(client, db):
    user = User.objects.create(username="leader", is_staff=True)
    user.groups.add(Group.objects.get(name="Group leader"))
    GroupLeader.objects.create(user=user, group="geo")
    client.force_login(user)
    return client


def cells(table):
    return [[cell["text"] for cell in row] for row in table["rows"]]


def run_address(job_id):
    return f"/admin/accounting/run/{Run.objects.get(job_id=job_id).pk}/change/"


def test_an_empty_installation_says_what_to_do(admin_client):
    assert "hpcreport loadaccounting FILE" in admin_client.get("/admin/").text


@pytest.mark.both
def test_the_first_page(admin_client, loaded):
    page = admin_client.get("/admin/")
    usage = page.context["usage"]

    # April has 15 × 720 core-hours.
    assert cells(usage["months"])[1] == ["2026-04", "1.00"]
    assert cells(usage["groups"]) == [[MARKUP, "100", "0"], ["geo", "20", "12"]]
    assert cells(usage["waits"])[0] == ["alpha", "30.0", "30.0", "30.0", "15.0"]
    assert [row[3] for row in cells(page.context["budgets"]["table"])] == ["1,000.0", "200.0"]
    assert MARKUP not in page.text


def test_old_data_and_rejected_lines_show_on_the_first_page(admin_client, file):
    load(file(sacct(job(1, "2019-03-02T00:00", 2, cores=3), job(2, "2019-03-02T00:00", 1, cores="many"))))
    page = admin_client.get("/admin/")

    assert "<strong>6.0 core-hours</strong> in 2019-03" in page.text
    assert page.context["health"]["rejected"] == {"count": 1}


@pytest.mark.both
def test_a_leader_gets_their_groups_alone(leader, loaded):
    home = leader.get("/admin/")

    assert cells(home.context["usage"]["groups"]) == [["geo", "20", "12"]]
    assert [row[0] for row in cells(home.context["budgets"]["table"])] == ["geo"]
    for part in home.context["app_list"]:
        assert {leader.get(entry["admin_url"]).status_code for entry in part["models"]} == {200}
    assert "Health of the data" not in home.text
    assert leader.get("/admin/group/", {"name": "geo"}).status_code == 200
    assert leader.get("/admin/group/", {"name": MARKUP}).status_code == 404
    for text in ("2", "stranger", "bio"):
        assert "Nothing was found" in leader.get("/admin/search/", {"q": text}).text


def test_the_menu_shows_what_may_be_opened_and_loses_nothing(client, loaded):
    user = User.objects.create(username="clerk", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=["view_rate", "see_all_groups"]))
    client.force_login(user)
    home = client.get("/admin/")
    unknown = [{"models": [{"object_name": "Thing", "name": "Things"}]}]

    assert [(part["name"], len(part["models"])) for part in home.context["app_list"]] == [
        ("Prices and funding", 2)
    ]
    assert "geo" not in home.text
    assert client.get("/admin/group/", {"name": "geo"}).status_code == 403
    assert "Nothing was found" in client.get("/admin/search/", {"q": "geo"}).text
    assert [part["name"] for part in menu.by_task(unknown, reports=[])] == ["Other"]


@pytest.mark.both
def test_search(admin_client, loaded):
    def found(text):
        return admin_client.get("/admin/search/", {"q": text})

    assert found(" 1 ").url == run_address("1")
    assert found("GEO").url == "/admin/group/?name=geo"
    assert found("strang").url == "/admin/accounting/run/?user=stranger"
    assert [hit["name"] for hit in found("o").context["named"]] == [MARKUP, "geo"]
    assert MARKUP not in found("o").text
    for text in ("", "3", "9" * 40, "\0", "%", "host.1.0"):
        assert "Nothing was found" in found(text).text


@pytest.mark.both
def test_a_groups_page(admin_client, loaded):
    GroupAlias.objects.create(name="old-geo", group="geo")
    close("2026-04")
    page, bills, runs, names = (
        admin_client.get("/admin/group/", {"name": "geo", "tab": tab})
        for tab in ("usage", "bills", "runs", "names")
    )

    # A quarter of its 20 core-hours was CPU time.
    assert cells(page.context["users"]) == [["user1", "20.0", "1", "25.00", "15.0", "7.50", "0.00"]]
    assert cells(page.context["months"]) == [["2026-05", "12.0", "6.00"], ["2026-04", "8.0", "4.00"]]
    assert "GPU-hours" not in dict(page.context["figures"])
    assert [row[-1] for row in cells(bills.context["lines"])] == ["1.00", "3.00"]
    assert [row[:2] for row in cells(bills.context["bills"])] == [["2026-04", "4.00"]]
    assert [row[0] for row in cells(runs.context["runs"]) + cells(names.context["aliases"])] == [
        "1",
        "old-geo",
    ]
    assert MARKUP not in admin_client.get("/admin/group/", {"name": MARKUP}).text
    assert admin_client.get("/admin/group/", {"name": "nobody"}).status_code == 404


@pytest.mark.both
def test_a_runs_page(admin_client, loaded):
    close("2026-04")
    page = admin_client.get(run_address("1"))

    assert [row[::2] for row in cells(page.context["timeline"])][-2:] == [
        ["Started", "0:30:00"],
        ["Ended", "10:00:00"],
    ]
    assert dict(page.context["figures"])["CPU efficiency"] == "25.0%"
    assert [(row[0], row[-1]) for row in cells(page.context["months"])] == [
        ("2026-04", "4.0000"),
        ("2026-05", "6.0000"),
    ]
    assert [(row[3], row[5]) for row in cells(page.context["lines"])] == [("A", "3.0000"), ("B", "1.0000")]


@pytest.mark.full
def test_a_run_names_the_lines_that_name_it(db, file):
    """Through a longer version of the run, a neighbour's waiver, and a new price."""
    load(file(sacct(job(1, "2026-01-02T00:00", 2), job(2, "2026-01-03T00:00", 4))))
    rate("1"), fund("geo", {"A": 100}), close("2026-01")
    load(file(sacct(job(1, "2026-01-02T00:00", 3))))
    close("2026-02")
    Waiver.objects.create(run=Run.objects.get(job_id="2"), reason="Disk fault")
    close("2026-03")
    Rate.objects.update(price=Decimal(3))
    close("2026-04")

    for run, amounts in zip(Run.objects.order_by("job_id"), ([2, 1, 6], [4, -4]), strict=True):
        billed = run_charges.billed(run)
        assert [part for _, part in billed] == amounts
        assert [line for line, _ in billed] == [
            line
            for line in StatementLine.objects.all()
            if run.pk in {traced.run for traced in tracing.traced_runs(line)}
        ]


@pytest.mark.both
def test_a_run_hides_its_months_in_another_group_from_a_leader(leader, loaded):
    GroupAlias.objects.create(name="geo", group="earlier", last_date="2026-04-30")
    fund("earlier", {"A": 100}), close("2026-04")
    page = leader.get(run_address("1"))

    assert [row[:2] for row in cells(page.context["months"])] == [["2026-05", "geo"]]
    assert cells(page.context["lines"]) == []


@pytest.mark.full
def test_queries_do_not_grow_with_the_data(admin_client, loaded, file):
    def counts():
        addresses = ("/admin/", "/admin/group/?name=geo", "/admin/search/?q=o", run_address("1"))
        return [queries(admin_client, address) for address in addresses]

    before = counts()
    more = [
        job(n, "2026-04-05T00:00", 1, User=f"u{n}", Account=("geo", f"g{n}")[n % 2]) for n in range(3, 40)
    ]
    load(file(sacct(*more)), "--cluster", "alpha")
    load(file(sacct(*more[1:])), "--cluster", "beta", "--force")

    assert counts() == before
