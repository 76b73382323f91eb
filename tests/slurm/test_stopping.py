"""The rule of when a group is stopped. geo and bio have each used 10 core-hours in queue batch."""

from datetime import date

import pytest
from django.contrib.auth.models import User
from django.core import mail
from django.test import RequestFactory

from accounting.admin.rules.limits import of_group
from accounting.billing.changes.applying import apply, saving
from accounting.models import BilledGroup, Budget, CostCentre, Funding, Issuer, LimitedGroup, SlurmGate
from accounting.slurm.notices import stops
from tests.billing.issued import must, run
from tests.billing.support import allocate, fund, job, rate, weigh
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db
EMPTY = "no allocation that covers them has anything left"
LIMITED = "a budget that is marked as a limit is used up"
EVERYWHERE = f"jobs on orion: {EMPTY}"


@pytest.fixture(autouse=True)
def groups(file):
    both = (job(n, "2026-03-02T00:00", 10, Account=name) for n, name in enumerate(("geo", "bio"), 1))
    load(file(sacct(*(each | {"Partition": "batch"} for each in both))), "--cluster=orion")
    LimitedGroup.objects.create(group="geo")


def told(group="geo", day=date(2026, 3, 20)):
    return stops([group], today=day).get(group, [])


def stopped(*arguments, **options):
    """Where and why, without the balance."""
    return " / ".join(text.split(" stopped for ")[1].split(". ")[0] for text in told(*arguments, **options))


def limit(amount, **fields):
    days = {"first_date": date(2026, 1, 1), "last_date": date(2099, 12, 31)}
    return Budget(limit=amount, **{"is_limit": True} | days | fields)


def test_each_pool_stops_only_what_it_covers():
    assert (told(), told("bio")) == (
        [f"Group geo is stopped for {EVERYWHERE}. It has no allocation that is running."],
        [],
    )
    allocate(10, group="geo", queue="batch"), allocate(2500, group="geo", queue="gpu", last="2026-03-31")
    assert told() == [
        f"Group geo is stopped for jobs in any queue but gpu on orion: {EMPTY}. "
        "Balance: 0 of 10 units left for queue batch, 2,500 of 2,500 units left for queue gpu."
    ]
    assert stopped(day=date(2026, 4, 1)) == EVERYWHERE
    allocate(5, every_group=True, matching="g*", qos="low", every="month", first="2026-04-01")
    assert stopped(day=date(2026, 4, 1)) == f"jobs with any QOS but low on orion: {EMPTY}"


def test_a_pool_for_each_queue_is_no_stop_until_another_queue_is_used(file):
    allocate(99, group="geo", queue="batch")
    assert told() == []
    load(file(sacct(job(3, "2026-03-02T00:00", 1, Account="bio", Partition="new"))), "--cluster=orion")
    assert stopped() == f"jobs in any queue but batch on orion: {EMPTY}"


def test_money_counts_if_it_is_the_groups_or_a_payers_and_covers_compute():
    rate(2), fund("geo", {"A": 50, "B": 50}), fund("bio", {"C": 100})
    a, b, c = CostCentre.objects.order_by("code")
    allocate(99, cost_centre=c, unit="money"), allocate(99, cost_centre=a, unit="money", covers="storage")
    assert stopped() == EVERYWHERE
    allocate(10, cost_centre=b, unit="money", prepaid=True)
    assert told()[0].endswith("Balance: a payer's prepayment is used up.")
    allocate("0.01", cost_centre=b, unit="money", prepaid=True)
    assert stopped() == ""
    Funding.objects.create(group="geo", project="p7", cost_centre=a, first_date=date(2026, 1, 1))
    assert [text.split(" on ")[0] for text in told()] == ["Group geo (project p7) is stopped for jobs"]
    allocate(5000, group="geo", unit="money")
    assert stopped() == ""


