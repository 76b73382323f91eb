"""Where a bill could be read or issued wrongly, the product refuses or goes by identity."""

import pytest

from accounting.imports.withdrawing import withdraw
from accounting.models import Budget, Import, Run, Waiver
from tests.billing.issued import run
from tests.billing.support import billed, close, fund, job, rate
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("again", [["--cluster=vega"], ["--cluster=vgea", "--timezone=UTC"]])
def test_a_waived_run_that_comes_back_elsewhere_is_not_billed_in_silence(file, again):
    path = file(sacct(job(1, "2026-03-02T10:00", 3), job(2, "2026-03-02T10:00", 7)))
    load(path, "--cluster=vgea"), rate(1), fund("geo", {"A": 100})
    Waiver.objects.create(run=Run.objects.get(job_id="2"), reason="A bad node")
    withdraw(entry=Import.objects.get())
    load(path, *again)

    status, _, err = run("closeperiod", "2026-03")
    assert status == 1 and "(waived on vgea). Waive them again" in err
    Waiver.objects.create(run=Run.objects.get(job_id="2"), reason="A bad node")
    close("2026-03")
    assert billed("code") == {"A": "3.00"}


def test_a_load_between_two_pages_of_charges_repeats_no_row(file, admin_client):
    def add(number, group):
        load(file(sacct(job(number, "2026-03-02T10:00", number, Account=group)))), fund(group, {"A": 100})

    rate(1), add(1, "bio"), add(2, "geo")
    first = admin_client.get("/api/v1/charges/?period=2026-03&page_size=1").json()
    add(3, "astro")
    second = admin_client.get(first["next"]).json()

    assert [(row["group"], row["amount"]) for row in first["results"] + second["results"]] == [
        ("bio", "1.00"),
        ("geo", "2.00"),
    ]
    assert second["next"] is None


@pytest.mark.parametrize("first", ["rate", "payer"])
def test_a_budget_is_not_within_its_limit_while_its_usage_has_no_amount(file, admin_client, first):
    def shown():
        (row,) = admin_client.get("/api/v1/budgets/").json()["results"]
        page = admin_client.get("/admin/accounting/budget/").text
        return row["spent"], row["is_complete"], "at least" in page, "within its limit" in page

    load(file(sacct(job(1, "2026-03-02T10:00", 7))))
    Budget.objects.create(group="geo", first_date="2026-01-01", last_date="2026-03-31", limit=500)
    rate(1) if first == "rate" else fund("geo", {"A": 100})
    assert shown() == ("0.00", False, True, False)
    fund("geo", {"A": 100}) if first == "rate" else rate(1)
    assert shown() == ("7.00", True, False, True)
