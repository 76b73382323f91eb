"""Every report's downloads and charts hold the figures of its page."""

import io
import re
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from html import unescape
from urllib.parse import urljoin

import pytest
from openpyxl import load_workbook

from accounting.admin.reports.views import PAGES
from accounting.models import Capacity
from scheduler.models import Cluster
from tests.billing.support import job, rate
from tests.imports.support import load, sacct
from tests.reporting.support import csv_rows
from tests.storage.support import picture
from tests.support.databases import built_once

pytestmark = [pytest.mark.django_db, pytest.mark.full]
EXPLORED = [
    "by=size&measure=cost",
    "by=queue&measure=utilization_percent&compare=previous",
    "by=queue&view=table&compare=previous",
    "by=cluster&measure=runs&compare=2026-01",
    "by=queue&view=table&compare=2025-11-01..2026-03-31",
    "by=queue&view=ranking&compare=previous",
]
BY = ["group", "queue", "cluster", "node", "cluster,user", "group&queue=short"]
# By route, the queries. A new report needs an entry.
REPORTS = {
    "explorer/": [f"period=2026-Q2&{query}" for query in EXPLORED],
    "accounting/utilization/": [f"period=2026&by={by}" for by in BY],
    **{f"{name}/": ["period=2026-Q2"] for name in ("capacity", "demand", "nodes", "waste")},
    "": [""],
    "group/": ["name=geo&tab=usage", "name=geo&tab=storage"],
    "me/": [""],
}


@pytest.fixture
def in_july(monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 7, 20, tzinfo=UTC))


