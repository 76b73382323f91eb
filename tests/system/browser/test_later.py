"""The part of the first page that follows it, in a real browser."""

from playwright.sync_api import expect

from tests.reporting.test_preparing import large_site


def test_the_budgets_fill_in_by_themselves(page, live_server, admin_user, file, monkeypatch):
    large_site(file, monkeypatch)
    page.goto(f"{live_server.url}/admin/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    with page.expect_request("**/admin/?wait"):
        page.get_by_role("button", name="Log in").click()

    expect(page.locator("#budgets")).to_contain_text("12.00 of 10.00")
    expect(page.locator("#budgets")).not_to_contain_text("being worked out")
