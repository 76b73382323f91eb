"""How usage draws on allocations, and the credits that follow."""

from datetime import date

import pytest

from accounting.billing.allocations.balances import balances
from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import traced_runs
from accounting.models import CostCentre, Policy, Run, Statement, StatementLine, Waiver
from tests.billing.support import allocate, billed, close, fund, job, rate, weigh
from tests.imports.support import load, sacct, usage
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db


@pytest.fixture
@built_once
def jobs(file):
    """geo uses 100 core-hours on each of March 2, 3 and 4 and on April 2; bio 50 on March 3."""
    rows = [
        job(n, f"2026-{day}T00:00", 10, 10) for n, day in enumerate(["03-02", "03-03", "03-04", "04-02"], 1)
    ]
    load(file(sacct(*rows, job(9, "2026-03-03T00:00", 10, 5, Account="bio", Partition="gpu"))))


def figures(on="2026-12-31", **options):
    found = balances(on=date.fromisoformat(on), **options)
    return [(each.cost_centre or each.pot.group, each.used, each.left, each.lapsed) for each in found]


def test_units_need_no_rate_and_no_funding(jobs):
    allocate(1000, group="geo", last="2026-06-30")
    assert figures("2026-03-03") == [("geo", 200, 800, 0)]
    assert figures("2026-06-30") == [("geo", 400, 600, 0)]
    assert figures("2026-07-01") == figures(groups=["geo"]) == [("geo", 400, 0, 600)]


def test_a_free_tier_renews_for_every_group_and_carries_nothing_over(jobs):
    allocate(150, every_group=True, every="month", first="2026-03-01")
    assert figures("2026-04-15") == [
        ("bio", 50, 0, 100),
        ("bio", 0, 150, 0),
        ("geo", 150, 0, 0),
        ("geo", 100, 50, 0),
    ]


@pytest.mark.both
def test_units_are_credited_at_their_rate_and_at_that_of_what_they_weigh(jobs):
    rate(2, resource="unit"), rate(1), fund("geo", {"a": 60, "b": 40}), fund("bio", {"a": 100})
    allocate(150, group="geo", reason="Award")
    proof = close("2026-03", force=True).proof
    assert billed("code", "kind") == {
        ("a", "usage"): "690.00",
        ("b", "usage"): "360.00",
        ("a", "credit"): "-270.00",
        ("b", "credit"): "-180.00",
    }
    assert (proof["charged_minor"], proof["credited_minor"]) == (105000, 45000)
    (balance,) = Statement.objects.get(code="b").balances
    assert (balance["opening"], balance["used"], balance["closing"]) == ("150", "150", "0")
    credit = StatementLine.objects.get(kind="credit", statement__code="a", resource="unit")
    assert [(run.job_id, run.amount) for run in traced_runs(credit)] == [("1", -120), ("2", -60)]
    assert (credit.quantity, credit.price, disagreements()) == (-90, 2, [])


def test_a_cost_centres_money_covers_the_same_share_of_its_last_day(jobs):
    rate(1), fund("geo", {"a": 50, "b": 50}), fund("bio", {"a": 100})
    allocate(20, group="geo", unit="money")
    allocate(70, cost_centre=CostCentre.objects.get(code="a"), unit="money")
    close("2026-03")
    # March 2 leaves a 40 of geo's. Of March 3, 30 are covered: 30% of its 50 for each group.
    lines = billed("code", "group", "kind")
    assert (lines["a", "geo", "credit"], lines["a", "bio", "credit"]) == ("-65.00", "-15.00")
    assert billed("code") == {"a": "120.00", "b": "140.00"}
    assert figures() == [("geo", 20, 0, 0), ("a", 70, 0, 0)]


@pytest.mark.both
def test_a_late_job_takes_from_a_later_closed_month(jobs, file):
    rate(1, resource="unit"), fund("geo", {"a": 100}), fund("bio", {"a": 100})
    allocate(380, group="geo")
    close("2026-03"), close("2026-04")
    load(file(sacct(job(5, "2026-03-10T00:00", 10, 5))))
    close("2026-05")
    assert billed("usage_month", month="2026-05") == {date(2026, 4, 1): "50.00"}
    assert (billed("group")["geo"], disagreements()) == ("70.00", [])


def test_policy_and_waivers_lower_the_draw(jobs):
    allocate(1000, group="geo")
    Policy.objects.create(outcome="completed", share=50, first_date=date(2026, 4, 1))
    Waiver.objects.create(run=Run.objects.get(job_id="1"))
    assert figures() == [("geo", 250, 750, 0)]


def test_pricing_follows_weights_that_the_sums_have_yet_to_follow(jobs):
    allocate(1000, group="geo")
    weigh(core=2, first="2026-03-04")
    assert figures() == [("geo", 600, 400, 0)]
    assert disagreements() == []
    rate(1, resource="unit"), fund("bio", {"a": 100}), fund("geo", {"a": 100})
    close("2026-03")
    assert (billed("kind"), disagreements()) == ({"usage": "450.00", "credit": "-400.00"}, [])
    assert usage("group") == {"geo": 400 * 3600, "bio": 50 * 3600}