@pytest.mark.parametrize("unit, spent", [("money", 30), ("core_hours", 10), ("su", 10)])
def test_a_limit_stops_even_a_group_that_is_billed_afterwards(unit, spent):
    rate(3), rate(0, queue="scavenge"), fund("geo", {"A": 100}), BilledGroup.objects.create(group="geo")
    limit(spent + 1, group="geo", unit=unit).save(), limit(1, group="geo", is_limit=False).save()
    limit(1, group="geo", last_date=date(2026, 3, 19)).save()
    assert stopped() == ""
    limit(spent, cost_centre=CostCentre.objects.get(), unit=unit).save()
    assert stopped() == f"jobs on orion, except free ones: {LIMITED}"


def test_what_is_free_follows_from_the_rules():
    def where():
        return stopped().removesuffix(f" on orion: {EMPTY}")

    allocate(99, group="geo", queue="gpu"), weigh(qos="overrun", factor=0)
    assert where() == "jobs in any queue but gpu with any QOS but overrun"
    # Where nothing has a price, a general price of 0 leaves units to be what is spent.
    rate(0), rate(0, queue="scavenge"), rate(1, queue="batch", rate_class="external")
    assert where() == "jobs in any queue but gpu and scavenge with any QOS but overrun"
    rate(1, queue="priority")
    assert where() == "jobs in queue priority"
    fund("geo", {"A": 99, "B": 1}), CostCentre.objects.filter(code="B").update(rate_class="external")
    assert where() == "jobs in queue batch or priority"


def test_a_price_that_rises_in_a_tier_is_not_free_but_a_factor_of_0_is():
    rate(0, resource="unit"), rate(1, resource="unit", queue="priority"), weigh(qos="overrun", factor=0)
    tier = ("--resource=unit", "--price=2", "--above=500", "--within=year", "--from=2026-01-01")
    must("setrate", *tier, "--force"), allocate(1, group="geo", queue="gpu")
    assert stopped() == f"jobs in any queue but gpu with any QOS but overrun on orion: {EMPTY}"


def test_unpriced_is_not_free_and_neither_is_a_gpu_of_unknown_type():
    rate(0, queue="batch"), rate(1, queue="priority")
    rate(0, resource="gpu", queue="batch"), rate(5, resource="gpu", gpu_type="a100")
    allocate(99, group="geo", queue="priority", unit="money"), fund("geo", {"A": 100})
    assert stopped() == (
        "jobs in any queue but batch and priority, "
        f"jobs in any queue but priority that have untyped or a100 GPUs on orion: {EMPTY}"
    )


def test_setting_it_up_wrongly_is_not_silent():
    def warnings(row):
        return " ".join(apply(saving(row)).warnings)

    assert "This limit stops no job of bio until" in warnings(limit(1, group="bio", unit="su"))
    assert warnings(limit(99, group="geo")) == warnings(limit(1, group="bio", is_limit=False)) == ""
    said = run("slurmlimits", "--billed-afterwards=bio", "--opt-out=goe")[2]
    assert all(each in said for each in ("bio is not opted in", "nobody to bill", "goe is not among"))
    allocate(99, group="geo", queue="gpu")
    said = run("slurmlimits", "--all-groups", "--opt-out=geo")[2]
    assert "Stopped on orion at once: 2 of 2 groups, 1 with nothing left anywhere: bio, geo." in said
    assert "Slurm is not told" in said and "time is checked" in run("slurmlimits", "--check-time")[2]
    assert "geo is still opted in" in said and SlurmGate.history.count() == 2
    assert "at once" not in run("slurmlimits", "--all-groups")[2]
    must("slurmlimits", "--no-all-groups")
    assert told() == told("bio") == []


def test_mails_say_whether_a_budget_stops_jobs():
    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    for is_limit in (True, False):
        limit(1, group="geo", unit="su", is_limit=is_limit, email="a@example.org", thresholds="100").save()
    must("checkbudgets")
    assert [("only free jobs" in e.body, "stops no job" in e.body) for e in mail.outbox] == [
        (True, False),
        (False, True),
    ]


def test_a_groups_page_tells_only_those_who_may_see_the_group():
    request = RequestFactory().get("/")
    for is_superuser, expected in ((True, 1), (False, 0)):
        request.user = User.objects.create_user(f"user{expected}", is_superuser=is_superuser)
        assert len(of_group(request, "geo")["stops"]) == expected
