"""Storage, fees and services on statements. Every amount here is worked out by hand."""

import csv
import io
from collections import Counter
from datetime import date
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.billing import budgets
from accounting.billing.allocations.balances import balances
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.reconciling import disagreements
from accounting.billing.rules.snapshots import Rules
from accounting.billing.tracing import trace
from accounting.models import (
    Budget,
    Closing,
    CostCentre,
    Filesystem,
    Funding,
    GroupAlias,
    GroupLeader,
    Issuer,
    Picture,
    Service,
    StatementLine,
)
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
from tests.billing.ledger import rows, sign_in
from tests.billing.support import LATER
from tests.storage.support import TB, TIB, picture
from tests.support.databases import built_once
from tests.support.pdf import pages

pytestmark = pytest.mark.django_db


def storage(price, *options, first="2026-01-01"):
    return setrate("storage", price, *options, first=first)


def space(size, *options, first="2026-01-01"):
    return allocate(size, "--unit=storage", *options, first=first)


def fee(amount, *options, first="2026-01-01"):
    return must("setfee", "--description=A node", f"--amount={amount}", f"--from={first}", *options)


@pytest.fixture
def paid(file):
    funded(file, "geo,A", "bio,B")


@built_once
def close_a_mixed_month(file):
    """A pays 60% of geo, and B 40%. B has prepaid 500.00, and A has a gift of 1,000.00.

    Compute: 1,000 core-hours at 0.05 are 50.00, of which the gift covers A's 30.00.
    Storage: 3.1 TB for 20 days and 6.2 TB for 11 are 4.2 TB-months, 3.2 above 1 TB: at 8.13, 26.016.
    The fee: 980 a year from the 11th on is 980 ÷ 12 × 21 ÷ 31 = 55.3226. The service: 3 × 45.55 = 136.65.
    """
    ran(file, used("01-05", 1000))
    funded(file, "geo,A,60", "geo,B,40")
    codes = {"revenue_code": "4100", "storage_revenue_code": "4200", "fees_revenue_code": "4300"}
    Issuer.objects.create(name="Example Computing", deferred_code="2900", **codes)
    report = "filesystem,group,date,used\nscratch,geo,2026-01-01,3.1TB\nscratch,geo,2026-01-21,6.2TB\n"
    must("loadstorage", file(report, "quota.csv"))
    setrate("core", "0.05"), storage("8.13", "--free=1TB"), fee(980, "geo", "--per=year", first="2026-01-11")
    must("loadcharges", file("date,group,description,quantity,price\n2026-01-14,geo,Consulting,3,45.55\n"))
    allocate(500, "--cost-centre=B", "--prepaid"), allocate(1000, "--cost-centre=A")
    close("01")


# By section, A's and B's part: 26.02 is 15.61 + 10.41, 55.32 is 33.19 + 22.13, and 136.65 is 81.99 + 54.66.
SECTIONS = {
    "Compute": ("30.00", "20.00"),
    "Storage": ("15.61", "10.41"),
    "Fees and services": ("115.18", "76.79"),
}
DUE = {"A": "130.79", "B": "500.00"}


