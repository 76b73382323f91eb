"""Why a group's bill changed, and what its month will cost. Every amount here is worked out by hand."""

from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from accounting.billing.bills.lines import group_bill
from accounting.billing.bills.users import user_parts
from accounting.billing.pricing.present import Present
from accounting.common.periods import Period
from accounting.models import CostCentre, Fee, ManualEntry, Rate, Run, Service, Surcharge, Tier, Waiver
from accounting.reporting.costs import wording
from accounting.reporting.costs.changes import NotComparable, bill_change
from accounting.reporting.costs.forecast import forecast
from tests.billing.centre import correct, ran, setrate, used
from tests.billing.issued import must
from tests.billing.support import allocate, close, fund, rate
from tests.reporting.support import cells, leader
from tests.storage.support import picture
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db
MAY_10, APRIL_1 = date(2026, 5, 10), date(2026, 4, 1)


@pytest.fixture(autouse=True)
def may_10(monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 5, 10, 20, tzinfo=UTC))


@pytest.fixture
@built_once
def spring(file):
    """At 0.10 a core-hour, geo uses 100 in March, 300 in April and so far 60 in May."""
    ada, bo = {"User": "ada", "Partition": "cpu"}, {"User": "bo", "Partition": "big"}
    jobs = [used("03-02", 100, **ada), used("04-02", 100, **ada), used("04-20", 200, **bo)]
    ran(file, *jobs, used("05-03", 60, **ada), used("04-03", 500, "secretlab", User="cy"))
    rate("0.10"), fund("geo", {"A": 100}), fund("secretlab", {"B": 100})


def compared(month, group="geo", today=MAY_10):
    """Return the API's data, having checked that each breakdown adds up to the difference of the bills."""
    data = wording.as_data(bill_change(group, period := Period.parse(f"2026-{month}"), today=today))
    before, now = (
        group_bill(group, Period.parse(f"2026-{number}"), today=today).totals.get("USD", 0)
        for number in (period.first_date.month - 1, period.first_date.month)
    )
    for by in ("source", "user", "queue", "price"):
        assert sum(Decimal(row["change"]) for row in data[f"by_{by}"]) == now - before, by
    assert Decimal(data["difference"]) == now - before
    return data


def rows(data, by):
    return {row["name"]: (row["before"], row["now"], row["change"]) for row in data[f"by_{by}"]}


def causes(data):
    sums = Counter()
    for row in data["by_price"]:
        sums[row["kind"]] += Decimal(row["change"])
    return {kind: str(amount) for kind, amount in sums.items()}


def external(code):
    fund("geo", {code: 100}, first="2026-04-01")
    CostCentre.objects.filter(code=code).update(rate_class="external")


@pytest.mark.both
def test_every_kind_of_line_is_named_and_adds_up(spring):
    Tier.objects.create(resource="core", price="0.08", above=200, within="month", first_date=date(2026, 1, 1))
    rate("0.12", "2026-04-01"), allocate(15, group="geo", unit="money", reason="Award")
    setrate("storage", 10), picture("2026-03-01", geo=1), picture("2026-04-01", geo=3)
    Fee.objects.create(group="geo", description="A node", amount=7, per="month", first_date=APRIL_1)
    Service.objects.create(group="geo", description="Advice", quantity=2, price=3, entry_date=APRIL_1)
    entry = {"group": "geo", "cost_centre": CostCentre.objects.get(code="A"), "entry_date": APRIL_1}
    ManualEntry.objects.create(amount=-1, reason="Goodwill", **entry)
    close("2026-03")
    picture("2026-03-01", geo=1.5)
    close("2026-04")
    data = compared("04")

    # March is 10 - 10 + 10. April is 300 × 0.12, less 100 × 0.04, less the 5 that the award had left.
    others = {
        "Storage": ("10.00", "30.00", "20.00"),
        "Fees": ("0.00", "7.00", "7.00"),
        "Services": ("0.00", "6.00", "6.00"),
        "Discounts of tiers": ("0.00", "-4.00", "-4.00"),
        "Credits of allocations": ("-10.00", "-5.00", "5.00"),
        "Adjustments for earlier months": ("0.00", "5.00", "5.00"),
        "Other charges and credits": ("0.00", "-1.00", "-1.00"),
    }
    ada, bo = ("10.00", "12.00", "2.00"), ("0.00", "24.00", "24.00")
    assert rows(data, "source") == {"Jobs": ("10.00", "36.00", "26.00"), **others}
    assert rows(data, "user") == {"ada": ada, "bo": bo, **others}
    assert rows(data, "queue") == {"cpu": ada, "big": bo, **others}
    # The queue that is new has no earlier price, so only ada's 100 hours count as dearer.
    assert causes(data) == {
        **{"usage": "44.00", "rate": "2.00", "tier": "-4.00", "allocation": "5.00"},
        **{"fee": "7.00", "service": "6.00", "adjustment": "5.00", "other": "-1.00"},
    }
    first, jobs, storage = data["sentences"]
    assert first == "April 2026 cost 74.00 USD, which is 64.00 USD more than March 2026."
    assert jobs.startswith("Jobs added 27.00 USD: more usage added 24.00 (core-hours on ")
    assert jobs.endswith("(Award) ran out); more discount from tiers took off 4.00.")
    assert storage == "Storage added 20.00 USD: more usage (storage on scratch, from 1 to 3 TB-months)."

    bill, shares = group_bill("geo", Period.parse("2026-04"), today=MAY_10), Counter()
    for (_, line), parts in zip(bill.lines, user_parts(bill), strict=True):
        if (line.source, line.kind) == ("compute", "usage"):
            shares.update({user: part.amount_minor for user, part in parts.items()})
    assert shares == {"ada": 1200, "bo": 2400}


