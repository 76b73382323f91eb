"""A reason goes only to the lines that its change moved, and a correction can be for one payer or group."""

import pytest

from accounting import models
from tests.billing.centre import allocate, close, correct, funded, lines, preview, ran, setrate, totals, used
from tests.billing.issued import must, run

pytestmark = pytest.mark.django_db
SECRET = "Secret discount for Acme"


@pytest.fixture(autouse=True)
def march(file):
    """Acme pays 30.00 for its own group, and 15.00 for half of `geo`. The grant pays 5.00 for the rest."""
    ran(file, used("03-02", 1000, "acme"), used("03-02", 1000))
    funded(file, "acme,x,100,2026-01-01,acme", "geo,x,50", "geo,g,50")
    setrate("core", "0.01"), setrate("core", "0.03", "--class=acme")
    assert totals(close("03")) == {"x": "45.00", "g": "5.00"}


def reasons(document):
    return {code: {text for (text,) in own} for code, own in lines(document, "reason").items()}


@pytest.mark.both
def test_the_reason_for_one_classs_rate_stays_with_that_class():
    setrate("core", "0.02", "--class=acme", f"--reason={SECRET}"), setrate("core", "0.012", "--reason=Power")
    closed = close("04")
    assert totals(closed) == {"x": "-15.00", "g": "1.00"}
    assert reasons(closed) == {"x": {SECRET}, "g": {"Power"}}


def test_a_change_with_no_reason_borrows_none():
    setrate("core", "0.02", "--class=acme", f"--reason={SECRET}"), setrate("core", "0.012")
    assert reasons(close("04")) == {"x": {SECRET}, "g": {None}}


def test_a_reason_that_was_given_for_another_scope_is_dropped(admin_client):
    setrate("core", "0.02", "--class=acme", f"--reason={SECRET}", first="2026-03-01")
    path = f"/api/v1/rates/{models.Rate.objects.get(price='0.02').pk}/"
    admin_client.patch(path, {"rate_class": ""}, content_type="application/json")
    closed = close("04")
    assert (totals(closed), reasons(closed)) == ({"g": "5.00"}, {"g": {None}})


def test_one_groups_changes_keep_their_own_reasons(file):
    sheet = "group,cost_centre,share,from\n{},g,100,{}\n"
    must("loadfunding", file(sheet.format("acme", "2026-03-01")), "--reason=Acme is broke")
    must("loadfunding", file(sheet.format("geo", "2026-03-01")), "--reason=New grant")
    must("loadfunding", file(sheet.format("geo", "2026-09-01")), "--reason=Plans")
    found = lines(close("04"), "group", "reason")
    assert {line for own in found.values() for line in own} == {
        ("acme", "Acme is broke"),
        ("geo", "New grant"),
    }


def test_a_corrections_reason_is_printed_for_one_change_and_not_for_several(file):
    setrate("core", "0.02", "--class=acme"), ran(file, used("03-03", 200))
    issued = correct(reason=SECRET)
    assert totals(issued) == {"x": "-13.00", "g": "1.00"} and "Acme" not in str(issued["statements"])
    assert "printed on no statement" in str(issued["warnings"])
    assert models.Correction.objects.get().reason == SECRET
    ran(file, used("03-04", 200))
    assert reasons(correct(reason="A late job")) == {"x": {"A late job"}, "g": {"A late job"}}


@pytest.mark.both
@pytest.mark.parametrize(
    ("limit", "now", "later"),
    [
        ("--cost-centre=x", {"x": "-15.00"}, {"g": "1.00"}),
        ("--group=acme", {"x": "-10.00"}, {"x": "-5.00", "g": "1.00"}),
    ],
)
def test_a_limited_correction_leaves_the_rest_with_its_causes_for_later(limit, now, later):
    setrate("core", "0.02", "--class=acme"), setrate("core", "0.012", "--reason=Power")
    issued = correct(limit, reason=SECRET)
    assert (totals(issued), reasons(issued)) == (now, {"x": {SECRET}})
    assert run("reconcile")[0] == 0 and correct(limit)["status"] == "nothing_to_adjust"
    must("renamegroup", "geo", "earth")
    closed = close("04")
    assert totals(closed) == later and lines(closed, "cause", "reason")["g"] == [("rate", "Power")]
    assert run("reconcile")[0] == 0 and totals(close("05")) == {}


def test_a_limit_in_the_admin_and_the_api(admin_client):
    setrate("core", "0.02", "--class=acme"), setrate("core", "0.012")
    assert "nearest is 'acme'" in run("correct", "--reason=r", "--group=akme")[2]
    assert admin_client.get("/admin/accounting/closing/correct/?cost_centre=y").status_code == 400
    path = "/admin/accounting/closing/correct/?cost_centre=g"
    admin_client.post(
        path, {"reason": "r", "fingerprint": admin_client.get(path).context["plan"].fingerprint}
    )
    assert (models.Statement.objects.last().code, models.Correction.objects.get().limited_to) == (
        "g",
        "cost centre g",
    )
    body = {"reason": "r", "group": "geo"}
    answer = admin_client.post("/api/v1/corrections/", body, content_type="application/json").json()
    assert totals(answer) == {"x": "-5.00"}


@pytest.mark.full
def test_a_rule_that_is_deleted_and_added_again_drafts_nothing():
    allocate(400, "geo"), correct()
    models.Rate.objects.all().delete(), models.Allocation.objects.all().delete()
    setrate("core", "0.01"), setrate("core", "0.03", "--class=acme"), allocate(400, "geo", "--force")
    assert preview("04")["statements"] == [] and totals(close("04")) == {}
    assert run("reconcile")[0] == 0
    # The grant's half of the 600 core-hours that are not covered.
    setrate("core", "0.02")
    issued = correct()
    assert totals(issued) == {"g": "3.00"} and set(lines(issued, "cause")["g"]) == {("rate",)}


def test_a_preview_has_one_sum(file, admin_client):
    ran(file, used("04-02", 1000, "acme"), used("04-02", 1000))
    allocate(100, "acme", first="2026-04-01"), setrate("core", "0.012")
    wanted = {"charges": "51.00", "credits": "-3.00", "adjustments": "1.00", "due": "49.00"}
    assert admin_client.get("/api/v1/periods/2026-04/preview/").json()["sum"] == wanted
    text = " ".join(must("closeperiod", "2026-04", "--dry-run").split())
    assert "Charges 51.00 Credits -3.00 Adjustments 1.00 Due 49.00" in text
    assert text.count("51.00") == text.count("49.00") == 1
