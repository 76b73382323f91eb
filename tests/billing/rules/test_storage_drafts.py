"""What-if with storage and fees. The amounts are worked out by hand."""

import json
from datetime import date
from decimal import Decimal

import pytest

from accounting.billing.planning import whatif
from accounting.common.periods import Period
from tests.billing.issued import must, run
from tests.billing.rules.test_storage_rules import JAN, RATE, warned
from tests.billing.support import fund, job, rate
from tests.imports.support import load, sacct
from tests.storage.support import picture

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def january(file):
    """`geo` has 10.00 of compute and 4 TB above the free one, `bio` has 1, and A has a fee of 31.00."""
    load(file(sacct(job(1, "2026-01-02T00:00", 10))))
    rate(1), fund("geo", {"A": 100}), fund("bio", {"B": 100}), picture("2026-01-01", geo=5, bio=2)
    warned(f"{RATE} 8 --free 1TB {JAN}")
    warned(f"setfee --cost-centre A --description Support --amount 31 --per month {JAN}")


def answer(*options):
    return json.loads(must("whatif", "--period=2026-01", "--format=json", *options))


def test_a_draft_of_storage_gives_the_same_in_the_command_the_api_and_the_page(admin_client):
    found = answer("--rate=storage=120,per=tb-year,free=3")
    assert {row["group"]: (row["current"], row["draft"]) for row in found["rows"]} == {
        "(no group)": ("31.00", "31.00"),
        "bio": ("8.00", "0.00"),
        "geo": ("42.00", "30.00"),
    }
    query = {"period": "2026-01", "rate": "storage=10,free=3TB"}
    assert admin_client.get("/api/v1/what-if/", query).json() == found
    typed = {"price": "10", "per": "tb-month", "basis": "use", "free": "3 TB"}
    query = {"period": "2026-01", **{f"storage-{name}": value for name, value in typed.items()}}
    assert "-20.00" in admin_client.get("/admin/accounting/rate/what-if/", query).context["table"]["totals"]
    assert "1 TB that were free would be billed" in str(answer("--rate=storage=10")["notes"])
    assert "'queue' is not NAME=VALUE" in run("whatif", "--period=2026-01", "--rate=storage=1,queue=a")[2]


def test_recovering_scales_and_grows_storage_and_leaves_fees():
    """Twice the usage is 20 core-hours and 9 + 3 TB, or 116.00 at today's rates."""
    found = answer("--recover=263", "--growth=100")
    assert [(each["resource"], each["price"]) for each in found["rates"]] == [
        ("core", "2"),
        ("storage", "16"),
    ]
    revenue = {each["resource"]: each["revenue"] for each in found["by_resource"]}
    assert revenue == {"core": "40.00", "fee": "31.00", "storage": "192.00"}
    assert answer("--recover=101", "--rate=core=1")["rates"][0]["price"] == "3"
    assert "Fees, services and" in run("whatif", "--period=2026-01", "--recover=30")[2]


def test_days_to_come_are_left_out():
    totals = whatif.compare(period=Period.parse("2026-01"), drafts=[], today=date(2026, 1, 10)).totals
    # Ten of 31 days: 10.32 and 2.58 of storage, and 10.00 of the fee.
    assert totals["current"] == Decimal("32.90")