def surcharged():
    external("X"), Surcharge.objects.create(rate_class="external", factor=2, first_date=date(2026, 1, 1))


def other_class():
    external("X"), rate("0.25", rate_class="external")


def surcharged_and_dearer():
    surcharged(), rate("0.11", "2026-04-01")


def per_node():
    Rate.objects.update(last_date=date(2026, 3, 31)), rate("3", "2026-04-01", resource="node")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        # In each, ada's 100 hours have another price, and bo's 200 are new at the later one.
        (surcharged, {"usage": "40.00", "surcharge": "10.00"}),
        (other_class, {"usage": "50.00", "class": "15.00"}),
        (surcharged_and_dearer, {"usage": "44.00", "rate": "1.00", "surcharge": "11.00"}),
        (lambda: rate("0.30", "2026-04-01", queue="cpu"), {"usage": "20.00", "rate": "20.00"}),
        # Each job holds a node for 10 hours.
        (per_node, {"usage": "30.00", "rate": "20.00"}),
    ],
)
def test_another_price_is_not_more_usage(spring, change, expected):
    change()
    assert causes(compared("04")) == expected


def test_one_new_rate_is_one_row_and_rounding_is_named(file):
    ran(file, *(used(f"{month}-02", 10, Partition=queue) for month in ("03", "04") for queue in "ab"))
    rate("0.0002"), rate("0.0004", "2026-04-01"), fund("geo", {"A": 100})
    # 0.004 is billed as 0.00, and 0.008 as 0.01.
    assert causes(compared("04")) == {"rounding": "0.01"}
    rate("0.5002", "2026-04-02")
    (row,) = compared("04")["by_price"]
    assert (row["before"], row["now"], row["change"], list(row["runs"])) == (
        "0.0002",
        "0.5002",
        "10.00",
        ["cluster"],
    )


def test_a_month_under_way_is_compared_with_the_same_days(spring):
    allocate(12, group="geo", unit="money", every="month")
    drafted = compared("05")
    close("2026-03"), close("2026-04")
    settled = compared("05")
    # A closed month is compared as it was billed.
    Waiver.objects.create(run=Run.objects.get(started_at__month=4, owner__user="ada"), reason="A fault")
    for data in (drafted, settled, compared("05")):
        # The first ten days of April were covered in full, and the rest of it cost 20 - 2.
        assert rows(data, "source") == {
            "Jobs": ("10.00", "6.00", "-4.00"),
            "Credits of allocations": ("-10.00", "-6.00", "4.00"),
            "The rest of April, from day 11": ("18.00", None, "-18.00"),
        }
        assert data["sentences"] == ["1–10 May 2026 cost 0.00 USD, which is the same as 1–10 April 2026."]
        assert list(rows(data, "user"))[:2] == ["ada", "Credits of allocations"]