@pytest.fixture(autouse=True)
@built_once
def loaded(db, file, in_july):
    """Load two clusters. The queue `old` ran only in the first quarter; `short` has a tenth of the cores."""
    places = [
        ("short", "geo", "admin", range(1, 8)),
        ("long", "bio", "bo", (1, 3, 4, 6)),
        ("old", "che", "cy", (1, 2)),
    ]
    for first, name in ((0, "orion"), (100, "vega")):
        rows = [
            job(first + 10 * n + month, f"2026-0{month}-01T01:00", 10 + month, 3 + 7 * n + first // 50)
            | {
                "Partition": queue,
                "Account": group,
                "User": user,
                "NodeList": f"n{n}",
                "TotalCPU": "09:00:00",
            }
            | {"Submit": f"2026-0{month}-01T00:00:00"}
            for n, (queue, group, user, months) in enumerate(places)
            for month in months
            if name == "orion" or month != 5
        ]
        load(file(sacct(*rows)), "--cluster", name)
    for cluster in Cluster.objects.all():
        for queue, cores in (("", 40), ("short", 4)):
            Capacity.objects.create(cluster=cluster, queue=queue, cores=cores, first_date=date(2026, 1, 1))
    Cluster.objects.update(logins_sign_in=True), rate("0.5")
    for month in range(4, 8):
        picture(f"2026-0{month}-01", geo=month, bio=0.5), picture(f"2026-0{month}-01", "home", geo=1.25)


def tables_in(value):
    """Find the tables that a template was given, at any depth."""
    if isinstance(value, dict) and {"title", "columns", "rows"} <= value.keys():
        return [value]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [table for part in parts for table in tables_in(part)]


def number(text):
    return float(re.sub("[,+%<]| TB", "", text))


def marks(text):
    """List each bar or dot as its chart's title, its series, its place on the axis and its value."""
    found = []
    for chart in text.split("<figcaption>")[1:] if "<figcaption>" in text else [f"<{text}"]:
        titles = re.findall(
            r"<title>([^<]*), ([^<,]*): ([\d,.%-]+)</title>", chart.partition("narrow-chart")[0]
        )
        found += [(chart.partition("<")[0], unescape(name), at, number(value)) for name, at, value in titles]
    return found


def is_in(tables, series, at, value):
    """Say whether a cell has that value, with the mark's names in its row or heading."""
    return any(
        abs(number(cell["text"]) - value) <= 0.55 * 10**-column.places
        for table in tables
        for row in table["rows"]
        for column, cell in zip(table["columns"], row, strict=True)
        if cell["numeric"] and cell["text"] != "–"
        if {at, *series} <= {column.heading, *(each["text"] for each in row)}
    )


def sheets_of(content):
    sheets = (list(sheet.values) for sheet in load_workbook(io.BytesIO(content)))
    return [[dict(zip(keys, row, strict=True)) for row in rows] for keys, *rows in sheets]


def check_workbook(tables, sheets):
    """Check that each table's rows are in a sheet, and the columns that only a chart has against it."""
    for table in (each for each in tables if "0" not in [column.key for column in each["columns"]]):
        columns = [each for each in table["columns"] if each.numeric]
        shown = Counter(tuple(c["text"] for c in row if c["numeric"]) for row in table["rows"])
        saved = (
            Counter(tuple(c.show(row[c.key] and Decimal(str(row[c.key]))) for c in columns) for row in sheet)
            for sheet in sheets
            if sheet and all(each.key in sheet[0] for each in columns)
        )
        assert any(shown <= each for each in saved), table["title"]


def check_csv(rows, sheets):
    def cell(value):
        return "" if value is None else float(value) if re.fullmatch(r"-?[\d.]+", str(value)) else value

    def same(sheet):
        return all(cell(b.get(k)) == cell(v) for a, b in zip(rows, sheet, strict=True) for k, v in a.items())

    assert rows and any(len(sheet) == len(rows) and same(sheet) for sheet in sheets)


def check_sums(query, tables, sheets):
    """Check that the explorer's rows by period add up to its figures for the whole period, name by name."""
    (name, now, before, *_), (whole, by_period, _) = tables[0]["columns"], sheets
    for column in [now, before][: 1 + ("compare" in query)] if "percent" not in query else ():
        for row in whole:
            parts = [each[column.key] or 0 for each in by_period if each[name.key] == row[name.key]]
            assert sum(parts) == pytest.approx(row[column.key]), (row, column.key)


def test_every_report_is_listed():
    assert {f"{name}/" for name in PAGES} - REPORTS.keys() == {"annual/", "storage/"}


def test_the_downloads_of_storage_hold_what_its_chart_shows(admin_client):
    address = "/admin/storage/?period=2026-Q2&by=group"
    expected = {
        (group, f"2026-0{n}", size) for n in (4, 5, 6) for group, size in (("geo", n + 1.25), ("bio", 0.5))
    }
    for text in (admin_client.get(address).text, admin_client.get(f"{address}&format=svg").text):
        assert {mark[1:] for mark in marks(text) if mark[1] in ("geo", "bio")} == expected
    rows = csv_rows(admin_client.get(f"{address}&format=csv"))
    assert {(row["group"], row["period"], int(row["mean_bytes"]) / 10**12) for row in rows} == expected
    check_csv(rows, sheets_of(admin_client.get(f"{address}&format=xlsx").content))


@pytest.mark.parametrize("route", REPORTS)
def test_downloads_and_charts_hold_the_pages_figures(admin_client, route):
    for query in REPORTS[route]:
        page = admin_client.get(address := f"/admin/{route}?{query}")
        tables = tables_in(page.context_data)
        links = {
            kind: urljoin(address, unescape(link))
            for link, kind in re.findall(r'href="([^"]*format=(\w+))"', page.text)
        }
        files = {kind: admin_client.get(link) for kind, link in links.items()}
        drawn = marks(page.text) + (marks(files["svg"].text) if "svg" in files else [])
        assert tables and (drawn or route in ("nodes/", "waste/")), address
        if "xlsx" in files:
            sheets = sheets_of(files["xlsx"].content)
            check_workbook(tables, sheets), check_csv(csv_rows(files["csv"]), sheets)
        if route == "explorer/":
            check_sums(query, tables, sheets)
        if route == "demand/":
            # Its table has the sums of its charts.
            used = Counter()
            for title, series, _, value in drawn:
                used[title] += value * (series == "Used")
            cells = {c["text"] for row in tables[0]["rows"] for c in row if c["key"] == "used_seconds"}
            assert {f"{hours:,.0f}" for hours in used.values()} <= cells
        elif route in ("group/", "me/"):
            # Their tables have the sums of the clusters, or of the file systems.
            months = Counter()
            for title, _, at, value in drawn:
                months[title, at] += value
            assert all(is_in(tables, [], at, value) for (_, at), value in months.items()), address
        else:
            for _, series, at, value in drawn:
                names = [] if series in ("this period", "compared with") else series.split(" / ")
                assert is_in(tables, names, at, value), (address, series, at, value)


def test_a_queue_that_ran_only_in_the_earlier_period_is_in_the_csv(admin_client):
    rows = csv_rows(admin_client.get("/admin/explorer/?period=2026-Q2&by=queue&compare=previous&format=csv"))
    old = [
        (row["previous_period"], row["core_seconds"], row["previous_core_seconds"])
        for row in rows
        if row["queue"] == "old"
    ]
    assert old == [("2026-01", "0", str(11 * 36 * 3600)), ("2026-02", "0", str(12 * 36 * 3600))]


def test_a_queues_utilization_is_drawn_against_its_own_capacity(admin_client):
    page = admin_client.get("/admin/accounting/utilization/?period=2026-04&by=queue")
    drawn = {queue: value for _, queue, _, value in marks(page.text)}
    # Both clusters together ran 8 cores of `short` for 14 hours, and 22 of `long`.
    assert drawn == {
        "short": round(100 * 8 * 14 / (8 * 720), 2),
        "long": round(100 * 22 * 14 / (80 * 720), 2),
    }
