"""The example, loaded once: its figures, how its pages look, how their scripts work, and three tasks."""

import json
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, timedelta
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import connection
from playwright.sync_api import expect

from accounting.billing.reconciling import disagreements
from accounting.example.operations import load_example
from accounting.models import Closing, Import, Snapshot, StatementLine
from tests.support.processes import ROOT
from tests.system.browser import walks
from tests.system.browser.walks import NOW

# A table may scroll inside its frame, where nobody would see its last columns.
TOO_WIDE = """() => [...document.querySelectorAll("html, #main, .content, .results, .scroll")]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.className || each.tagName)"""
AXE = """async ([scope, more]) => (await axe.run(scope, {resultTypes: ["violations"], ...more})).violations
    .filter(each => ["serious", "critical"].includes(each.impact))
    .map(({id, nodes: [node]}) => `${id}: ${node.html.slice(0, 120)} ${node.failureSummary.slice(0, 200)}`)"""
# Long lists repeat one kind of row, and axe-core takes seconds for them.
SHORTEN = """document.querySelectorAll('tbody tr:nth-child(n+6)')
    .forEach(row => row.closest('.menu') ?? row.remove())"""
DROPPED_BY = "([bar, height]) => Math.abs(new DOMMatrix(getComputedStyle(bar).transform).f - height) < 0.01"
OVERLAPS = """() => [...document.querySelectorAll(".run-filter input:not([type=hidden])")]
    .map(each => [each.name, each.getBoundingClientRect()])
    .flatMap(([name, a], n, all) => all.slice(n + 1)
        .filter(([, b]) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
        .map(([other]) => `${name} overlaps ${other || "the button"}`))"""
# The kinds of element on a page, by what axe-core's rules look at: the tags and classes of the element and
# its parent, its type, and how it is named. Classes that only name a model or a field have no style.
KINDS = """() => {
    const own = each => each.tagName
        + [...each.classList].filter(name => !/^(field|column|model|app)-/.test(name))
    const naming = each =>
        [each.textContent.trim(), each.labels?.length, each.ariaLabel, each.title, each.alt]
    return [...new Set([...document.querySelectorAll("#container *:not(#nav-sidebar *)")].map(each =>
        [own(each.parentElement), own(each), each.type, each.role, ...naming(each).map(Boolean)].join()))]
}"""


@pytest.fixture(scope="module")
def example(browser, live_server, django_db_setup, django_db_blocker):
    """Load the example once, into a copy from which each test starts."""
    with pytest.MonkeyPatch.context() as patch, closing(sqlite3.connect(":memory:")) as copy:
        patch.setattr("django.utils.timezone.now", lambda: NOW.astimezone(UTC))
        with django_db_blocker.unblock():
            assert len(load_example(now=NOW)) == 3
            User.objects.create_superuser("admin", password="synthetic")
            User.objects.create_user("user001", password="synthetic", is_staff=True)
            connection.connection.backup(copy)
        yield copy


@pytest.fixture
def address(example, live_server, transactional_db, settings):
    connection.ensure_connection()
    example.backup(connection.connection)
    ContentType.objects.clear_cache()
    # The browser has the real clock, by which a dated cookie may have expired.
    settings.SESSION_EXPIRE_AT_BROWSER_CLOSE = True
    return live_server.url


def log_in(page, address, name):
    page.context.clear_cookies()
    page.goto(address)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill("synthetic")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("search")).to_be_visible()
    page.wait_for_load_state()


def barriers_in(page, *, without=()):
    page.add_script_tag(path=ROOT / ".node/node_modules/axe-core/axe.min.js")
    # The admin fades between its themes.
    page.add_style_tag(content="* { transition: none !important }")
    found = []
    # The themes differ only in their colours.
    for theme, options in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        page.emulate_media(color_scheme=theme)
        found += [f"{theme}: {each}" for each in page.evaluate(AXE, [{"exclude": list(without)}, options])]
    return found


def with_the_cursor_in_the_first_box(route):
    """Focus the box before the script runs, which is the harder of the two orders that the admin has."""
    script = route.fetch()
    route.fulfill(response=script, body=f"document.getElementById('id_group')?.focus();{script.text()}")


def report_rows(*command):
    output = StringIO()
    call_command(*command, "--format=json", stdout=output)
    return json.loads(output.getvalue())["rows"]


