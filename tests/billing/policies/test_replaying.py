"""Past months under a draft list, and draft rates where there are tiers and surcharges."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from accounting.models import CostCentre
from accounting.usage.sums import formulas
from tests.billing.issued import must, run
from tests.billing.policies.support import applied, entry, state
from tests.billing.support import allocate, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db

NEXT = "2027-07-01"


@pytest.fixture(autouse=True)
@built_once
def two_months(file):
    """geo has 100 core-hours in January and 100 in February; bio, which is external, 10 in February."""
    jobs = [job(1, "2026-01-02T00:00", 10, 10), job(2, "2026-02-02T00:00", 10, 10)]
    load(file(sacct(*jobs, job(3, "2026-02-20T00:00", 10, Account="bio", Partition="long"))))
    rate(1), fund("geo", {"a": 100}), fund("bio", {"b": 100})
    CostCentre.objects.filter(code="b").update(rate_class="external")


def what_if(*options, period="2026"):
    return json.loads(must("whatif", "--period", period, "--format=json", *options))


def drafts(answer):
    return {row["group"]: row["draft"] for row in answer["rows"]}


def tier(first="2026-01-01", **keys):
    return entry("tiers", first, **{"price": 0.5, "above": 150, "within": '"year"'} | keys)


@pytest.mark.full
def test_next_years_list_is_replayed_with_its_formulas_tiers_and_allowances(file, admin_client):
    text = (
        entry("rates", price=1, to="2027-06-30")
        + entry("rates", NEXT, resource='"unit"', price=1)
        + entry("weights", NEXT, core=2)
        + tier(NEXT, resource='"unit"')
        + entry("surcharges", NEXT, class_='"external"', factor=1.5)
        + entry("allocations", NEXT, amount=5, unit='"money"', every='"month"')
    )
    path, before = file(text, "next.toml"), state()

    answer = what_if("--policy", path)

    # geo: 150 units at 1 and 250 at 0.5, less twice 5. bio: 20 units at 1.5, less 5.
    assert [(row["group"], row["current"], row["draft"]) for row in answer["rows"]] == [
        ("bio", "10.00", "25.00"),
        ("geo", "200.00", "265.00"),
    ]
    assert any("rules from 2027-07-01, after these days" in note for note in answer["notes"])
    # January's 200 units count towards February's tier.
    assert drafts(what_if("--policy", path, period="2026-02"))["geo"] == "95.00"
    assert applied(text, dry_run=True).as_data()["bills"]["totals"]["draft"] == "120.00"

    def sent(**more):
        return {"file": SimpleUploadedFile("next.toml", text.encode()), "period": "2026", **more}

    page = "/admin/accounting/rate/what-if/"
    assert admin_client.post("/api/v1/what-if/", sent()).json()["rows"] == answer["rows"]
    assert "290.00" in admin_client.post(page, sent()).context["table"]["totals"]
    assert admin_client.post(page, sent(csv="")).text == must(
        "whatif", "--period=2026", "--policy", path, "--format=csv"
    )
    assert admin_client.post(page, sent(period="2126")).status_code == 400
    assert state() == before and not formulas.applied_weights()


def test_one_years_allowance_and_a_passing_price_are_taken_as_on_the_latest_day(file):
    rate("0.5", "2026-02-01", last_date="2026-02-28")
    text = entry("rates", NEXT, queue='"long"', price=3) + entry(
        "allocations", NEXT, to="2028-06-30", amount=4
    )

    assert drafts(what_if("--policy", file(text))) == {"geo": "196.00", "bio": "18.00"}


def test_a_draft_within_the_period_holds_from_its_day_and_no_difference_is_explained(file):
    later = what_if("--policy", file(entry("rates", "2026-02-01", price=2)))
    hidden = what_if("--policy", path := file(entry("rates", "2025-01-01", price=2)))

    assert drafts(later) == {"geo": "300.00", "bio": "20.00"} and "only from 2026-02-01" in str(
        later["notes"]
    )
    assert "Nobody's cost differs" in hidden["notes"][0]
    assert drafts(what_if("--policy", path, "--prune")) == {"geo": "400.00", "bio": "20.00"}
    assert "does not go with --policy" in run("whatif", "--period=2026", "--policy", path, "--rate=core=1")[2]
    assert "price: This key is missing" in run("whatif", "--period=2026", "--policy", file(entry("rates")))[2]


def test_a_draft_rate_keeps_its_tiers_its_surcharge_and_what_earlier_months_counted():
    ended = entry("rates", "2025-01-01", price=1) + tier("2025-01-01", above=10, price=0.2)
    applied(ended + tier(above_unit='"money"') + entry("surcharges", class_='"external"', factor=2))

    same, dearer = (what_if("--rate", f"core={price}", period="2026-02") for price in (1, 1.25))

    assert drafts(same) == {"geo": "75.00", "bio": "20.00"} and same["totals"]["draft_less_current"] == "0.00"
    # January came to 125, so February has 20 hours at 1.25 and 80 at 0.5.
    assert drafts(dearer) == {"geo": "65.00", "bio": "25.00"}
    assert "leaves the tiers" in str(what_if("--rate", "core=1,queue=long")["notes"])


def test_a_draft_rate_finds_an_award_as_earlier_months_have_left_it():
    allocate(130, group="geo", unit="money")

    assert drafts(what_if("--rate", "core=2", period="2026-02"))["geo"] == "170.00"


@pytest.mark.parametrize(
    ("unit", "amount", "prices"),
    [
        # 150 × 2 + 50 × 1 for geo, and 10 × 2 × 2 for bio.
        ("quantity", "390.00", ["2", "1"]),
        # 75 hours at 2 reach the tier, and 125 are at 1.
        ("money", "315.00", ["2", "1"]),
    ],
)
def test_recovering_scales_the_tiers_and_reaches_its_goal(unit, amount, prices):
    applied(tier(above_unit=f'"{unit}"') + entry("surcharges", class_='"external"', factor=2))

    answer = what_if("--recover", amount)

    assert answer["total"] == amount
    assert [float(each["price"]) for each in answer["rates"]] == pytest.approx(list(map(float, prices)), 1e-3)
    assert answer["rates"][1]["above"].startswith("150 ")


def test_recovering_under_a_cap_is_exact_or_refused():
    applied(tier(price=0, above=5, above_unit='"money"'))

    assert what_if("--recover", 7)["total"] == "7.00"
    assert "the nearest is 10.00" in run("whatif", "--period=2026", "--recover=50")[2]
