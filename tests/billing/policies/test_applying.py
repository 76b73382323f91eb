"""What a policy file adds, changes and removes, by the command, the admin and the API."""

import re
from datetime import date
from decimal import Decimal
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from accounting.billing.policies import examples
from accounting.models import Allocation, CostCentre, Fee, ForcedChange, Issuer, Rate, StorageRate, Tier
from accounting.usage.sums import formulas
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.policies.support import applied, as_json, entry, errors, state
from tests.billing.support import allocate, close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db

PAGE, ROUTE = "/admin/accounting/rate/policy/", "/api/v1/policy-file/"
DEARER = entry("rates", price=2) + entry("rates", resource='"gpu"', price=5)


@pytest.fixture
@built_once
def january(file):
    """geo's 10 core-hours and bio's 4 are billed at 1.00. The queue `long` has a rate, and no jobs."""
    load(file(sacct(job(1, "2026-01-02T00:00", 10), job(2, "2026-01-20T00:00", 4, Account="bio"))))
    rate(1), rate(3, queue="long"), fund("geo", {"a": 100}), fund("bio", {"b": 100})
    close("2026-01")


def upload(text):
    return {"file": SimpleUploadedFile("list.toml", text.encode())}


def confirmation(page):
    return {
        name: unescape(value) for name, value in re.findall(r'hidden" name="(\w+)" value="(.*?)"', page.text)
    }


@pytest.mark.both
def test_the_preview_is_the_same_everywhere_and_a_second_run_changes_nothing(january, file, admin_client):
    path, before = file(DEARER, "list.toml"), state()

    data, text = as_json(path, "--dry-run"), must("applypolicy", path, "--dry-run")

    core = {"from": "2026-01-01", "resource": "core"}
    assert data["added"] == [{"table": "rates", "rule": core | {"resource": "gpu", "price": "5"}}]
    assert [each["changes"] for each in data["changed"]] == [{"price": {"old": "1", "new": "2"}}]
    assert data["kept"] == [{"table": "rates", "rule": core | {"queue": "long", "price": "3"}}]
    assert {each["group"]: each["amount"] for each in data["effect"]} == {"geo": "10.00", "bio": "4.00"}
    assert [list(each.values()) for each in (*data["bills"]["rows"], data["bills"]["totals"])] == [
        ["geo", "10.00", "20.00", "10.00"],
        ["bio", "4.00", "8.00", "4.00"],
        ["Total", "14.00", "28.00", "14.00"],
    ]
    assert admin_client.post(f"{ROUTE}?dry_run=true", upload(DEARER)).json() == data
    shown = admin_client.post(PAGE, upload(DEARER)).context["tables"]
    rows = [" ".join(cell["text"] for cell in row) for table in shown for row in table["rows"]]
    assert len(rows) == 8 and all(row in " ".join(text.split()) for row in rows)
    assert state() == before and not data["stored"]

    must("applypolicy", path, "--reason", "Committee of May")
    after = state()

    assert [each.history_change_reason for each in Rate.history.all()[:2]] == ["Committee of May"] * 2
    assert sorted(Rate.objects.values_list("price", flat=True)) == [2, 3, 5]
    assert "0 added, 0 changed, 0 removed, 2 unchanged, 1 left out" in must("applypolicy", path)
    assert "3 unchanged" in must("applypolicy", file(must("exportpolicy")), "--prune")
    assert state() == after


def test_pruning_leaves_the_issuer_and_what_belongs_to_a_group_or_payer(january):
    Issuer.objects.create(name="Example Computing")
    Fee.objects.create(group="geo", description="A node", amount=5, first_date=date(2026, 2, 1))
    allocate(1, group="bio"), allocate(7, cost_centre=CostCentre.objects.first(), unit="money")
    allocate(2, every_group=True)

    preview = applied(entry("rates", price=1), prune=True)

    assert [each["table"] for each in preview.as_data()["removed"]] == ["rates", "allocations"]
    assert sorted(Allocation.objects.values_list("amount", flat=True)) == [1, 7]
    assert (Rate.objects.count(), Fee.objects.count(), Issuer.objects.count()) == (1, 1, 1)


def test_two_stored_rules_of_one_identity_are_exported_and_kept_apart():
    allocate(5, every_group=True), allocate(9, every_group=True)
    before, text = state(), must("exportpolicy")

    assert not applied(text, prune=True).merged.moves and state() == before
    assert "If both are meant" in errors(text.replace("nth = 2", ""))[0]
    applied(text.replace("amount = 5", "amount = 6"))
    assert list(Allocation.objects.values_list("amount", flat=True)) == [6, 9]
    applied(entry("allocations", amount=8, nth=2))
    assert list(Allocation.objects.values_list("amount", flat=True)) == [6, 8]


@pytest.mark.both
@pytest.mark.parametrize("order", [1, -1])
def test_doubts_judge_the_list_as_it_is_at_the_end(order):
    rate(1)
    tier = entry("tiers", "2027-01-01", resource='"unit"', price=0.5, above=100, within='"year"')
    unit = entry("rates", "2027-01-01", resource='"unit"', price=1)
    ended = entry("rates", price=1, to="2026-12-31")

    def doubts(*entries, **options):
        return " ".join(applied("".join(entries[::order]), dry_run=True, **options).doubts)

    assert "billed twice" in doubts(tier, unit)
    assert "prices nothing" in doubts(tier, ended)
    assert doubts(tier, unit, prune=True) == doubts(tier, unit, ended) == ""
    assert applied("".join([tier, unit, ended][::order])).is_stored
    # A rule that the file does not touch can come into doubt as well.
    assert "prices nothing" in doubts(tier, ended, prune=True)
    assert "10 times" in doubts(unit.replace("price = 1", "price = 10"), ended)


