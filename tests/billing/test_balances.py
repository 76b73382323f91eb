"""What balances say of usage beyond an allocation, of ended ones, and of the day that one runs out."""

import csv
import io
import json
from datetime import UTC, date, datetime, timedelta

import pytest
from django.contrib.auth.models import User
from django.core import mail

from accounting.billing.allocations.balances import balances
from accounting.billing.charges.compute import Compute
from accounting.common import charts
from accounting.models import CostCentre, Issuer, Run, Waiver
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import allocate, billed, close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db


def daily(first, days, number=1, **more):
    """10 core-hours on each day."""
    starts = (date.fromisoformat(first) + timedelta(n) for n in range(days))
    return [job(number + n, f"{day}T08:00", 10, User="ada", **more) for n, day in enumerate(starts)]


@pytest.fixture
@built_once
def steady(file):
    """geo uses 10 units a day from March 1 to April 10, and so does bio, in the QOS low."""
    load(file(sacct(*daily("2026-03-01", 41), *daily("2026-03-01", 41, 100, Account="bio", QOS="low"))))
    Cluster.objects.update(logins_sign_in=True)
    Issuer.objects.create(name="Example Computing", email="hpc@example.org")


@pytest.fixture(autouse=True)
def april_10(monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 4, 10, 21, tzinfo=UTC))


def column(name, *options, on="2026-04-10"):
    """Return a column of the command's JSON, which must be the same for each group by itself."""
    rows = json.loads(must("balance", "--on", on, "--format", "json", *options))["rows"]
    for group in {row["group"] for row in rows} - {None}:
        own = json.loads(must("balance", "--on", on, "--format", "json", "--group", group))["rows"]
        assert own == [row for row in rows if row["group"] == group]
    return [row[name] for row in rows]


def centre(code):
    return {"cost_centre": CostCentre.objects.get(code=code), "unit": "money"}


def test_60_of_50_is_10_beyond_everywhere(steady, admin_client, client):
    award = allocate(50, group="geo", first="2026-04-05", reason="Pilot <b>", email="pi@example.org")
    assert must("balance").splitlines()[-1].split() == (
        ["geo", "Pilot", "<b>", "units", "2026-04-05", "–", "50.00", "50.00", "10.00", "0.00", "0.00", "–"]
    )
    assert must("balance", "--format", "csv").splitlines() == [
        "group,cost_centre,unit,from,to,cluster,queue,allocated,used,left,lapsed,runs_out_date,allocation,"
        "reason,qos,prepaid,beyond,paid_back,is_complete",
        f"geo,,su,2026-04-05,,,,50,50,0,0,,{award.pk},Pilot <b>,,False,10,0,True",
    ]
    (row,) = admin_client.get("/api/v1/balances/").json()["rows"]
    assert (row["beyond"], row["reason"], row["prepaid"], row["qos"]) == ("10", "Pilot <b>", False, None)
    for path in (
        "group/?name=geo&tab=allocations",
        "accounting/allocation/balances/",
        f"accounting/allocation/{award.pk}/change/",
    ):
        page = admin_client.get(f"/admin/{path}").text
        assert 'is-beyond">10.00<' in page and ">Pilot &lt;b&gt;</a>" in page
    client.force_login(User.objects.create_user("ada", is_staff=True))
    assert "10.00 units were used beyond it" in client.get("/admin/", follow=True).text
    must("checkbudgets")
    assert "Pilot <b>, the allocation of group geo" in mail.outbox[-1].body
    assert "Beyond:    10.00 units" in mail.outbox[-1].body


def test_each_unit_is_beyond_once_and_only_in_an_allocations_days_and_scope(steady):
    # The first covers March 1 to 5, and the second 11 to 13. The third is for another QOS.
    allocate(50, group="geo", first="2026-03-01", last="2026-03-15")
    allocate(30, group="geo", first="2026-03-11", last="2026-03-20")
    allocate(5, group="geo", first="2026-03-12", qos="low")
    assert column("beyond") == ["50", "70", "0"]
    allocate(1000, group="geo", first="2026-03-09", last="2026-03-31")
    assert column("beyond") == ["30", "0", "0", "0"]


def test_what_money_covers_is_not_beyond_in_units(steady):
    rate(2), fund("geo", {"a": 50, "b": 50}), fund("bio", {"a": 100})
    allocate(100, group="geo", first="2026-03-01")
    # bio takes 200 by March 10. The other 150 last 5 days, in which they pay for half of geo's 50 units.
    allocate(350, first="2026-03-01", prepaid=True, **centre("a"))
    assert column("beyond", on="2026-03-20") == ["75", "150.00"]
    # This pays for March 11 and 12, which leaves the prepayment 110 for 3⅔ days of 30. It is geo's last.
    allocate(40, group="geo", first="2026-03-02", unit="money")
    assert column("beyond", on="2026-03-20") == ["0", "123.33", "130.00"]


def test_settled_months_keep_what_was_beyond(steady, monkeypatch):
    rate(1), fund("geo", {"a": 100}), fund("bio", {"a": 100})
    allocate(300, group="geo", first="2026-03-01", last="2026-03-31")
    close("2026-03")
    priced, charges = [], Compute.charges
    monkeypatch.setattr(
        Compute, "charges", lambda s, days, **kw: priced.append(days) or charges(s, days, **kw)
    )
    assert [each.beyond for each in balances(on=date(2026, 6, 1))] == [10]
    assert min(days.first_date for days in priced) > date(2026, 3, 31)