@pytest.mark.both
def test_a_mixed_month_is_right_to_the_cent_in_the_pdf_the_journal_and_focus(file, tmp_path):
    close_a_mixed_month(file)
    for number, code in enumerate(DUE):
        must("statements", "--period=2026-01", f"--cost-centre={code}", f"--output={tmp_path / 'one.pdf'}")
        (text,) = pages((tmp_path / "one.pdf").read_bytes())
        places = [text.index(f"{heading} {amounts[number]} ") for heading, amounts in SECTIONS.items()]
        assert places == sorted(places)
        assert f"Total (USD) {DUE[code]}" in text
    assert "Covered by prepayments -107.20" in text

    # The gift is no revenue. 107.20 of the prepayment is used.
    assert ledger() == {**DUE, "4100": "-20.00", "4200": "-26.02", "4300": "-191.97", "2900": "-392.80"}
    journal = must("statements", "--period=2026-01", "--format=journal", "--cost-centre=A")
    assert rows(journal, "account", "credit", "description")[1:] == [
        ("4200", "15.61", "Storage 2026-01"),
        ("4300", "115.18", "Fees and services 2026-01"),
    ]

    focus = list(csv.DictReader(io.StringIO(must("statements", "--period=2026-01", "--format=focus"))))
    billed, effective = Counter(), Counter()
    for row in focus:
        billed[row["BillingAccountId"]] += Decimal(row["BilledCost"])
        effective[row["ServiceCategory"]] += Decimal(row["EffectiveCost"])
    assert {code: str(amount) for code, amount in billed.items()} == DUE
    assert effective == {"Compute": 20, "Storage": Decimal("26.02"), "Other": Decimal("191.97")}
    names = (
        "ChargeCategory",
        "ChargeFrequency",
        "PricingQuantity",
        "PricingUnit",
        "ConsumedUnit",
        "ResourceId",
    )
    assert {tuple(map(row.get, names)) for row in focus if row["BillingAccountId"] == "A"} >= {
        ("Usage", "Usage-Based", "1.92", "TB-Months", "TB-Months", "scratch"),
        ("Purchase", "Recurring", "0.033871", "Years", "", ""),
        ("Purchase", "One-Time", "1.8", "Units", "", ""),
    }
    assert disagreements() == []


