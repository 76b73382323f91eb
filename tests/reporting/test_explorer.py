from datetime import date
from html import unescape
from re import findall
from urllib.parse import urljoin
from xml.etree import ElementTree

import pytest

from accounting.common.periods import Period
from accounting.reporting.selection import previous, quick_periods
from accounting.usage.reports.columns import DIMENSIONS, MEASURES
from tests.billing.support import job, rate
from tests.imports.support import load, sacct
from tests.reporting.support import (
    MARKUP,
    cells,
    csv_rows,
    leader,
    load_crowd,
    load_markup,
    load_spring,
    queries,
    sheets,
)

pytestmark = [pytest.mark.django_db, pytest.mark.full]
PAGE = "/admin/explorer/"
MARCH = f"{PAGE}?period=2026-03"


@pytest.fixture(autouse=True)
def spring(file):
    load_spring(file)


def test_it_compares_with_the_previous_period(admin_client, settings, file):
    page = admin_client.get(f"{MARCH}&view=ranking")
    assert cells(page) == [["bio", "100.0", "0.0", "–", "–"], ["geo", "9.0", "4.0", "–", "–"]]
    load(file(sacct(job(7, "2026-01-10T10:00", 1), job(8, "2026-04-10T10:00", 1))))
    page = admin_client.get(f"{MARCH}&view=ranking")
    assert cells(page) == [["bio", "100.0", "0.0", "+100.0", "–"], ["geo", "9.0", "4.0", "+5.0", "+125.0"]]
    assert [value for _, value in page.context["figures"]] == ["109.0", "4.0", "+105.0", "+2,625.0"]
    page = admin_client.get(f"{MARCH}&measure=cpu_efficiency_percent&by=user")
    assert [row[:3] for row in cells(page)] == [
        ["ada", "75.00", "75.00"],
        ["cy", "10.00", "–"],
        ["bo", "–", "–"],
    ]
    rate("20")
    assert admin_client.get(f"{MARCH}&measure=cost").context["figures"][0] == (
        f"Cost ({settings.CURRENCY})",
        "2,180.00",
    )


def test_every_measure_and_dimension_has_a_page_and_a_picture(admin_client):
    dimensions = [*DIMENSIONS] * 2
    for number, (measure, by) in enumerate(zip(MEASURES, dimensions, strict=False)):
        address = f"{PAGE}?period=2026-Q1&measure={measure}&by={by}"
        assert b"<svg" in admin_client.get(address).content
        picture = admin_client.get(f"{address}&format=svg&view={('series', 'ranking')[number % 2]}").content
        assert ElementTree.fromstring(picture).tag.endswith("svg")
        assert b"var(--" not in picture


def test_rows_lead_from_cluster_to_runs(admin_client):
    address = f"{MARCH}&by=cluster&outcome=completed&view=table"
    for name in ("default", "geo", "ada"):
        page = admin_client.get(address)
        address = urljoin(PAGE, cells(page, part="address")[[row[0] for row in cells(page)].index(name)][0])
    assert [run.job_id for run in admin_client.get(address).context["cl"].result_list] == ["2"]


def test_a_bar_leads_to_its_month_and_a_chip_back(admin_client):
    svg = admin_client.get(f"{PAGE}?period=2026-Q1").context["charts"][0].svg
    (bar,) = (link for link in findall(r'xlink:href="([^"]+)"', svg) if "2026-02" in link)
    page = admin_client.get(PAGE + unescape(bar))
    assert [row[:2] for row in cells(page)] == [["ada", "4.0"]]
    ((label, name, address),) = page.context["chips"]
    assert (label, name, "group=" in address) == ("Group", "geo", False)


def test_small_names_are_charted_together(admin_client, file):
    load_crowd(file)
    (march,) = cells(admin_client.get(MARCH), 1)
    assert march[1:] == [f"{hours}.0" for hours in (109 + 465, 100, 30, 29, 28, 27, 26, 25, 9 + 300)]


@pytest.mark.parametrize("view", ["series", "ranking", "table"])
def test_a_leader_sees_only_their_group(client, view):
    client.force_login(leader("geo"))
    address = f"{MARCH}&view={view}"
    assert client.get(address).context["figures"][0][1] == "9.0"
    for format in ("", "csv", "svg"):
        content = client.get(f"{address}&format={format}").content
        assert (b"geo" in content, b"bio" in content) == (True, False)
    assert "bio" not in str(sheets(client.get(f"{address}&format=xlsx").content))
    assert cells(client.get(f"{address}&group=bio&by=user")) == []


@pytest.mark.parametrize("view", ["series", "ranking"])
def test_names_stay_text(admin_client, file, view):
    load_markup(file)
    address = f"{MARCH}&view={view}"
    page = admin_client.get(address).content.decode()
    assert "<b id=x>" not in page
    assert MARKUP in unescape(page)
    assert MARKUP in ElementTree.fromstring(admin_client.get(f"{address}&format=svg").content).itertext()
    assert f"'{MARKUP}" in [row["group"] for row in csv_rows(admin_client.get(f"{address}&format=csv"))]
    assert [MARKUP, "7200", "0"] in sheets(admin_client.get(f"{address}&format=xlsx").content)[0]


def test_queries_do_not_grow(admin_client, file):
    few = queries(admin_client, f"{MARCH}&measure=cost")
    load_crowd(file)
    assert queries(admin_client, f"{MARCH}&measure=cost") <= few


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("by=user,group", "by: Give only one"),
        ("measure=all", "measure: Give only one"),
        ("view=pie", "view: Give one of"),
        ("format=json", "format: Give one of"),
        ("period=spring", "is not a period"),
        ("grup=geo", "grup"),
        ("cluster=nowhere", "There is no cluster"),
        ("from=1900-01-01&to=9000-01-01", "at most 10,000 periods"),
        ("period=2001&format=svg", "There is no chart"),
    ],
)
def test_a_bad_address_is_explained(admin_client, parameters, message):
    page = admin_client.get(f"{PAGE}?{parameters}")
    assert (page.status_code, message in page.context["errors"][0]) == (400, True)


def test_periods(settings):
    settings.FISCAL_YEAR_FIRST_MONTH = 4
    assert [f"{p.first_date} {p.last_date}" for p in quick_periods(date(2026, 1, 15)).values()] == [
        "2026-01-01 2026-01-31",
        "2025-12-01 2025-12-31",
        "2025-10-01 2025-12-31",
        "2025-01-01 2025-12-31",
        "2025-04-01 2026-03-31",
    ]
    assert previous(Period.parse("2026-Q1")) == Period.parse("2025-Q4")
    assert previous(Period(date(2026, 3, 2), date(2026, 3, 9))) == Period(date(2026, 2, 23), date(2026, 3, 2))
