"""A quote is the price of the same run once it is loaded, and never a guess in silence."""

import json
import random
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.contrib.auth.models import Group

from accounting.billing import money
from accounting.billing.quoting import QuoteForm, quote
from accounting.models import CostCentre, GroupAlias, GroupLeader, Run, Surcharge, Tier
from accounting.reporting import run_charges
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import fund, job, rate, weigh
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db
JANUARY = date(2026, 1, 1)


def quoted(options=""):
    return json.loads(must("quote", "--cores=2", "--hours=10", "--on=2026-03-02", "--json", *options.split()))


def refusal(options):
    status, out, err = run("quote", "--cores=2", "--hours=10", *options.split())
    assert (status, out) == (1, "")
    return err


def outsider(code="x"):
    CostCentre.objects.create(code=code, rate_class="external")


def test_memory_in_slices_on_a_site_with_no_jobs():
    must("setweights", "--core=1", "--memory=0.5", "--memory-step=2GB", "--combine=max", "--from=2026-01-01")
    found = quoted("--hours=24 --memory=5G")
    assert (found["units"], found["cost"], found["unpriced"]) == ("72", None, ["no rate applies to it"])
    rate("0.004", resource="unit")
    found = quoted("--hours=24 --memory=5GB")
    assert (found["units"], found["cost"], found["notes"]) == ("72", "0.29", [])
    assert "least" in quoted()["notes"][0]


def random_rules(chance):
    def some(*values):
        return chance.choice(values)

    for first in ("2026-01-01", "2026-03-30"):
        for place in ({}, {"queue": "fat"}, {"min_cores": 64}, {"queue": "fat", "min_nodes": 2}):
            weigh(
                first,
                **place,
                core=Decimal(some("1", "0.8")),
                memory=Decimal(some("0.102", "0.5")),
                memory_step=some("", "2 GiB", "3000 MiB"),
                gpu=some(3, 0),
                gpu_types=some({}, {"a100": "8"}),
                node=some(None, 16),
                combine=some("sum", "max", "max_tres", "max_tres_gres"),
                minimum_seconds=some(0, 7200),
                factor=Decimal(some("1", "0.5")),
            )
    weigh(qos="low", factor=Decimal("0.25"))
    for resource in some(["unit"], ["core", "gpu", "memory"], ["core", "gpu", "node"]):
        for first in ("2026-01-01", "2026-03-29", "2026-04-01"):
            rate(f"0.0{chance.randrange(100, 999)}", first, resource=resource)
        rate("0.007", resource=resource, queue="fat"), rate("0.9", resource=resource, rate_class="partner")
    rate("1.5", resource="gpu", gpu_type="t4", qos="normal", rate_class="")
    outsider(), CostCentre.objects.create(code="p", rate_class="partner")
    Surcharge.objects.create(rate_class="external", factor=Decimal("1.5"), first_date=date(2026, 3, 28))
    fund("geo", {"a": 50, "x": 30, "p": 20}), fund("geo", {"x": 100}, "2026-03-31"), fund("bio", {"x": 60})


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.full) for n in (2, 5))])
def test_a_quote_equals_the_price_of_the_loaded_run(seed, file, settings):
    settings.TIME_ZONE = "Europe/Berlin"
    chance, planned, rows = random.Random(seed), [], []
    random_rules(chance)
    for number in range(1, 16):
        gpus = chance.choice([{}, {}, {"a100": 2}, {"t4": 1}, {"a100": 1, "t4": 3}])
        given = {
            "cores": chance.choice([4, 63, 64, 256]),
            "nodes": chance.choice([1, 2, 4]),
            "memory": chance.choice(["5G", "700M", "1T"]),
            "hours": chance.choice([0.25, 24, 30.5, 130]),
            "queue": chance.choice(["batch", "fat"]),
            "qos": chance.choice(["low", "normal"]),
            "group": chance.choice(["geo", "bio", "unfunded"]),
            # The clocks change on the 29th.
            "on": f"2026-03-{chance.randrange(26, 32)}",
        }
        planned.append(given | {"gpus": ",".join(f"{name}={count}" for name, count in gpus.items())})
        start = int(datetime.fromisoformat(given["on"]).replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp())
        seconds = int(given["hours"] * 3600)
        held = "cpu={cores},mem={memory},node={nodes}".format(**given)
        held += f",gres/gpu={sum(gpus.values())}" * bool(gpus)
        held += "".join(f",gres/gpu:{name}={count}" for name, count in gpus.items())
        names = {"JobID": number, "Account": given["group"], "Partition": given["queue"], "QOS": given["qos"]}
        times = {"Submit": start, "Start": start, "End": start + seconds, "ElapsedRaw": seconds}
        rows.append(names | times | {"NCPUS": given["cores"], "AllocTRES": held})
    load(file(sacct(*rows, without=["Elapsed"])))
    for given, loaded in zip(planned, Run.objects.order_by("job_number"), strict=True):
        found, months = quote(QuoteForm(given)), run_charges.months(loaded)
        assert abs(found.units - sum(each.units for each in months)) < Decimal("1e-5")
        assert found.unpriced == []
        assert abs(money.as_decimal(found.exact_cost) - sum(each.cost for each in months)) < Decimal("1e-15")