def test_a_correction_and_a_rename_are_followed(spring):
    close("2026-03"), close("2026-04")
    Waiver.objects.create(run=Run.objects.get(owner__user="bo"), reason="A fault"), correct()
    must("renamegroup", "geo", "earth")
    data = compared("04", "earth")
    assert rows(data, "user") == {
        "bo": ("0.00", "20.00", "20.00"),
        "ada": ("10.00", "10.00", "0.00"),
        "Corrections after the closing": ("0.00", "-20.00", "-20.00"),
    }
    assert rows(compared("05", "earth"), "user")["ada"] == ("10.00", "6.00", "-4.00")


def test_what_is_unknown_is_not_zero(spring):
    Rate.objects.update(queue="cpu")
    setrate("storage", 10), picture("2026-02-01", geo=1), picture("2026-04-01", geo=2)
    data = compared("04")
    assert rows(data, "user")["bo"] == ("0.00", None, "0.00")
    assert (data["before"]["unknown"], data["now"]["unknown"]) == (
        ["some of its storage has no picture or no rate"],
        ["some of its jobs have no rate or no payer"],
    )
    assert list(causes(data)) == ["unbilled"] and "not known in full" in data["sentences"][0]
    assert rows(compared("03"), "source")["Jobs"] == (None, "10.00", "10.00")
    assert "usage" not in causes(compared("03"))

    # The last picture holds until May 5: 2 TB × 10 × 5/31 are 3.23.
    june = forecast("geo", Present(), today=date(2026, 6, 10))
    assert (str(june.so_far), str(june.last_month)) == ("unknown", "at least 9.23 USD")


def test_usage_with_no_payer_is_not_less_usage(spring):
    fund("geo", {"A": 50}, first="2026-04-01")
    close("2026-03"), close("2026-04", force=True)
    data = compared("04")
    assert causes(data) == {"usage": "20.00", "unbilled": "-15.00"} and data["now"]["unknown"]
    with pytest.raises(NotComparable, match="February 2026 has no bill"):
        compared("03")


def test_the_forecast_prices_the_rest_of_the_month(spring, file):
    def figures():
        found = forecast("geo", Present(), today=MAY_10)
        return [str(each.amount) for each in (found.so_far, found.expected, found.last_month)]

    ran(file, used("04-25", 40, Partition="cpu"))
    # The 30 days before today have 300 core-hours, so each of the 21 days to come has 10.
    assert figures() == ["6.00", "27.00", "34.00"]
    Fee.objects.create(group="geo", description="A node", amount=31, per="month", first_date=date(2026, 5, 1))
    rate("0.20", "2026-05-22")
    assert figures() == ["16.00", "68.00", "34.00"]
    # March and April take 44 of the award, and it runs out with 11 more.
    allocate(55, group="geo", unit="money")
    close("2026-03"), close("2026-04")
    assert figures() == ["10.00", "57.00", "0.00"]
    # Another group that the same cost centre funds takes 3 of its 5 first.
    ran(file, used("05-01", 30, "bio")), fund("bio", {"A": 100})
    allocate(
        5,
        "2026-05-01",
        "2026-05-02",
        cost_centre=CostCentre.objects.get(code="A"),
        unit="money",
        covers="compute, fees",
    )
    assert figures() == ["8.00", "55.00", "0.00"]
    assert compared("05")["now"]["total"] == "8.00"


def test_the_page_leads_to_the_runs_and_the_api_agrees(spring, client):
    client.force_login(leader("geo"))
    page = client.get("/admin/bill-change/?name=geo&month=2026-04")
    assert cells(page, 2) == [["bo", "0.00", "20.00", "+20.00"], ["ada", "10.00", "10.00", "0.00"]]
    assert "April 2026 cost 30.00 USD, which is 20.00 USD more than March 2026." in page.text
    for table in (1, 2, 3):
        links = cells(page, table, "address")[0][-3:-1]
        listed = [client.get(link).context["cl"].result_list for link in links]
        assert [[run.owner.user for run in runs] for runs in listed] == [[], ["bo"]]
    assert client.get("/api/v1/bill-change/?group=geo&month=2026-04").json() == compared("04")
    assert client.get("/api/v1/bill-change/?group=geo").json()["before"]["to"] == "2026-04-10"

    for query, on_page, in_api in (
        ("secretlab", 404, 404),
        ("", 404, 400),
        ("geo&month=2026", 400, 400),
        ("geo&month=2026-06", 200, 400),
        ("geo&month=1900-01", 200, 200),
    ):
        assert client.get(f"/admin/bill-change/?name={query}").status_code == on_page
        assert client.get(f"/api/v1/bill-change/?group={query}").status_code == in_api
