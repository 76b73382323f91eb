"""From a leader's request to the next statement, in a real browser."""

from datetime import UTC, datetime

from django.contrib.auth.models import User
from playwright.sync_api import expect

from accounting.models import Allocation, Issuer
from tests.billing.support import fund, job, rate
from tests.imports.support import load, sacct
from tests.system.browser.walks import Walker


def test_a_request_is_approved_and_shows_on_the_next_statement(
    page, live_server, file, monkeypatch, mailoutbox
):
    """Ten hours on 30 cores, at 0.50, are 150.00. The leader asks for 100, and Finance gives 60."""
    load(file(sacct(job(1, "2026-03-02T08:00", 10, 30))))
    rate("0.50"), fund("geo", {"0041": 100})
    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 4, 3, tzinfo=UTC))
    walker = Walker(page, live_server.url)

    walker.log_in("Group leader", leads="geo")
    User.objects.update(email="leader@example.org")
    walker.follow("geo")
    walker.follow("Ask for an allocation")
    walker.reaches("Ask for an allocation: geo")
    page.get_by_label("Amount").fill("100")
    page.get_by_label("Unit").select_option(label="USD")
    page.get_by_label("From").fill("2026-03-01")
    page.get_by_label("Reason").fill("A course")
    page.get_by_role("button", name="Send the request").click()
    walker.reaches("allocation")
    expect(page.locator("#status")).to_have_text("Open")

    walker.log_in("Finance")
    page.locator("#requests-that-wait").get_by_role("link").click()
    walker.reaches("What approving does")
    effect = page.locator("[id^=effect-on-the-group] td")
    expect(effect).to_have_text(["2026-03", "0041", "-100.00"])
    page.get_by_label("Amount").fill("60")
    page.get_by_role("button", name="Show the effect").click()
    expect(effect).to_have_text(["2026-03", "0041", "-60.00"])
    # The driver's own clicks wait for the page that the first one asks for.
    approve = page.get_by_role("button", name="Approve")
    approve.evaluate("button => { button.click(); setTimeout(() => button.click(), 30); }")
    expect(page.locator("#status")).to_contain_text("Approved by Finance")
    assert Allocation.objects.count() == 1

    page.goto(f"{live_server.url}/admin/accounting/closing/preview/?month=2026-03")
    page.get_by_role("button", name="Close 2026-03").click()
    walker.follow("S-000001")
    walker.reaches("Statement S-000001")
    expect(page.locator("#lines .is-amount")).to_have_text(["150.00", "-60.00"])
    expect(page.locator("#lines")).to_contain_text("Request")
    expect(page.locator("#lines tfoot")).to_contain_text("90.00")
    assert [each.to for each in mailoutbox] == [["leader@example.org"], ["hpc@example.org"]] * 2
