"""Tiers and surcharges on statements. Every amount here is worked out by hand."""

import csv
import io
from datetime import date
from decimal import Decimal

import pytest

from accounting.billing import budgets
from accounting.billing.allocations.balances import balances
from accounting.billing.pricing.months import Pricing
from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import trace
from accounting.models import Budget, Issuer, Rate, Run, StatementLine, Tier
from tests.billing.centre import (
    allocate,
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
from tests.billing.issued import must, run
from tests.billing.ledger import sign_in
from tests.billing.support import LATER
from tests.storage.support import picture
from tests.support.pdf import pages

pytestmark = pytest.mark.django_db


def tier(price, above, *options, within="year", resource="core", first="2026-01-01"):
    return setrate(resource, price, f"--above={above}", f"--within={within}", *options, first=first)


def surcharge(factor, *options, first="2026-01-01"):
    return must("setrate", "--class=external", f"--factor={factor}", f"--from={first}", *options)


def refused(*arguments):
    status, _, errors = run("setrate", "--from=2026-01-01", *arguments)
    assert status != 0
    return " ".join(errors.split())


def costs(period, by="group"):
    text = must("usagereport", f"--period={period}", "--measure=cost", "--format=csv")
    return {row[by]: row["cost"] for row in csv.DictReader(io.StringIO(text))}


@pytest.fixture
def site(file):
    funded(file, "geo,A", "bio,B")
    setrate("core", "0.10")


@pytest.mark.both
def test_a_discount_is_the_same_on_the_statement_and_in_every_export_budget_and_report(file, site, tmp_path):
    """1,000 hours at 0.10 reach 100 spent, 1,000 more at 0.05 reach 150, and the last 1,000 cost 20."""
    Issuer.objects.create(name="Example Computing", revenue_code="4100")
    ran(file, used("01-05", 600), used("01-20", 2400, User="other"), used("01-20", 900, "bio"))
    tier("0.05", 100, "--above-unit=money"), tier("0.02", 150, "--above-unit=money")
    assert lines(close("01"), "kind", "price", "amount") == {
        "A": [("usage", "0.1", "300.00"), ("discount", None, "-130.00")],
        "B": [("usage", "0.1", "90.00")],
    }
    must("statements", "--period=2026-01", "--cost-centre=A", f"--output={tmp_path / 'a.pdf'}", "--by-user")
    text = " ".join(pages((tmp_path / "a.pdf").read_bytes()))
    assert "1,000 at 0.05, above 100 spent" in text and "Compute 170.00" in text
    assert ledger() == {"A": "170.00", "B": "90.00", "4100": "-260.00"}
    focus = csv.DictReader(io.StringIO(must("statements", "--period=2026-01", "--format=focus")))
    assert [(row["ChargeCategory"], row["BilledCost"]) for row in focus][:2] == [
        ("Usage", "300.00"),
        ("Credit", "-130.00"),
    ]
    days = {"first_date": date(2026, 1, 1), "last_date": date(2026, 1, 31)}
    assert (
        budgets.statuses([Budget.objects.create(group="geo", limit=999, **days)], now=LATER)[0].spent == 170
    )
    assert costs("2026-01").items() >= {"geo": "170.00", "bio": "90.00"}.items()
    # Only the job of the 20th was cheaper, and 2,000 of its hours were.
    (part,) = trace(StatementLine.objects.get(kind="discount"))
    assert (part.facts["user"], part.quantity, part.amount) == ("other", 2000, -130)
    assert disagreements() == []


def test_a_runs_page_says_that_it_shows_the_list_price(file, site, client):
    ran(file, used("01-05", 600))
    page = f"/admin/accounting/run/{Run.objects.get().pk}/change/"
    assert "list price" not in sign_in(client, "Finance").get(page).text
    tier("0.05", 100)
    assert all(text in client.get(page).text for text in ("shows the list price", "60.0000"))


@pytest.mark.parametrize(
    ("within", "due"),
    [
        ("month", ["80.00", "80.00", "80.00", "80.00"]),
        ("quarter", ["80.00", "50.00", "40.00", "80.00"]),
        ("year", ["80.00", "50.00", "40.00", "40.00"]),
        ("fiscal-year", ["80.00", "50.00", "80.00", "50.00"]),
    ],
)
def test_the_count_starts_again_with_each_span(file, settings, within, due):
    settings.FISCAL_YEAR_FIRST_MONTH = 3
    funded(file, "geo,A"), setrate("core", "0.10"), tier("0.05", 1000, within=within)
    ran(file, *(used(f"0{month}-05", 800) for month in range(1, 5)))
    assert [totals(close(f"0{month}", "--force"))["A"] for month in range(1, 5)] == due


def test_a_late_job_moves_later_months_and_a_settled_month_is_not_priced_again(file, site, monkeypatch):
    tier("0.05", 1000)
    ran(file, used("01-05", 100), used("02-05", 800), used("03-05", 300), used("04-05", 100))
    close("01"), close("02")
    ran(file, used("01-06", 500))
    # February's last 400 hours are now beyond the tier, and so is all of March.
    assert lines(close("03"), "kind", "usage_period", "amount")["A"] == [
        ("usage", "2026-03", "30.00"),
        ("discount", "2026-03", "-15.00"),
        ("adjustment", "2026-01", "50.00"),
        ("adjustment", "2026-02", "-20.00"),
    ]
    assert StatementLine.objects.get(kind="adjustment", discount=True).causes == ["late_jobs"]
    priced, month = [], Pricing.month
    monkeypatch.setattr(Pricing, "month", lambda self, days: priced.append(days) or month(self, days))
    assert totals(preview("04")) == {"A": "5.00"}
    assert {days.first_date.month for days in priced} == {4}
    assert disagreements() == []


def test_a_tier_that_begins_later_counts_its_whole_span_and_leaves_closed_months_alone(file, site):
    ran(file, used("01-05", 1200), used("02-05", 100), used("02-20", 100))
    close("01"), tier("0.05", 1000, first="2026-02-10")
    assert lines(close("02"), "kind", "amount") == {"A": [("usage", "20.00"), ("discount", "-5.00")]}
    assert costs("2026", by="period").items() >= {"2026-01": "120.00", "2026-02": "15.00"}.items()


def test_money_counts_the_whole_group_after_waivers_and_before_surcharges_and_credits(file):
    """Of 3,000 hours, 1,000 are waived. 1,000 at 0.10 reach the tier, so the rest is 50: 150 in all."""
    funded(file, "geo,A,50", "geo,X,50,2026-01-01,external")
    ran(file, used("01-02", 1000), used("01-05", 2000))
    must("waive", Run.objects.earliest("started_at").job_id, "--reason=A fault")
    setrate("core", "0.10"), tier("0.05", 100, "--above-unit=money"), surcharge("1.5")
    allocate(30, "--cost-centre=A")
    assert lines(close("01"), "kind", "price", "amount") == {
        "A": [("usage", "0.1", "100.00"), ("discount", None, "-25.00"), ("credit", None, "-30.00")],
        "X": [("usage", "0.15", "150.00"), ("discount", None, "-37.50")],
    }


def test_units_are_credited_at_the_tier_of_their_day(file, site):
    """The award pays for 1,000 hours at 0.10 and 500 at 0.05, and leaves 500 at 0.05."""
    ran(file, used("01-05", 1000), used("01-20", 1000))
    tier("0.05", 1000), allocate(1500, "geo")
    assert [each[0] for each in lines(close("01"), "amount")["A"]] == ["200.00", "-50.00", "-125.00"]
    assert [part.amount for part in trace(StatementLine.objects.get(kind="credit"))] == [-100, -25]
    assert [part.quantity for part in trace(StatementLine.objects.get(kind="credit"))] == [-1000, -500]
    assert balances(on=date(2026, 1, 31))[0].used == 1500


def test_a_prepayment_pays_only_what_is_left_after_the_discount(file, site):
    ran(file, used("01-05", 2000))
    tier("0.05", 1000), allocate(500, "--cost-centre=A", "--prepaid")
    assert totals(close("01")) == {"A": "500.00"}
    assert balances(on=date(2026, 1, 31))[0].used == 150


def test_the_first_hours_can_be_free(file):
    funded(file, "geo,A")
    ran(file, used("01-05", 1500), used("01-05", 900, "bio"), used("02-05", 200, "bio"))
    setrate("core", "0"), tier("0.05", 1000), allocate(1200, "geo")
    # The day's hours cost 25.00, and the award pays for four fifths of them.
    assert [each[0] for each in lines(close("01"), "amount")["A"]] == ["0.00", "25.00", "-20.00"]
    assert [part.amount for part in trace(StatementLine.objects.get(kind="discount"))] == [25]
    assert "no cost centre funds it" in refusals("02")


def test_a_group_that_owes_nothing_after_its_discount_and_its_award_needs_no_payer(file, site):
    ran(file, used("01-05", 2000, "lab"))
    tier("0.05", 1000), allocate(150, "lab", "--unit=money")
    assert "unassigned" not in refusals("01")
    ran(file, used("01-06", 10, "lab"))
    assert "unassigned" in refusals("01")


def test_storage_has_tiers_and_a_surcharge_from_the_middle_of_a_month(file):
    """31 TB are a TB-month a day. Ten cost 8, and then 5. X pays half, and from the 21st on twice that."""
    funded(file, "geo,A,50", "geo,X,50,2026-01-01,external")
    picture("2026-01-01", geo=31), picture("2026-02-01", geo=31)
    setrate("storage", 8), tier(5, 10, resource="storage", within="month"), surcharge(2, first="2026-01-21")
    assert lines(close("01", "--force"), "kind", "price", "amount") == {
        "A": [("usage", "8", "124.00"), ("discount", None, "-31.50")],
        "X": [
            ("usage", "8", "80.00"),
            ("discount", None, "-15.00"),
            ("usage", "16", "88.00"),
            ("discount", None, "-33.00"),
        ],
    }
    for line in StatementLine.objects.filter(kind="discount"):
        assert min(part.facts["date"].day for part in trace(line)) == max(11, line.first_date.day)


def test_a_surcharge_leaves_a_classs_own_rates_fees_entries_and_prepayments(file):
    funded(file, "geo,X,100,2026-01-01,external")
    ran(file, used("01-05", 100, gpus="=1"), used("01-25", 100))
    setrate("core", "0.10"), setrate("gpu", 1), setrate("gpu", 3, "--class=external")
    assert (
        "own rates stay as they are"
        in run("setrate", "--class=external", "--factor=1.5", "--from=2026-01-01")[2]
    )
    surcharge(2, first="2026-01-20")
    must("setfee", "geo", "--description=A node", "--amount=31", "--per=month", "--from=2026-01-01")
    rows = "date,group,cost_centre,description,quantity,price\n"
    rows += "2026-01-14,geo,,Advice,2,45\n2026-01-22,,X,Talk,1,10\n"
    must("loadcharges", file(rows)), allocate(7, "--cost-centre=X", "--prepaid")
    found = [each for each in lines(close("01"), "kind", "price", "amount")["X"] if each[0] != "credit"]
    assert found == [
        ("usage", "0.15", "15.00"),
        ("usage", "0.2", "20.00"),
        ("usage", "3", "30.00"),
        ("service", "20", "20.00"),
        ("fee", "31", "31.00"),
        ("service", "67.5", "135.00"),
        ("prepayment", None, "7.00"),
    ]
    assert costs("2026-01")["geo"] == "65.00"
    assert disagreements() == []


def test_next_years_rate_and_tiers_replace_the_old_ones_and_one_changed_tier_does_not(file, site):
    ran(file, *(used(f"0{month}-05", 3000) for month in (1, 2, 3, 4)))
    tier("0.05", 1000, within="month"), tier("0.02", 2000, within="month")
    tier("0.04", 1000, within="month", first="2026-02-01")
    assert "Earlier tiers go on" in run("setrate", "--resource=core", "--price=0.2", "--from=2026-03-01")[2]
    setrate("core", "0.2", first="2026-04-01")
    options = ("--resource=core", "--price=0.1", "--above=2500", "--within=month", "--from=2026-04-01")
    assert "no longer hold: 0.04 above 1,000 core-hours in a month; 0.02 above" in run("setrate", *options)[2]
    due = [totals(close(f"0{month}", "--force"))["A"] for month in (1, 2, 3, 4)]
    assert due == ["170.00", "160.00", "260.00", "550.00"]


def test_mistakes_are_refused(site):
    core = ("--resource=core", "--price=0.05")
    assert "--within: This is required" in refused(*core, "--above=5")
    assert "--above: This is required" in refused(*core, "--within=year")
    assert "--above:" in refused(*core, "--above=1,000", "--within=year")
    assert "--price: This is required" in refused("--resource=core")
    assert "no rate has exactly its scope" in refused(*core, "--above=5", "--within=year", "--queue=gpu")
    assert "10 times or more" in refused("--resource=core", "--price=5", "--above=5", "--within=year")
    tier("0.05", 100, "--above-unit=money")
    assert "all count alike" in refused(*core, "--above=200", "--within=year")
    assert "give 1.5" in refused("--class=external", "--factor=50")
    assert "--class:" in refused("--factor=1.5")
    assert "does not go with --factor" in refused("--class=external", "--factor=1.5", "--resource=core")
    setrate("gpu", 0)
    assert "never reached" in refused(
        "--resource=gpu", "--price=1", "--above=5", "--above-unit=money", "--within=year"
    )
    tier("0.04", 100, "--above-unit=money")
    assert [each.price for each in Tier.objects.all()] == [Decimal("0.04")]


def test_a_closing_asks_about_a_tier_that_has_lost_its_rate_and_a_misspelt_surcharge(file):
    funded(file, "geo,X,100,2026-01-01,external")
    ran(file, used("01-05", 100))
    setrate("core", "0.10"), tier("0.05", 10)
    must("setrate", "--class=extrenal", "--factor=1.5", "--from=2026-01-01")
    Rate.objects.update(cluster=Run.objects.get().cluster)
    found = refusals("01")
    assert "prices nothing" in found and "stands for 'extrenal'" in found


def test_a_backdated_surcharge_is_one_adjustment_with_both_prices(file):
    funded(file, "geo,X,100,2026-01-01,external")
    ran(file, used("01-05", 100))
    setrate("core", "0.10"), close("01"), surcharge("1.5", "--reason=Overhead")
    assert totals(correct()) == {"X": "5.00"}
    assert (
        "billed at 0.1, and now cost 0.15 each. Reason: Corrected; Overhead"
        in StatementLine.objects.last().explanation
    )
