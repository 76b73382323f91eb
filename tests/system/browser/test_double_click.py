"""A double click in a real browser, which drops the first answer and shows the second."""

import time

from playwright.sync_api import expect

from accounting.billing.changes import applying
from accounting.models import CostCentre, ManualEntry
from tests.admin.support import ROOT


def test_a_double_click_on_save_stores_one_charge(page, live_server, admin_user, monkeypatch):
    keep = applying._keep_first_version
    monkeypatch.setattr(applying, "_keep_first_version", lambda row: (time.sleep(1), keep(row)))
    centre = CostCentre.objects.create(code="A")
    page.goto(f"{live_server.url}{ROOT}manualentry/add/?cost_centre={centre.pk}&entry_date=2026-03-01")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    page.get_by_role("button", name="Log in").click()
    page.locator("#id_amount").fill("50")
    page.locator("#id_reason").fill("Training")
    # The driver's own clicks wait for the page that the first one asks for.
    save = page.get_by_role("button", name="Save", exact=True)
    save.evaluate("button => { button.click(); setTimeout(() => button.click(), 200); }")

    expect(page.locator(".messagelist li")).to_contain_text(["was added successfully", "was sent twice"])
    assert ManualEntry.objects.count() == 1
