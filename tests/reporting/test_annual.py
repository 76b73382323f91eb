"""The annual report compares only what is loaded, and is named after what it holds."""

import re
from datetime import UTC, date, datetime

import pytest
from django.contrib.auth.models import User

from accounting.access.granting import appoint
from accounting.models import Capacity, OrgUnit, Placement, UnitHead
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import job, rate, weigh
from tests.imports.support import load, sacct
from tests.reporting.support import leader
from tests.support.databases import built_once
from tests.support.pdf import pages

pytestmark = [pytest.mark.django_db, pytest.mark.full]


@pytest.fixture(autouse=True)
def on_new_years_eve(monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 12, 31, 12, tzinfo=UTC))


def year_of(year, cores, months=range(1, 13), first=0, **more):
    """Return jobs of an hour on the first and on the 28th of each month."""
    days = [(month, day) for month in months for day in (1, 28)]
    return [
        job(first + year * 10_000 + m * 100 + d, f"{year}-{m:02}-{d:02}T10:00", 1, cores, **more)
        for m, d in days
    ]


def report(client, query="period=2026"):
    answer = client.get(f"/admin/annual/?{query}")
    assert answer.status_code == 200
    return " ".join(pages(answer.content))


def test_a_whole_year_is_compared(file):
    load(file(sacct(*year_of(2025, 1), *year_of(2026, 2)))), rate(2)
    must("annualreport", "--period=2026", "--output", path := file("", "a.pdf"))
    text = " ".join(pages(path.read_bytes()))
    assert (
        "1 user in 1 group used 48 core-hours. In core-hours, that is 100% more than the year before." in text
    )
    assert "geo 48 96 1 +100" in text
    must("annualreport", "--period=2020", "--output", path)
    assert "No jobs ran" in pages(path.read_bytes())[0]
    assert run("annualreport", "--period=2026", "--org=x", "--output", path)[2].startswith("--org: No unit")


@pytest.mark.parametrize(
    ("earlier", "days"),
    [
        ([job(1, "2025-12-20T10:00", 1, 9)], 12),
        ([job(1, "2025-01-01T10:00", 1, 9), job(2, "2025-01-12T10:00", 1, 9)], 12),
        # June is missing, and so are the last three days of May.
        (year_of(2025, 1, [*range(1, 6), *range(7, 13)]), 365 - 33),
        # A run that ends in 2026 does not show that the other jobs of its months are loaded.
        ([job(1, "2025-01-02T10:00", 370 * 24)], 0),
    ],
)
def test_a_year_that_is_loaded_in_part_is_not_compared(admin_client, file, earlier, days):
    load(file(sacct(*earlier, *year_of(2026, 2))))
    text = report(admin_client)
    assert not re.search(r"% (more|less)|\([+-][\d,]+%\)|Change %|The year before", text)
    assert f"cover {days} of the 365 days from 2025-01-01 to 2025-12-31" in text
    page = admin_client.get("/admin/explorer/?period=2026")
    assert [value for _, value in page.context["figures"]][2:] == ["–", "–"]
    assert f"cover {days} of the 365 days" in page.text


def test_a_year_that_is_loaded_until_june_is_compared_until_june(admin_client, file):
    load(file(sacct(*year_of(2025, 1), *year_of(2026, 1, range(1, 7)))))
    text = report(admin_client)
    assert "2026-01-01 to 2026-06-28" in text and "that is 0% more" in text


def test_cutting_the_period_loses_no_usage(admin_client, file):
    """The run's days of 2026 count, though no run ended in their months."""
    load(file(sacct(job(1, "2026-02-01T00:00", 1), job(2, "2026-11-01T00:00", 100 * 24))))
    text = report(admin_client)
    assert "2026-02-01 to 2026-12-31" in text and f"used {1 + 61 * 24:,} core-hours" in text


def test_a_cluster_that_lacks_the_year_before_is_named(admin_client, file):
    load(file(sacct(*year_of(2025, 1), *year_of(2026, 2))), "--cluster=orion")
    load(file(sacct(*year_of(2025, 3, [12], 50), *year_of(2026, 3, first=50))), "--cluster=vega")
    text = report(admin_client)
    assert "300% more than the year before. Of the time compared, only a part has jobs of vega." in text
    assert "vega 72 24 – orion 48 24 +100" in text
    Capacity.objects.create(cluster=Cluster.objects.get(name="vega"), cores=8, first_date=date(2024, 1, 1))
    text = report(admin_client)
    assert "% more" not in text and "jobs of vega cover 31 of the 365 days" in text


@pytest.fixture
@built_once
def school(file):
    """Load 24 core-hours of geo, 240 of bio, and 2,400 of che, which leaves the school after March."""
    groups = {"geo": 1, "bio": 10, "che": 100}
    rows = [
        row
        for n, group in enumerate(groups)
        for row in year_of(2026, groups[group], first=30 * n, Account=group)
    ]
    load(file(sacct(*rows)))
    science = OrgUnit.objects.create(code="sci", name="Science")
    for group, code in zip(groups, ("earth", "life", "matter"), strict=True):
        Placement.objects.create(group=group, unit=OrgUnit.objects.create(code=code, parent=science))
    Placement.objects.create(group="che", unit=OrgUnit.objects.create(code="med"), first_date="2026-04-01")


def as_head(client, code):
    appoint(leader=UnitHead(user=User.objects.create_user("head"), unit=OrgUnit.objects.get(code=code)))
    client.force_login(User.objects.get(username="head"))


def test_a_schools_head_gets_the_months_of_a_group_that_has_left(school, client, admin_client):
    as_head(client, "sci")
    of_staff = report(admin_client, "period=2026&org=sci")
    assert "used 864 core-hours" in of_staff and "che 600" in of_staff
    for address in ("/admin/annual/?org=sci&", "/admin/annual/?", "/api/v1/annual-report/?org=sci&"):
        text = " ".join(pages(client.get(f"{address}period=2026").content))
        assert "Science (sci), 2026" in text and "used 864 core-hours" in text
    assert "used 600 core-hours" in report(client, "period=2026&org=matter")
    assert client.get("/admin/annual/?period=2026&org=med").status_code == 400


@pytest.mark.parametrize("is_head", [True, False])
def test_a_part_of_a_school_is_not_called_the_school(school, client, is_head):
    as_head(client, "earth") if is_head else client.force_login(leader("geo"))
    text = report(client, "period=2026&org=sci")
    assert "Your groups in Science (sci), 2026" in text and "used 24 core-hours" in text
    assert ">Your groups in Science (sci)<" in client.get("/admin/annual/").text
    assert ("Your groups" in report(client, "period=2026&org=earth")) != is_head


def test_no_heading_breaks_inside_a_word(admin_client, file):
    more = {
        "TotalCPU": "900000-00:00:00",
        "AllocTRES": "cpu=90000000,gres/gpu=900000",
        "Submit": "2025-01-01T00:00:00",
    }
    load(file(sacct(*year_of(2025, 1), *year_of(2026, 90_000_000, **more)))), rate(2), weigh(core=2)
    Capacity.objects.create(cluster=Cluster.objects.get(), cores=10**6, first_date=date(2025, 1, 1))
    table = report(admin_client).partition("Clusters")[2].partition("default")[0]
    assert " ".join(table.split()) == (
        "Cluster Utilization % Core-hours GPU-hours Runs Median wait (min) CPU efficiency % Change %"
    )