def test_the_example_is_a_busy_year_with_plans_and_loads_once(address):
    rows, plans = report_rows("usagereport", "--by=cluster"), report_rows("backfillreport")
    started = [row for row in plans if row["start"]]

    assert [entry.file_name for entry in Import.objects.all() if entry.rejected or entry.warnings] == []
    assert (rows[0]["period"], rows[-1]["period"]) == ("2025-06", "2026-05")
    assert list(Counter(row["cluster"] for row in rows).values()) == [12] * 3
    assert [row for row in rows if not 50 <= row["utilization_percent"] <= 85] == []
    assert {row["cluster"] for row in rows if row["gpu_seconds"]} == {"synthetic-gpu"}
    assert Snapshot.objects.count() == 25
    assert len(started) > len(plans) / 2 > 24
    assert {row["nodes"] == row["planned_nodes"] for row in started} == {True, False}
    assert [str(closing) for closing in Closing.objects.all()][::9] == ["2026-03", "2025-06"]
    assert set(StatementLine.objects.values_list("kind", flat=True)) == {
        "usage",
        "discount",
        "credit",
        "adjustment",
        "manual",
        "prepayment",
        "fee",
        "service",
    }
    assert {"storage", "fee", "service"} < set(StatementLine.objects.values_list("source", flat=True))
    stored = Counter(row["filesystem"] for row in report_rows("storagereport", "--by=filesystem"))
    assert stored == {"synthetic-projects": 12, "synthetic-scratch": 12}
    assert disagreements() == []
    assert load_example(now=NOW + timedelta(days=40)) == []


def test_every_page_of_the_menu_fits_and_is_accessible(page, address):
    page.set_viewport_size({"width": 1366, "height": 768})
    log_in(page, address, "admin")
    links = page.locator("#menu th a").evaluate_all("links => links.map(each => each.href)")
    assert len(links) > 40 and not any("llstep" in each for each in links)
    assert page.locator("#menu th a:visible").count() <= 20
    faults, checked = {page.url: page.evaluate(TOO_WIDE) + barriers_in(page)}, set()
    for link in (*links, *(f"{address}/admin/{each}/?name=physics" for each in ("group", "bill-change"))):
        page.goto(link)
        faults[link] = page.evaluate(TOO_WIDE)
        page.evaluate(SHORTEN)
        # Many lists are made of the same parts, and axe-core takes a second for each.
        if not (kinds := set(page.evaluate(KINDS))) <= checked:
            faults[link] += barriers_in(page, without=["#nav-sidebar"])
            checked |= kinds
        assert "Select " not in page.title()
        assert "Accounting" not in page.locator(".breadcrumbs").inner_text()
    assert {link: found for link, found in faults.items() if found} == {}


def test_a_users_page_fits_a_phone_and_is_accessible(page, address):
    page.set_viewport_size({"width": 390, "height": 800})
    log_in(page, address, "user001")
    expect(page.get_by_role("heading", name="Your runs")).to_be_visible()
    expect(page.locator("#balances strong").first).to_be_in_viewport(ratio=1)
    assert page.evaluate(TOO_WIDE) + barriers_in(page) == []


def test_charts_completion_and_filters_work(page, address):
    page.set_viewport_size({"width": 1366, "height": 768})
    log_in(page, address, "admin")
    page.goto(f"{address}/admin/explorer/")
    bar = page.locator(".wide-chart .serie-1 rect").last
    bar.hover()
    expect(page.locator(".chart-tip")).to_contain_text(
        page.locator(".wide-chart .legend button").nth(1).inner_text()
    )
    below = page.locator(".wide-chart .serie-0 rect").last
    height = float(below.get_attribute("height"))
    assert height > 0
    page.locator(".wide-chart .legend button").first.click()
    expect(below).to_be_hidden()
    # The bar slides down, so its place is known only once that has ended.
    page.wait_for_function(DROPPED_BY, arg=[bar.element_handle(), height])

    page.route("**/completion.js", with_the_cursor_in_the_first_box)
    page.goto(f"{address}/admin/accounting/budget/add/")
    offered = page.locator("#id_group + datalist option")
    expect(offered.nth(1)).to_be_attached()
    page.locator("#id_group").fill("phy")
    expect(offered).to_have_count(1)
    expect(offered).to_have_attribute("value", "physics")
    # Emptied without an input event, so that only entering the box can bring the names back.
    page.locator("#id_group").evaluate("box => { box.value = ''; box.blur() }")
    page.locator("#id_group").focus()
    expect(offered.nth(1)).to_be_attached()

    page.goto(f"{address}/admin/accounting/run/")
    expect(page.locator(".run-filter [type=datetime-local]")).to_have_count(2)
    for width in (390, 1024, 1280, 1920):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERLAPS) == [], width


def test_three_tasks(page, address):
    walker = walks.Walker(page, address)

    walks.find_the_heaviest_group_and_its_most_wasteful_user(walker)
    walks.explain_a_statement_line_down_to_a_job(walker)
    walks.check_a_budget_as_a_leader(walker)
