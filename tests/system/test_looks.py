"""Every page of the menu in a real browser, on the example: its width, and axe-core's verdict."""

from playwright.sync_api import expect

from tests.support.processes import ROOT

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
USERS = """
User.objects.create_superuser("admin", password="synthetic")
User.objects.create_user("user001", password="synthetic", is_staff=True)
"""


def log_in(page, address, name):
    page.context.clear_cookies()
    page.goto(address)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill("synthetic")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("search")).to_be_visible()
    page.wait_for_load_state()


def faults_of(page, *, wide=TOO_WIDE, without=()):
    page.add_script_tag(path=ROOT / ".node/node_modules/axe-core/axe.min.js")
    # The admin fades between its themes.
    page.add_style_tag(content="* { transition: none !important }")
    found = page.evaluate(wide)
    # The themes differ only in their colours.
    for theme, options in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        page.emulate_media(color_scheme=theme)
        found += [f"{theme}: {each}" for each in page.evaluate(AXE, [{"exclude": list(without)}, options])]
    return [f"{page.url}: {each}" for each in found]


def with_the_cursor_in_the_first_box(route):
    """The admin may put it there before or after the script runs. This is the harder order."""
    script = route.fetch()
    route.fulfill(response=script, body=f"document.getElementById('id_group')?.focus();{script.text()}")


def test_the_pages_fit_and_are_accessible(site, page):
    site.run("loadexample"), site.run("shell", "-c", USERS)
    with site.serving("serve") as (address, _):
        page.set_viewport_size({"width": 1366, "height": 768})
        log_in(page, address, "admin")
        links = page.locator("#menu th a").evaluate_all("links => links.map(each => each.href)")
        assert len(links) > 40 and not any("llstep" in each for each in links)
        assert page.locator("#menu th a:visible").count() < 20
        faults = faults_of(page)
        for link in (*links, f"{address}/admin/group/?name=physics"):
            page.goto(link)
            widths = page.evaluate(TOO_WIDE)
            page.evaluate(SHORTEN)
            faults += [f"{link}: {each}" for each in widths] + faults_of(
                page, wide="[]", without=["#nav-sidebar"]
            )
            assert (
                "Select " not in page.title()
                and "Accounting" not in page.locator(".breadcrumbs").inner_text()
            )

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
            faults += [f"At {width} px, {each}" for each in page.evaluate(OVERLAPS)]

        page.set_viewport_size({"width": 390, "height": 800})
        log_in(page, address, "user001")
        expect(page.get_by_role("heading", name="Your runs")).to_be_visible()
        expect(page.locator("#balances strong").first).to_be_in_viewport(ratio=1)
        faults += faults_of(page)
    assert not faults, "\n".join(faults)
