"""The part of the first page that follows it, in a real browser."""

from playwright.sync_api import expect

from tests.reporting.test_preparing import large_site


def test_the_figures_fill_in_by_themselves(page, live_server, admin_user, file, monkeypatch):
    large_site(file, monkeypatch)
    page.goto(f"{live_server.url}/admin/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    with page.expect_request("**/admin/?wait"):
        page.get_by_role("button", name="Log in").click()

    expect(page.locator("#figures")).to_contain_text("12.00 of 10.00")
    expect(page.locator("#figures")).not_to_contain_text("being worked out")
    page.locator(".chart .series [aria-label]").first.focus()
    expect(page.locator(".chart-tip")).to_be_visible()
