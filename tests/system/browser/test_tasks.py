"""Short tasks in a real browser, each on a few rows of its own."""

from datetime import timedelta
from pathlib import Path

from django.utils import timezone
from playwright.sync_api import expect

from accounting.models import Plan
from tests.admin.support import ROOT
from tests.backfill.support import load_queue, queued
from tests.billing.support import fund, job, rate
from tests.imports.support import load, sacct
from tests.usage.rows import HOUR, capacity, usage


def test_a_browser_logs_in_filters_and_downloads(page, live_server, admin_user):
    markup = "</svg><b id=x>=1"
    capacity("2025-01-01", 10)
    usage("2025-06-01", 1800 * HOUR)
    usage("2025-06-01", 720 * HOUR, group=markup)
    usage("2025-07-01", 5 * HOUR)
    page.goto(live_server.url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("link", name="Utilization", exact=True).first.click()
    expect(page.locator("#usage tbody tr")).to_have_count(3)
    expect(page.locator("figure .legend button")).to_have_text(["physics", markup])
    expect(page.locator("#x, figure script")).to_have_count(0)

    page.locator("#id_period").fill("2025-Q2")
    page.locator("#id_group_0").fill("physics")
    page.get_by_role("checkbox", name="User").check()
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#usage tbody td")).to_have_text(
        ["2025-06", "physics", "ada", "1", "1,800.0", "0.0", "25.00"]
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.suggested_filename == "usage_2025-04-01_2025-06-30.csv"
    assert Path(download.value.path()).read_text().splitlines()[1:] == [
        "2025-06,physics,ada,1,6480000,0,25.00"
    ]


def test_staff_add_a_source_and_see_a_stale_one(page, live_server, admin_user, source, folder):
    long_ago = timezone.now() - timedelta(hours=5)
    source("sacct", succeeded_at=long_ago, failures=3, error="sacct: error: <b>Connection refused</b>")
    source("squeue", succeeded_at=timezone.now())
    source("qhost", succeeded_at=long_ago, enabled=False)
    page.goto(live_server.url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    page.get_by_role("button", name="Log in").click()

    (notice,) = page.locator("#stale-sources").inner_text().splitlines()
    assert "sacct is stale" in notice
    assert "<b>Connection refused</b>" in notice

    page.goto(f"{live_server.url}{ROOT}source/add/")
    page.locator("#id_kind").select_option("slurmrestd-accounting")
    page.locator("#id_kind").select_option("files")
    expect(page.locator("#id_url")).to_be_hidden()
    page.locator("#id_name").fill("log")
    page.locator("#id_cluster").select_option(label="orion")
    page.locator("#id_path").fill(str(folder))
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".field-state")).to_have_text(["not run yet", "off", "stale", "no records yet"])
    page.get_by_role("link", name="sacct", exact=True).click()
    expect(page.locator(".field-error")).to_contain_text("Connection refused")


def test_a_browser_goes_from_the_picture_to_a_job(page, live_server, admin_user, file):
    markup = "</svg><b/id=x>&amp;"
    load_queue(
        file, 0, queued(7, "n1", 20, 50), queued(8, "n[1-90]", 0, 9, running=True), queued(9, "n2", 9, 50)
    )
    load_queue(
        file, 1, queued(7, "n[3-9]", 30, 50), queued(8, "n[1-90]", 0, 9, running=True), queued(9, "n2", 9, 50)
    )
    Plan.objects.filter(job_id="9").update(nodes=markup, user=markup, partition=markup, printed_id=markup)
    page.goto(f"{live_server.url}{ROOT}snapshot/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    page.keyboard.press("Enter")
    page.locator("#result_list tbody a").first.click()
    expect(page.locator("#picture .planned title").first).to_contain_text(
        f"Job {markup}, planned on {markup}"
    )
    expect(page.locator("#x")).to_have_count(0)

    page.locator("#picture .node text", has_text="n[2-3]").click()
    expect(page.locator("#picture .node text")).to_have_text(["n2", "n3"])
    page.locator("#picture .planned").click()
    expect(page.locator("#content h1")).to_contain_text("Job 7")
    expect(page.locator("#plans td.hosts")).to_have_text(["n1", "n[3-9]"])

    page.get_by_role("link", name="Backfill report").first.click()
    expect(page.locator("#first-plans")).to_contain_text(markup)
    expect(page.locator("#x")).to_have_count(0)


def test_from_preview_to_a_waived_run(page, live_server, admin_client, file):
    load(file(sacct(job(1, "2026-01-02T00:00", 10), job(2, "2026-01-20T00:00", 6))))
    rate(1), fund("geo", {"c": 100})
    cookie = {"name": "sessionid", "value": admin_client.cookies["sessionid"].value, "url": live_server.url}
    page.context.add_cookies([cookie])
    page.goto(f"{live_server.url}{ROOT}closing/preview/?month=2026-01")
    page.get_by_role("button", name="Close 2026-01").click()
    for link in ["S-000001", "S-000001/1", "2", "Waive"]:
        page.locator("#content").get_by_role("link", name=link, exact=True).click()
    page.get_by_label("Reason").fill("A full disk")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#effect-on-closed-months")).to_contain_text("-6.00")
    page.get_by_role("button", name="Confirm the change").click()
    expect(page.locator("#result_list")).to_contain_text("A full disk")