def test_the_proof_the_budgets_and_the_balances_count_storage(file):
    close_a_mixed_month(file)
    # 62 + 68.2 TB-days were held, and 31 were free.
    parts = {"held": 1302, "billed": 992, "free": 310, "unpriced": 0, "unassigned": 0}
    assert (
        Closing.objects.get().proof.items()
        >= {f"storage_{k}": n * TB // 10 for k, n in parts.items()}.items()
    )
    budget = Budget.objects.create(
        group="geo", first_date=date(2026, 1, 1), last_date=date(2026, 1, 31), limit=999
    )
    assert budgets.statuses([budget], now=LATER)[0].spent == Decimal("237.99")
    assert {each.cost_centre: str(each.used) for each in balances(on=date(2026, 1, 31))} == {
        "A": "30.00",
        "B": "107.20",
    }


def test_a_line_traces_to_its_daily_figures_as_they_stood(file, client):
    close_a_mixed_month(file)
    picture("2026-01-21", geo=9.3)
    line = StatementLine.objects.get(source="storage", statement__code="A")
    found = sign_in(client, "Finance").get(f"/api/v1/statement-lines/{line.pk}/figures/").json()["results"]
    assert [(each["bytes"], each["line"]) for each in found] == [(31 * TB // 10, 2)] * 20 + [
        (62 * TB // 10, 3)
    ] * 11
    assert {(each["free_bytes"], each["file"].rpartition("/")[2]) for each in found} == {(TB, "quota.csv")}
    # 60% of 2.1 TB for a 31st of the month.
    assert (found[0]["date"], found[0]["quantity"], found[0]["amount"]) == ("2026-01-01", "0.040645", "0.33")
    page = f"/admin/accounting/statementline/{line.pk}/change/"
    assert "quota.csv" in client.get(page).text

    # 3.1 TB more for 11 days are 1.1 TB-months, or 8.94, of which the prepayment covers B's part.
    assert lines(correct(), "source", "amount", "cause") == {
        "A": [("storage", "5.37", "storage_figures")],
        "B": [("storage", "-3.57", "storage_figures"), ("storage", "3.57", "storage_figures")],
    }
    for each in StatementLine.objects.exclude(source="prepayment"):
        assert sum(part.amount for part in trace(each)) == each.amount
    assert len(trace(StatementLine.objects.get(kind="adjustment", statement__code="A"))) == 11
    assert disagreements() == []

    appoint(leader=GroupLeader(user=User.objects.create_user("pi"), group="geo"))
    client.force_login(User.objects.get(username="pi"))
    text = client.get(page).text
    assert "3,100,000,000,000" in text and "quota.csv" not in text


@pytest.mark.parametrize(
    ("options", "quantity", "amount"),
    [
        ([], "4.2", "42.00"),
        (["--per=tb-year"], "0.35", "3.50"),
        (["--per=tib-month"], "3.819878", "38.20"),
        (["--on-day=15"], "3.1", "31.00"),
        (["--on-day=21"], "6.2", "62.00"),
        # The allowance is for each day, so the days below it give nothing to the others.
        (["--free=4"], "0.780645", "7.81"),
        (["--basis=quota", "--per=tib-month"], "8", "80.00"),
    ],
)
def test_what_a_rate_measures(paid, options, quantity, amount):
    for day, size in (("01", 31), ("21", 62)):
        picture(f"2026-01-{day}", geo={"used": size * TB // 10, "quota": 8 * TIB})
    storage(10, *options)
    assert lines(close("01"), "resource", "quantity", "amount") == {"A": [("storage", quantity, amount)]}


def test_allocations_stack_each_with_its_own_end_and_bought_space_has_its_fee(paid):
    picture("2026-01-01", geo=10, bio=10), picture("2026-01-01", "home", geo=2)
    storage(31, "--free=1TB")
    space("2TB", "geo", "--filesystem=scratch", "--to=2026-01-10")
    space("5TB", "geo", "--filesystem=scratch", "--fee=372", "--per=year", first="2026-01-06")
    # On scratch, geo is above by 7 TB for 5 days, by 2 for 5, and by 4 for 21. The fee is 1.00 a day.
    assert lines(close("01"), "source", "filesystem", "amount") == {
        "A": [("storage", "home", "31.00"), ("storage", "scratch", "129.00"), ("fee", None, "26.00")],
        "B": [("storage", "scratch", "279.00")],
    }


def test_the_allowance_comes_off_before_payers_of_two_classes_share_the_rest(file):
    funded(file, "geo,A,100", "geo,A,50,2026-01-11", "geo,X,50,2026-01-11,external")
    picture("2026-01-01", geo=3), picture("2026-01-21", geo=5)
    storage(31, "--free=1TB"), storage(93, "--class=external")
    # 2 TB for 10 days are A's. Of 2 TB for 10 days and 4 TB for 11, each has 32 TB-days.
    assert totals(close("01")) == {"A": "52.00", "X": "96.00"}


def test_money_covers_compute_alone_unless_it_names_more(paid):
    picture("2026-01-01", geo=1, bio=1), storage(31), fee(10, "bio", "--per=month")
    allocate(100, "geo", "--unit=money"), allocate(20, "bio", "--unit=money", "--covers=compute,storage")
    assert totals(close("01")) == {"A": "31.00", "B": "21.00"}
    (own,) = balances(on=date(2026, 1, 10), groups=["bio"])
    assert (own.used, own.runs_out_date) == (10, date(2026, 1, 20))


def test_days_that_nothing_covers_hold_up_their_own_month_until_it_is_retired(paid):
    picture("2026-01-10", geo=1), picture("2026-01-01", "home", geo=1)
    storage(31), storage(0, "--filesystem=home")
    assert totals(close("01")) == {"A": "22.00"}
    assert "No picture of the file system scratch covers 2026-02-14 to 2026-02-28." in refusals("02")
    assert "home" not in refusals("02")
    budget = Budget.objects.create(
        group="geo", first_date=date(2026, 2, 1), last_date=date(2026, 2, 28), limit=99
    )
    assert not budgets.statuses([budget], now=LATER)[0].is_complete
    Filesystem.objects.filter(name="scratch").update(retired_on=date(2026, 2, 8))
    assert totals(close("02")) == {"A": "7.75"}


def test_an_owner_whose_figure_runs_out_among_newer_ones_is_not_taken_to_hold_nothing(paid):
    storage(1), picture("2025-12-28", geo=1, whole=False), picture("2026-01-27", bio=1, whole=False)
    close("01")
    assert "last figure passes 35 days: geo." in refusals("02")
    picture("2026-02-01", geo=0, whole=False)
    assert refusals("02") == ""


@pytest.mark.parametrize(
    ("rates", "reason"),
    [
        ([["--filesystem=home"]], "it has no rate, while other storage has a price"),
        ([["--class=partner"]], "no rate applies to it"),
        ([["--basis=quota"]], "its rate bills the quota, and some of it has none"),
    ],
)
def test_a_gap_in_the_prices_of_storage_is_unpriced_and_never_free(paid, rates, reason):
    picture("2026-01-01", geo=2)
    for options in rates:
        storage(5, *options)
    found = preview("01")
    assert f"Storage on scratch is unpriced, as {reason}. Its groups are geo." in found["refusals"]
    assert found["proof"]["storage_unpriced"] == found["proof"]["storage_held"] == 62 * TB


def test_a_dearer_class_does_not_get_a_file_system_for_less_than_others(file):
    funded(file, "geo,X,100,2026-01-01,external"), picture("2026-01-01", geo=2)
    storage(60, "--per=tb-year"), storage(8, "--class=external"), storage(50, "--filesystem=scratch")
    assert "the class external pays more in general" in refusals("01")


def test_storage_with_no_price_at_all_is_in_nobodys_way(paid, file):
    ran(file, used("01-05", 10)), setrate("core", 1), picture("2025-06-01", stranger=5)
    assert totals(close("01")) == {"A": "10.00"}


def test_what_has_no_group_gets_no_allowance_and_is_unassigned(paid):
    picture("2026-01-01", rows="projects", geo=1, geo_extra=1, root=0.000001, **{"1009": 1})
    storage(10, "--free=1TB")
    found = preview("01")
    (reason,) = found["refusals"]
    assert "owners with no group" in reason and "group geo_extra" in reason and "root" not in reason
    assert found["proof"]["storage_unassigned"] == 62 * TB
    for name in ("1009", "geo_extra"):
        GroupAlias.objects.create(name=name, group="geo", filesystem="scratch")
    assert totals(close("01")) == {"A": "20.00"}


@pytest.mark.parametrize(
    "change",
    [
        lambda: picture("2026-02-01", geo=1),
        lambda: Funding.objects.filter(group="geo").delete(),
        lambda: GroupAlias.objects.all().delete(),
    ],
)
def test_billed_storage_is_not_refunded_by_an_accident(paid, change):
    picture("2026-01-01", rows="projects", **{"7": 1}), picture("2026-02-01", rows="projects", **{"7": 1})
    GroupAlias.objects.create(name="7", group="geo"), storage(10), close("01")
    change()
    assert "What was billed for 2026-01 under “Storage” would be refunded" in refusals("02")


def test_a_withdrawn_picture_is_refunded_and_its_old_line_still_traces(paid):
    wrong = picture("2026-01-01", geo=1)
    picture("2026-02-01", geo=2), storage(10), close("01")
    Picture.objects.filter(pk=wrong.pk).update(withdrawn_turn=Picture.last_turn() + 1)
    assert disagreements() == []
    assert lines(close("02"), "kind", "amount") == {"A": [("usage", "20.00"), ("adjustment", "-10.00")]}
    assert [len(trace(line)) for line in StatementLine.objects.all()] == [31, 28, 31]


def test_a_fee_that_is_backdated_or_ended_late_is_adjusted(paid):
    fee(31, "--cost-centre=B", "--per=month"), close("01")
    fee(62, "geo", "--per=month", "--reason=Forgotten", first="2026-01-22")
    fee(31, "--cost-centre=B", "--per=month", "--to=2026-01-10")
    assert lines(close("02"), "kind", "amount", "cause", "reason") == {
        "A": [("fee", "62.00", None, None), ("adjustment", "20.00", "fee", "Forgotten")],
        "B": [("adjustment", "-21.00", "fee", None)],
    }


def test_a_late_service_is_billed_once_in_its_own_month(paid):
    fee(1, "bio", "--per=month"), close("01")
    Service.objects.create(
        group="geo", description="Advice", entry_date=date(2026, 1, 9), quantity=2, price=45
    )
    assert lines(close("02"), "usage_period", "amount", "cause")["A"] == [("2026-01", "90.00", "service")]
    assert totals(close("03")) == {"B": "1.00"}


def test_a_fee_that_nobody_pays_holds_up_the_closing(paid):
    fee(31, "--cost-centre=B", "--per=month"), fee(31, "art", "--per=month")
    CostCentre.objects.filter(code="B").update(last_date=date(2026, 1, 20))
    assert "A node of group art, A node after the end of its cost centre" in refusals("01")
    assert totals(preview("01")) == {"B": "20.00"}


def test_late_storage_that_is_written_off_leaves_the_revenue_of_storage(file):
    funded(file, "geo,A,100,2026-01-01,,2026-01-31"), ran(file, used("01-05", 10))
    picture("2026-01-01", geo=1), setrate("core", 1), storage(7), close("01")
    ran(file, used("01-06", 20)), picture("2026-01-01", geo=3)
    correct("--cost-centre=A", "--write-off")
    assert ledger() == {"A": "17.00", "revenue": "-10.00", "storage revenue": "-7.00"}
    picture("2026-01-01", geo=2), correct()
    assert ledger() == {"A": "17.00", "revenue": "-10.00", "storage revenue": "-7.00"}


def test_the_running_month_is_charged_only_through_today(paid, client, monkeypatch):
    picture("2026-01-01", geo=1), storage(31), fee(62, "geo", "--per=month")
    monkeypatch.setattr(timezone, "localdate", lambda *args: date(2026, 1, 10))
    assert sign_in(client, "Finance").get("/api/v1/charges/").json()["total"] == "30.00"


def test_a_rate_for_a_file_system_that_looks_misspelt_refuses_the_closing(paid):
    picture("2026-01-01", geo=1), storage(5), storage(50, "--filesystem=scracth")
    assert "If 'scracth' stands for 'scratch'" in refusals("01")


def test_a_closed_month_is_priced_again_only_for_what_touches_it(paid):
    def is_settled():
        return RememberingPricing(Rules.current()).is_settled(date(2026, 1, 1))

    picture("2026-01-01", geo=1), storage(31), close("01")
    (
        picture("2026-02-01", geo=2),
        picture("2026-02-01", "home", geo=2),
        fee(1, "geo", "--per=month", first="2026-02-01"),
    )
    Filesystem.objects.update(retired_on=date(2026, 2, 1), size=TB)
    assert is_settled()
    Filesystem.objects.update(retired_on=date(2026, 1, 31))
    assert lines(correct(), "amount", "cause") == {"A": [("-1.00", "filesystem")]}
    assert is_settled()
    picture("2025-12-31", bio=1)
    assert not is_settled()


def test_a_fee_or_service_with_a_mistyped_year_is_refused(paid, file):
    sheet = file("date,group,description,quantity,price\n1926-01-14,geo,Consulting,3,45\n")
    for arguments in (
        ["setfee", "geo", "--description=A node", "--amount=5", "--per=year", "--from=1926-01-01"],
        ["allocate", "geo", "--unit=storage", "--amount=1TB", "--fee=5", "--per=year", "--from=1926-01-01"],
        ["loadcharges", sheet],
    ):
        status, _, error = run(*arguments, "--force")
        assert (status, "Nothing is charged before 2000." in error) == (1, True)


def test_a_credit_traces_to_its_days_beside_a_group_that_its_payer_only_falls_back_on(file):
    funded(file, "bio,A", "geo,A,rest"), picture("2026-01-01", geo=3, bio=1), storage(31)
    allocate(40, "--cost-centre=A", "--prepaid"), close("01")
    # The two groups cost 4.00 a day, so it lasts for ten.
    parts = trace(StatementLine.objects.get(kind="credit", group="bio"))
    assert [(part.facts["date"].day, part.amount) for part in parts] == [(day, -1) for day in range(1, 11)]
