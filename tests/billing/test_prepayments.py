"""A prepayment is billed, held as deferred revenue, and becomes revenue as it is drawn or lapses."""

import json
from datetime import date

import pytest
from django.utils import timezone

from accounting import models
from accounting.billing import budgets
from accounting.billing.tracing import traced_runs
from accounting.imports.withdrawing import withdraw
from tests.billing.centre import allocate, close, correct, funded, ledger, lines, ran, setrate, totals, used
from tests.billing.issued import must, run

pytestmark = pytest.mark.django_db
PREPAID = ["--cost-centre=x", "--unit=money", "--prepaid"]
DEFERRED = "deferred revenue"


@pytest.fixture(autouse=True)
def site(file):
    """January costs 300.00, and February 200.00."""
    ran(file, used("01-02", 3000), used("02-02", 2000)), funded(file, "geo,x"), setrate("core", "0.1")


def enter(amount, day):
    centre = models.CostCentre.objects.get()
    return models.ManualEntry.objects.create(cost_centre=centre, entry_date=day, amount=amount, reason="Disk")


def test_the_credit_of_allocation_9_stands_before_that_of_10():
    for pk in (9, 10):
        models.Allocation.objects.create(
            pk=pk, group="geo", unit="money", amount=pk, first_date=date(2026, 1, 1)
        )
    assert lines(close("01"), "amount")["x"] == [("300.00",), ("-9.00",), ("-10.00",)]


@pytest.mark.both
def test_it_is_billed_once_and_pays_for_any_charge_after_what_is_free():
    allocate(2000, *PREPAID), allocate(1000, "geo"), allocate(50, "--cost-centre=x", "--to=2030-01-01")
    enter(40, date(2026, 1, 9))
    assert lines(close("01"), "kind", "amount", "prepaid")["x"] == [
        ("usage", "300.00", None),
        ("credit", "-40.00", True),
        ("credit", "-100.00", None),
        ("credit", "-50.00", None),
        ("credit", "-150.00", True),
        ("manual", "40.00", None),
        ("prepayment", "2000.00", True),
    ]
    assert ledger() == {"x": "2000.00", DEFERRED: "-1810.00", "revenue": "-190.00"}
    assert totals(close("02")) == {"x": "0.00"}
    assert ledger() == {"x": "2000.00", DEFERRED: "-1610.00", "revenue": "-390.00"}
    credit = models.StatementLine.objects.get(prepaid=True, usage_month="2026-02-01")
    assert [each.amount for each in traced_runs(credit)] == [-200] and run("reconcile")[0] == 0


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_late_manual_charge_draws_on_it_and_leaves_less_for_later(is_locked):
    allocate(500, *PREPAID), close("01"), close("02")
    if is_locked:
        models.MonthLock.objects.create(closing=models.Closing.objects.get(month="2026-01-01"))
    enter(40, date(2026, 1, 9))
    assert lines(correct(), "usage_period", "amount", "cause")["x"] == [
        ("2026-01", "-40.00", "manual"),
        ("2026-02", "40.00", "manual"),
        ("2026-01", "40.00", None),
    ]
    assert ledger() == {"x": "540.00", "revenue": "-540.00"} and run("reconcile")[0] == 0


def test_it_is_revenue_and_spending_and_no_discount():
    allocate(2000, *PREPAID), close("01")
    found = json.loads(must("whatif", "--period=2026-Q1", "--recover=1000", "--format=json"))
    assert (found["rates"][0]["price"], found["by_group"]) == (
        "0.2",
        [{"group": "geo", "revenue": "1000.00"}],
    )
    compared = json.loads(must("whatif", "--period=2026-01", "--format=json"))["totals"]
    assert compared["billed"] == compared["current"] == "300.00"
    days = {"first_date": date(2026, 1, 1), "last_date": date(2026, 12, 31), "limit": 900}
    own = [
        models.Budget(group="geo", **days),
        models.Budget(cost_centre=models.CostCentre.objects.get(), **days),
    ]
    assert [each.spent for each in budgets.statuses(own, now=timezone.now())] == [500, 500]


@pytest.mark.both
def test_a_lapse_is_a_line_and_a_refund_after_it_is_money_back(file):
    allocate(2000, *PREPAID, "--to=2026-02-15"), close("01")
    closed = close("02")
    assert totals(closed) == {"x": "0.00"} and ("lapse", "1500.00") in lines(closed, "kind", "amount")["x"]
    assert ledger() == {"x": "2000.00", "revenue": "-2000.00"}
    # A job that is loaded by mistake and withdrawn again moves no money.
    ran(file, used("01-05", 1000))
    assert totals(correct()) == {"x": "0.00"}
    withdraw(entry=models.Import.objects.first())
    assert totals(correct()) == {"x": "0.00"}
    setrate("core", "0.08")
    assert totals(close("03")) == {"x": "-100.00"}
    assert ledger() == {"x": "1900.00", "revenue": "-1900.00"}
    assert totals(close("04")) == {} and run("reconcile")[0] == 0


def test_a_refund_is_money_back_also_if_nothing_lapsed():
    allocate(500, *PREPAID, "--to=2026-02-28"), close("01"), close("02"), setrate("core", "0.08")
    assert totals(correct()) == {"x": "-100.00"} and ledger() == {"x": "400.00", "revenue": "-400.00"}


def test_extending_or_deleting_it_undoes_its_lapse():
    allocate(2000, *PREPAID, "--to=2026-01-31"), close("01"), close("02")
    assert ledger() == {"x": "2200.00", "revenue": "-2200.00"}
    models.Allocation.objects.update(last_date=date(2026, 12, 31)), correct()
    assert ledger() == {"x": "2000.00", DEFERRED: "-1500.00", "revenue": "-500.00"}
    models.Allocation.objects.all().delete(), correct()
    assert ledger() == {"x": "500.00", "revenue": "-500.00"}


def test_marking_an_allocation_as_prepaid_puts_the_books_right():
    allocate(2000, "--cost-centre=x"), close("01")
    models.Issuer.objects.create(name="Example Computing", revenue_code="8000", deferred_code="2400")
    models.Allocation.objects.update(prepaid=True)
    assert totals(correct()) == {"x": "2000.00"}
    assert ledger() == {"x": "2000.00", "2400": "-1700.00", "8000": "-300.00"}


@pytest.mark.parametrize(
    ("options", "named"), [(["geo", "--prepaid"], "--prepaid"), ([*PREPAID, "--every=year"], "--every")]
)
def test_only_one_payment_by_a_cost_centre_is_a_prepayment(options, named):
    assert run("allocate", "--amount=5", "--from=2026-01-01", *options)[2].startswith(named)