def test_lapsed_months_are_folded_for_people_only(steady, admin_client):
    allocate(500, group="geo", every="month", first="2026-02-01", reason="Tier")
    allocate(5, group="geo", first="2026-03-01", last="2026-03-31", reason="Pilot")
    text = must("balance")
    assert (text.count("Tier"), text.count("Pilot")) == (1, 1) and "renew: 2. --all" in text
    assert must("balance", "--all").count("Tier") == must("balance", "--format", "csv").count("Tier") == 3
    for path in ("/admin/group/?name=geo&", "/admin/accounting/allocation/balances/?"):
        assert [admin_client.get(path + more).text.count(">Tier<") for more in ("", "all=1")] == [1, 3]
    rows = csv.DictReader(io.StringIO(admin_client.get(f"{path}format=csv").content.decode("utf-8-sig")))
    assert [row["from"] for row in rows if row["reason"] == "Tier"] == ["2026-03-01", "2026-04-01"]


@pytest.mark.both
def test_an_ended_prepayment_follows_its_statements(steady):
    rate(1), fund("geo", {"a": 100}), fund("bio", {"b": 100})
    allocate(500, first="2026-03-01", last="2026-03-31", prepaid=True, **centre("a"))
    close("2026-03")
    Waiver.objects.create(run=Run.objects.get(job_id="1"))
    assert (column("used"), column("lapsed")) == (["310.00"], ["190.00"])
    close("2026-04")
    assert billed("kind")["lapse"] == "190.00"
    assert [column(name) for name in ("used", "lapsed", "paid_back")] == [["300.00"], ["190.00"], ["10.00"]]


def test_a_group_within_its_tier_keeps_its_award(steady):
    allocate(320, every_group=True, every="month", first="2026-03-01")
    allocate(100, group="geo", first="2026-03-01")
    assert set(column("runs_out_date")) == {None}


def test_one_day_is_given_everywhere_and_it_comes_true(steady, file, admin_client, client, monkeypatch):
    # The tier lasts 20 days a month, so the award pays 110 in March and 100 in April. Its last 25 last
    # from May 21 to 23, or from May 25 to 27 once the boost has paid for four days.
    allocate(200, group="geo", every="month", first="2026-03-01")
    award = allocate(235, group="geo", first="2026-03-01", thresholds="10", email="pi@example.org")
    assert column("runs_out_date") == [None, "2026-05-23", "2026-04-20"]
    allocate(40, group="geo", first="2026-05-15", last="2026-06-30")

    client.force_login(User.objects.create_user("ada", is_staff=True))
    staff = (
        "group/?name=geo&tab=allocations",
        "accounting/allocation/balances/",
        f"accounting/allocation/{award.pk}/change/",
    )
    for path in staff:
        assert 'is-runs_out_date">2026-05-27<' in admin_client.get(f"/admin/{path}").text
    assert "runs out on 2026-05-27" in client.get("/admin/", follow=True).text
    assert "2026-05-27" in client.get("/api/v1/me/").text
    run("checkbudgets")
    assert "runs out on 2026-05-27" in mail.outbox[0].body
    drawn = []
    monkeypatch.setattr(charts, "finished", lambda title, chart, **look: drawn.append(chart))
    admin_client.get(f"/admin/{staff[-1]}")
    past, ahead = (dict(zip(drawn[0].config.x_labels, each, strict=False)) for each, _ in drawn[0].raw_series)
    assert [past["2026-03-25"], *(ahead[f"2026-{day}"] for day in ("04-20", "05-24", "05-27"))] == [
        185,
        125,
        25,
        0,
    ]

    load(file(sacct(*daily("2026-04-11", 50, 200))))
    assert [column("left", on=day)[1] for day in ("2026-05-26", "2026-05-27")] == ["5", "0"]


def test_a_prepayment_runs_out_after_its_groups_allocations(steady):
    rate(1), fund("geo", {"a": 100}), fund("bio", {"a": 100})
    allocate(510, group="geo", first="2026-03-01")
    # bio has taken 410. It takes 100 more while geo's award lasts, and then both take 20 a day.
    allocate(610, first="2026-03-01", prepaid=True, **centre("a"))
    assert column("runs_out_date") == ["2026-04-20", "2026-04-25"]
    CostCentre.objects.update(last_date=date(2026, 4, 24))
    assert column("runs_out_date") == ["2026-04-20", None]


def test_the_pace_is_that_of_an_allocations_own_scope_and_days(steady, file):
    load(file(sacct(job(300, "2026-04-09T08:00", 10, 4, Account="new"))))
    allocate(100, group="new", first="2026-04-09")
    allocate(440, group="geo", first="2026-03-01", qos="low")
    allocate(440, group="bio", first="2026-03-01", qos="low")
    assert column("runs_out_date") == ["2026-04-13", None, "2026-04-13"]
    assert column("qos") == ["low", "low", None]


def test_free_usage_draws_no_units(steady):
    rate(1), rate(0, qos="low")
    allocate(10, every_group=True, first="2026-03-01")
    assert column("beyond") == ["0", "400"]