def test_the_payers_classes_and_surcharges_count_and_tiers_are_named():
    rate("0.1"), rate("0.3", rate_class="partner")
    outsider(), CostCentre.objects.create(code="p", rate_class="partner")
    Surcharge.objects.create(rate_class="external", factor=Decimal("1.5"), first_date=JANUARY)
    Tier.objects.create(price=Decimal("0.05"), above=1, within="month", first_date=JANUARY)
    fund("geo", {"x": 50, "p": 25})
    assert quoted()["cost"] == "2.00"
    found = quoted("--group=geo")
    assert found["cost"] == "3.50"  # 10 hours at 0.15, 5 at 0.3 and 5 at 0.1
    assert "25% that nobody funds" in str(found["notes"]) and "0.05 above 1 core-hours" in str(found["notes"])


def test_a_part_that_is_unpriced_leaves_no_cost():
    rate("0.1", rate_class="internal"), fund("geo", {"a": 100}), fund("bio", {"a": 50})
    assert quoted("--group=geo")["cost"] == "2.00"
    for options in ("", "--group=bio"):
        assert quoted(options)["cost"] is None and "payer's class" in quoted(options)["unpriced"][0]
    assert quoted("--group=geo --on=2025-12-31 --hours=48")["cost"] is None


def test_slurms_billing_is_not_guessed():
    rate("0.1"), rate("0.01", resource="billing")
    assert quoted()["cost"] is None and "billing" in quoted()["unpriced"][0]
    assert quoted("--billing=7")["cost"] == "2.70"


def test_a_cluster_is_needed_only_where_it_matters(file):
    for number, cluster, queue in ((1, "orion", "batch"), (2, "vega", "long")):
        load(file(sacct(job(number, "2026-03-02T00:00", 1, Partition=queue))), "--cluster", cluster)
    rate("0.1")
    assert quoted()["cost"] == "2.00"
    rate("0.2", cluster=Cluster.objects.get(name="vega"))
    assert "--cluster: The answer depends on it. Give one of orion, vega." in refusal("")
    assert quoted("--cluster=vega")["cost"] == "4.00"
    assert quoted("--queue=long")["notes"] == ["It runs on vega."]


def test_what_is_left_out_or_unknown_is_named():
    (
        rate("0.1", resource="unit"),
        weigh(node=128, gpu=1, gpu_types={"a100": "8"}),
        weigh(queue="low", factor=0),
    )
    notes = " ".join(quoted("--gpus=1")["notes"])
    assert all(text in notes for text in ("taken as 1", "own: low", "own: a100"))
    assert "No job or price has the queue 'other'" in quoted("--queue=other")["notes"][0]
    assert quoted("--nodes=2 --gpus=A100=1 --gpus=3")["units"] == "2670"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--queue=Long", "The nearest is 'long'"),
        ("--qos=premum", "The nearest is 'premium'"),
        ("--gpus=a1000=1", "The nearest is 'a100'"),
        ("--group=goe", "The nearest is 'geo'"),
        ("--cluster=orion", "no cluster named"),
        ("--gpus=a100", "--gpus: Give a number"),
        ("--gpus=1 --gpus=2", "each type once"),
        ("--memory=64", "not a size of memory"),
        ("--memory=99PB", "past the limit"),
        ("--hours=1e9", "--hours"),
        ("--hours=nan", "--hours"),
        ("--hours=0", "--hours"),
        ("--nodes=3", "more nodes than cores"),
        ("--on=9999-12-31", "--on"),
        ("--on=03/04/2026", "not a date"),
        ("--cores=100000000 --qos=premium", "more units on a day than can be counted"),
    ],
)
def test_a_slip_or_an_absurd_run_is_refused(options, reason):
    (
        rate("0.1", queue="long"),
        weigh(qos="premium", core=100, gpu_types={"a100": "8"}),
        fund("geo", {"a": 100}),
    )
    assert reason in refusal(options)


def test_users_get_the_prices_of_their_own_groups_only(file, client, django_user_model):
    today = datetime.now(ZoneInfo("UTC")).date()
    load(file(sacct(job(1, f"{today.replace(day=1)}T00:00", 0, User="ann", Elapsed="00:00:00"))))
    (
        rate("0.1"),
        rate("0.3", rate_class="external"),
        outsider(),
        fund("geo", {"x": 100}),
        fund("bio", {"x": 100}),
    )

    def ask(group):
        answer = client.get("/api/v1/quote/", {"cores": 2, "hours": 10, "group": group})
        return answer.json().get("cost", answer.status_code)

    assert ask("") in (401, 403)
    client.force_login(user := django_user_model.objects.create_user("ann"))
    assert (ask(""), ask("geo")) == ("2.00", 400)
    Cluster.objects.update(logins_sign_in=True)
    assert (ask("geo"), ask("bio")) == ("6.00", 400)
    GroupLeader.objects.create(user=user, group="old"), GroupAlias.objects.create(name="old", group="bio")
    assert ask("old") == 400
    user.groups.add(Group.objects.get(name="Finance"))
    assert ask("bio") == "6.00"
