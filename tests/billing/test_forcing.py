"""A change that is probably a mistake is refused once. Forcing it is recorded, and nothing asks again."""

from datetime import date

import pytest
from django.core.exceptions import ValidationError

from accounting import models
from accounting.billing.operations import set_rate
from tests.billing.centre import close, funded, ran, refusals, setrate, totals, used
from tests.billing.issued import run
from tests.billing.support import rate

pytestmark = pytest.mark.django_db
PER_UNIT = ["setrate", "--resource=unit", "--price=0.02", "--from=2026-03-01"]
FORM = {"resource": "unit", "price": "0.02", "first_date": "2026-03-01"}


@pytest.fixture(autouse=True)
def site(file):
    ran(file, used("03-02", 100), used("04-02", 100)), funded(file, "geo,a"), setrate("core", "0.01")


def test_a_rate_per_unit_beside_one_per_core_can_end_that():
    status, _, err = run(*PER_UNIT)
    assert (status, models.Rate.objects.count()) == (1, 1)
    assert "billed twice" in err and "--end-others" in err and "--force" in err
    assert run(*PER_UNIT, "--dry-run")[0] == 1
    with pytest.raises(ValidationError, match="billed twice"):
        set_rate(resource="unit", price="0.02", first_date=date(2026, 3, 1))
    assert run(*PER_UNIT, "--end-others")[::2] == (0, "")
    assert totals(close("03")) == {"a": "2.00"}
    assert "billed twice" in run("setrate", "--resource=core", "--price=0.01", "--from=2026-04-01")[2]


def test_only_rates_that_would_both_win_bill_twice():
    setrate("core", "0", "--queue=gpu"), setrate("unit", "0.02", "--queue=gpu")
    setrate("core", "0.012", first="2026-04-01")
    # A class goes before the queue's price of 0.
    assert (
        "billed twice"
        in run("setrate", "--resource=core", "--price=0.03", "--class=external", "--from=2026-04-01")[2]
    )


@pytest.mark.both
def test_a_forced_change_is_recorded_and_never_asked_about_again(admin_client):
    assert run(*PER_UNIT, "--force", "--dry-run")[0] == 0 and not models.ForcedChange.objects.exists()
    assert run(*PER_UNIT, "--force")[0] == 0
    setrate("unit", "0.03", first="2026-03-01")
    closed = close("03")
    assert totals(closed) == {"a": "4.00"} and "twice" not in str(closed) and "adds to" not in str(closed)
    (record,) = admin_client.get("/api/v1/forced-changes/").json()["results"]
    assert "0.02 per service unit from 2026-03-01 adds to 0.01 per core-hour" in record["doubt"]


def test_a_closing_asks_once_about_rates_that_nobody_was_asked_about():
    rate("0.02", resource="unit")
    assert "billed twice" in refusals("03")
    close("03", "--force")
    assert totals(close("04")) == {"a": "3.00"}


def test_the_admin_needs_a_tick(admin_client):
    path = "/admin/accounting/rate/add/"
    question = admin_client.post(path, FORM)
    assert "billed twice" in question.text
    assert admin_client.post(path, FORM | {"_force": "on"}).status_code == 200
    assert admin_client.post(path, again := dict(question.context["fields"])).status_code == 200
    assert models.Rate.objects.count() == 1
    assert admin_client.post(path, again | {"_force": "on"}).status_code == 302
    assert models.ForcedChange.objects.get().forced_by == "admin"
    change = f"/admin/accounting/rate/{models.Rate.objects.get(resource='unit').pk}/change/"
    assert admin_client.post(change, FORM | {"end_others": "on"}).status_code == 302
    assert models.Rate.objects.get(resource="core").last_date == date(2026, 2, 28)


@pytest.mark.parametrize(("query", "field"), [("?force=true", {}), ("", {"force": True})])
def test_the_api_needs_force(admin_client, query, field):
    refused = admin_client.post("/api/v1/rates/", FORM, content_type="application/json")
    assert refused.status_code == 409 and "billed twice" in refused.json()["reasons"][0]
    stored = admin_client.post(f"/api/v1/rates/{query}", FORM | field, content_type="application/json")
    assert (stored.status_code, models.ForcedChange.objects.get().forced_by) == (201, "admin")


def test_a_slipped_point_is_refused_and_mending_it_is_not():
    slipped = ["setrate", "--resource=core", "--price=1", "--from=2026-03-01"]
    status, _, err = run(*slipped)
    assert status == 1 and "100 times more than the 0.01" in err
    assert run(*slipped, "--force")[0] == 0
    setrate("core", "0.012", first="2026-03-01")
    assert totals(close("03")) == {"a": "1.20"}


def test_a_manual_charge_after_the_end_is_refused_and_a_credit_is_not(admin_client):
    models.CostCentre.objects.update(last_date=date(2026, 3, 15))

    def enter(amount, query=""):
        entry = {"cost_centre": "a", "entry_date": "2026-03-16", "amount": amount, "reason": "Disk"}
        return admin_client.post(f"/api/v1/manual-entries/{query}", entry, content_type="application/json")

    assert "ended on 2026-03-15, and would be billed 50" in enter(50).json()["reasons"][0]
    assert (enter(-5).status_code, enter(50, "?force=true").status_code) == (201, 201)
    assert totals(close("03")) == {"a": "46.00"}


def test_a_closing_asks_about_a_charge_whose_cost_centre_has_ended_since():
    centre = models.CostCentre.objects.get()
    models.ManualEntry.objects.create(
        cost_centre=centre, entry_date=date(2026, 3, 20), amount=50, reason="Disk"
    )
    models.CostCentre.objects.update(last_date=date(2026, 3, 15))
    assert "ended on 2026-03-15" in refusals("03")


@pytest.mark.parametrize(
    ("option", "is_refused"),
    [
        ("--queue=bigmen", True),
        ("--queue=Bigmem", True),
        ("--class=intrenal", True),
        ("--class=external", False),
        ("--queue=gpu", False),
    ],
)
def test_a_closing_asks_once_about_a_rate_with_a_misspelt_name(file, option, is_refused):
    ran(file, used("03-03", 100, Partition="bigmem")), setrate("core", "0.05", option)
    assert ("prices nothing" in refusals("03")) == is_refused
    close("03", "--force")
    assert refusals("04") == ""


def test_a_closing_asks_about_a_cost_centre_with_a_misspelt_class(file):
    funded(file, "bio,x,100,2026-01-01,external", "geo,a,100,2026-01-01,Externl")
    setrate("core", "0.03", "--class=external")
    assert "No rate has the class 'Externl'" in refusals("03")