def test_a_doubt_refuses_all_of_the_file_until_it_is_forced(file):
    allocate(68, every_group=True, every="month")
    StorageRate.objects.create(price=8, free=10**12, first_date=date(2026, 1, 1))
    text = entry("allocations", "2027-01-01", amount=70, every='"month"')
    path, before = file(text + entry("storage_rates", "2027-01-01", price=9), "next.toml"), state()

    status, out, err = run("applypolicy", path)

    assert status == 1 and "2 added" in out and state() == before and not ForcedChange.objects.exists()
    assert "next.toml:1: [[allocations]] 1: From 2027-01-01 this adds to" in err
    assert "the 1 TB that were free would be billed" in err
    assert as_json(path, "--force")["stored"] and ForcedChange.objects.count() == 2


def test_a_new_site_gets_the_clusters_of_the_file_and_any_other_doubts_a_new_name():
    first = applied(entry("rates", price=1, cluster='"orion"') + entry("rates", price=1, cluster='"vega"'))
    second = applied(entry("rates", price=2, cluster='"oroin"'))

    assert first.is_stored and "no cluster named 'orion'. It is added" in first.warnings[0]
    assert not second.is_stored and "The nearest is 'orion'" in second.doubts[0]
    assert [each.name for each in Cluster.objects.all()] == ["orion", "vega"]


def test_the_stored_units_follow_new_weights(january, file, admin_client, django_capture_on_commit_callbacks):
    must("applypolicy", file(entry("weights", core=2)))
    assert not formulas.outdated_clusters()

    with django_capture_on_commit_callbacks(execute=True):
        admin_client.post(ROUTE, upload(entry("weights", core=3)))
    assert [each.core for each in formulas.current_weights()] == [3] and not formulas.outdated_clusters()


def test_the_admin_asks_again_if_the_rules_have_changed_and_stores_once(january, admin_client):
    first = confirmation(admin_client.post(PAGE, upload(DEARER) | {"prune": "on"}))
    rate(4, queue="short")

    again = admin_client.post(PAGE, first)

    assert "changed since your preview" in again.text and Rate.objects.count() == 3
    sent = confirmation(again) | {"reason": "<b>May</b>"}
    assert admin_client.post(PAGE, sent).status_code == 302
    after = state()
    assert admin_client.post(PAGE, sent).status_code == 302 and state() == after
    assert sorted(Rate.objects.values_list("price", flat=True)) == [2, 5]
    assert (Rate.history.first().history_user.username, Rate.history.first().history_change_reason) == (
        "admin",
        "<b>May</b>",
    )
    assert admin_client.get(f"{PAGE}export/").text == admin_client.get(ROUTE).text == must("exportpolicy")
    assert "&lt;i&gt;: There is no such table" in admin_client.post(PAGE, upload('"<i>" = 1')).text


def test_the_route_refuses_errors_doubts_and_a_stale_preview(january, admin_client):
    def post(text, **more):
        return admin_client.post(ROUTE, {"text": text, **more}, content_type="application/json")

    slipped, before = entry("rates", price=100), state()
    fingerprint = post(DEARER, dry_run=True).json()["fingerprint"]

    assert "text:3: [[rates]] 1, price" in post(entry("rates", price="true")).json()["file"][0]
    assert post(DEARER, dryrun=True).status_code == admin_client.post(ROUTE).status_code == 400
    assert "100 times" in post(slipped).json()["reasons"][0]
    assert post(DEARER, prune=True, fingerprint=fingerprint).status_code == 409 and state() == before
    assert post(DEARER, fingerprint=fingerprint).json()["stored"]
    assert post(slipped, force=True).json()["stored"] and ForcedChange.objects.get().forced_by == "admin"


def test_rights_follow_the_rules_that_the_file_touches(january, client, log_in_with):
    allocate(2, every_group=True)
    log_in_with("view_rate", "change_rate")

    assert client.get(ROUTE).status_code == client.get(f"{PAGE}export/").status_code == 403
    assert "may not add rates" in client.post(ROUTE, upload(DEARER)).json()["detail"]
    assert "may not delete rates" in client.post(PAGE, upload(entry("rates", price=1)) | {"prune": "on"}).text
    assert "an operator can add it" in client.post(ROUTE, upload(entry("rates", price=1, cluster='"x"'))).text
    assert client.post(ROUTE, upload(entry("tiers", price=1, above=1, within='"year"'))).status_code == 403
    answer = client.post(ROUTE, upload(entry("rates", price=2))).json()
    assert answer["bills"] is None and [each["table"] for each in answer["kept"]] == ["rates"]
    assert Rate.objects.get(queue="").price == Decimal(2) and not Tier.objects.exists()


def test_an_example_is_printed_by_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "FOLDER", tmp_path)
    for name in ("spend-tiers", "free-tier"):
        (tmp_path / f"{name}.toml").write_text(f"# {name}\n")

    assert must("applypolicy", "--example", "spend-tiers") == "# spend-tiers\n"
    for name in (["../spend-tiers"], []):
        assert "Give one of free-tier, spend-tiers." in run("applypolicy", "--example", *name)[2]
