"""Cost centres that end: what is held for them, and who pays after them."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from accounting import models
from tests.billing.centre import (
    close,
    correct,
    funded,
    ledger,
    lines,
    preview,
    ran,
    refusals,
    setrate,
    totals,
    used,
)
from tests.billing.issued import run

pytestmark = pytest.mark.django_db


@pytest.fixture
def ended(file):
    """The grant has paid 10.00 for January and 20.00 for February, when it ended. `d` has paid 1.00."""
    ran(file, used("01-02", 1000), used("02-02", 2000), used("01-02", 100, "bio"))
    funded(file, "geo,grant,100,2026-01-01,,2026-02-28", "bio,d"), setrate("core", "0.01")
    close("01"), close("02")


@pytest.fixture
def held(ended):
    """January costs the grant 5.00 more."""
    assert "held: the cost centre has ended" in setrate(
        "core", "0.015", "--to=2026-01-31", "--reason=Power", first="2026-01-02"
    )


@pytest.mark.both
def test_an_increase_long_after_the_end_is_held_in_plain_view_and_blocks_nothing(held, admin_client):
    shown = preview("03")
    assert sorted(line["amount"] for line in shown["held"]) == ["-10.00", "15.00"]
    closed = close("03")
    assert totals(closed) == {"d": "0.50"} and "5.00 USD is held for the cost centre grant" in str(
        closed["warnings"]
    )
    assert "Late charges are held" in admin_client.get("/admin/").text
    assert totals(close("04")) == totals(correct()) == {} and run("reconcile")[0] == 0
    issued = correct("--cost-centre=grant", "--bill-held", reason="Agreed")
    assert totals(issued) == {"grant": "5.00"}
    assert set(lines(issued, "cause", "reason")["grant"]) == {("rate", "Agreed; Power")}
    assert "Late charges are held" not in admin_client.get("/admin/").text


@pytest.mark.parametrize(("days", "billed"), [(0, {"grant": "30.00"}), (-1, {})])
def test_the_cost_centre_says_how_long_it_takes_late_charges(ended, days, billed):
    since = (timezone.localdate() - date(2026, 2, 28)).days
    assert models.CostCentre.objects.get(code="grant").late_days == 90
    models.CostCentre.objects.update(late_days=since + days)
    setrate("core", "0.02")
    assert totals(correct()) == billed | {"d": "1.00"}


def test_refunds_go_through_while_an_increase_is_held(held):
    setrate("core", "0.009", first="2026-02-01")
    assert totals(correct()) == {"grant": "-2.00", "d": "0.50"}
    assert "5.00 USD is held" in str(preview("03")["warnings"])


@pytest.mark.parametrize(
    ("decision", "after"),
    [
        ("--write-off", {"grant": "30.00", "d": "1.50", "revenue": "-31.50"}),
        ("--move-to=d", {"grant": "30.00", "d": "6.50", "revenue": "-36.50"}),
    ],
)
def test_what_is_written_off_or_moved_is_never_billed_or_refunded_to_the_grant(held, decision, after):
    assert totals(correct("--cost-centre=grant", decision))["grant"] == "0.00"
    assert correct("--cost-centre=grant", decision)["status"] == "nothing_to_adjust"
    close("03")
    assert ledger() == after and run("reconcile")[0] == 0
    # January now costs 8.00: the 5.00 go back to whoever bore them, and 2.00 to the grant.
    setrate("core", "0.008", "--to=2026-01-31", first="2026-01-02"), close("04")
    assert ledger() == {"grant": "28.00", "d": "0.80", "revenue": "-28.80"}


def test_decisions_in_the_admin_and_the_api(held, admin_client):
    path = "/admin/accounting/closing/correct/"
    assert "Held for grant, which ended on 2026-02-28" in admin_client.get(path).text
    assert "takes no charges" in admin_client.get(f"{path}?cost_centre=grant&move_to=grant").text
    for body, reason in (
        ({"held": "bill"}, "Name the cost centre"),
        ({"cost_centre": "d", "held": "bill"}, "Nothing is held"),
    ):
        refused = admin_client.post("/api/v1/corrections/", {"reason": "r", **body})
        assert (refused.status_code, reason in refused.text) == (409, True)
    path += "?cost_centre=grant&move_to=d"
    admin_client.post(
        path, {"reason": "r", "fingerprint": admin_client.get(path).context["plan"].fingerprint}
    )
    assert ledger() == {"grant": "30.00", "d": "6.00", "revenue": "-36.00"}
    for line in models.StatementLine.objects.filter(kind="transfer"):
        assert admin_client.get(f"/admin/accounting/statementline/{line.pk}/change/").status_code == 200


def test_a_fallback_payer_takes_whatever_the_shares_leave(file, admin_client):
    ran(file, used("03-02", 1000), used("03-20", 1000), used("03-20", 500, "bio"), used("03-02", 100, "new"))
    funded(file, "geo,grant,60,2026-01-01,,2026-03-15", "geo,d,30", "bio,e"), setrate("core", "0.01")
    assert "of group geo" in refusals("03")
    for group in ("geo", "bio", "new"):
        given = {"group": group, "cost_centre": "d", "first_date": date(2026, 3, 1) - timedelta(1)}
        assert admin_client.post("/api/v1/fallback-payers/", given).status_code == 201
    closed = close("03")
    assert totals(closed) == {"grant": "6.00", "d": "15.00", "e": "5.00"}
    assert lines(closed, "group", "share", "amount")["d"] == [
        ("geo", "40", "4.00"),
        ("geo", "100", "10.00"),
        ("new", "100", "1.00"),
    ]
