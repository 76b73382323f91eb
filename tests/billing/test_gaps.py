"""A gap in the prices is unpriced and never free, and only an amount that is due needs a payer."""

import pytest

from tests.billing.centre import (
    allocate,
    close,
    correct,
    funded,
    lines,
    preview,
    ran,
    refusals,
    setrate,
    totals,
    used,
)
from tests.billing.issued import must, run
from tests.imports.support import MARCH_1, ge_line, load, report

pytestmark = pytest.mark.django_db
FROM = "--from=2026-01-01"


def unpriced_hours(month="03"):
    return preview(month)["proof"]["unpriced"] / 3600


@pytest.mark.parametrize("gpus", ["h100=2", "=2"])
def test_a_gpu_with_no_rate_beside_one_that_has_one(file, gpus):
    ran(file, used("03-02", 100, gpus="a100=1"), used("03-02", 200, gpus=gpus), used("03-02", 400))
    funded(file, "geo,a"), setrate("core", "0.01"), setrate("gpu", "2", "--gpu-type=a100")
    assert unpriced_hours() == 200 and "have no rate or weight" in refusals("03")
    setrate("gpu", "0")
    # 700 core-hours at 0.01, and 10 hours of an A100 at 2.
    assert totals(close("03")) == {"a": "27.00"}


def test_a_gpu_with_no_weight_beside_one_that_has_one(file):
    ran(file, used("03-02", 100, gpus="a100=1"), used("03-02", 200, gpus="h100=2"))
    funded(file, "geo,a"), must("setweights", "--core=1", "--gpu=a100=8", FROM), setrate("unit", "0.01")
    assert unpriced_hours() == 200 and "type h100" in refusals("03")
    must("setweights", "--core=1", "--gpu=a100=8", "--gpu=h100=20", FROM)
    assert totals(close("03")) == {"a": "7.80"}  # 300 + 80 + 400 units


@pytest.mark.both
@pytest.mark.parametrize("other", ["gpu", "memory"])
def test_a_queue_with_no_rate_for_its_cores(file, other):
    ran(file, used("03-02", 100, Partition="batch"), used("03-02", 300, Partition="long"))
    funded(file, "geo,a"), setrate("core", "0.01", "--queue=batch"), setrate(other, "1")
    assert unpriced_hours() == 300 and "of queue long" in refusals("03")
    assert [row["cost"] for row in report("--by=queue", "--measure=cost") if row["queue"] == "long"] == [None]
    # A forced closing bills it once it has a price.
    close("03", "--force"), setrate("core", "0.02", "--queue=long")
    assert totals(correct()) == {"a": "6.00" if other == "gpu" else "16.00"}


def test_cpu_jobs_under_a_weight_for_gpus_alone(file):
    """The two jobs have one owner, one day and one outcome."""
    ran(file, used("03-02", 100, gpus="=1"), used("03-02", 300))
    funded(file, "geo,a"), must("setweights", "--gpu=50", FROM), setrate("unit", "0.01")
    assert unpriced_hours() == 300 and totals(preview("03")) == {"a": "5.00"}
    must("setweights", "--gpu=50", "--core=0", FROM)
    assert totals(close("03")) == {"a": "5.00"}


@pytest.mark.parametrize("weights", [["--node=128"], ["--node=128", "--core=1"]])
def test_a_grid_engine_job_with_no_count_of_nodes(file, weights):
    hour = {"start": MARCH_1 + 86400, "end": MARCH_1 + 90000}
    load(file(ge_line(1, slots=1, **hour) + ge_line(2, slots=256, **hour)))
    funded(file, "geo,a"), must("setweights", *weights, FROM), setrate("unit", "0.01")
    assert unpriced_hours() == 256 and "don't say how many" in refusals("03")
    assert totals(preview("03")) == {"a": "1.28" if len(weights) == 1 else "1.29"}


def test_the_preview_says_that_gpus_are_free(file):
    ran(file, used("03-02", 100, gpus="a100=4")), funded(file, "geo,a"), setrate("core", "0.01")
    closed = close("03")
    assert totals(closed) == {"a": "1.00"}
    assert any(each.startswith("GPUs are free") and "40.00 GPU-hours" in each for each in closed["warnings"])


@pytest.mark.parametrize("others", [[], ["--class=internal"]])
def test_a_dearer_class_never_gets_a_narrower_rate_for_less(file, others):
    jobs = [
        used("03-02", 1000, group, Partition=queue)
        for group in ("acme", "geo", "class")
        for queue in ("bigmem", "batch")
    ]
    (
        ran(file, *jobs),
        funded(file, "acme,x,100,2026-01-01,external", "geo,g", "class,t,100,2026-01-01,teaching"),
    )
    setrate("core", "0.01", *others), setrate("core", "0.10", "--queue=bigmem", *others)
    setrate("core", "0.03", "--class=external"), setrate("core", "0.005", "--class=teaching")
    assert unpriced_hours() == 1000 and "no rate names both" in refusals("03")
    setrate("core", "0.30", "--class=external", "--queue=bigmem")
    # A class that pays less in general may do so everywhere.
    assert totals(close("03")) == {"x": "330.00", "g": "110.00", "t": "10.00"}


def test_labs_that_owe_nothing_need_no_payer(file):
    ran(file, used("03-02", 100, "small"), used("03-02", 900, "idle", QOS="free"), used("03-02", 700))
    funded(file, "geo,a"), setrate("core", "0.01"), setrate("core", "0", "--qos=free")
    allocate(500, "--every-group", "--every=month")
    closed = close("03")
    assert totals(closed) == {"a": "2.00"}
    hours = {name: closed["proof"][name] / 3600 for name in ("usage", "billed", "covered", "unassigned")}
    assert hours == {"usage": 1700, "billed": 700, "covered": 1000, "unassigned": 0}
    ran(file, used("04-02", 600, "small"))
    assert "100.00 core-hours of group small" in refusals("04") and run("reconcile")[0] == 0


def test_usage_with_no_payer_draws_money_at_the_price_without_a_class(file):
    ran(file, used("03-02", 1000)), setrate("core", "0.01"), setrate("core", "0.05", "--class=external")
    allocate(8, "geo", "--unit=money")
    assert "200.00 core-hours of group geo" in refusals("03")
    allocate(2, "geo", "--unit=money")
    assert "billed 0.00 + covered 1,000.00" in must("closeperiod", "2026-03")


def test_a_first_closing_is_refused_if_it_is_empty_or_forfeits_usage(file):
    ran(file, *(used(f"0{month}-02", 100) for month in (1, 2, 3))), funded(file, "geo,a")
    setrate("core", "0.01", first="2026-02-01")
    assert "2016-01 holds nothing" in run("closeperiod", "2016-01")[2]
    assert "priced usage from 2026-02 on" in refusals("03")
    # January has no price, so billing may start after it.
    assert refusals("02") == ""
    assert "never billed" in close("03", "--force")["overridden"][0]
    assert totals(close("04")) == {}


def test_a_free_tier_of_units_pays_for_a_rate_per_core(file):
    ran(file, used("03-02", 15_000)), funded(file, "geo,a"), setrate("core", "0.01"), setrate("memory", "0.5")
    allocate(10_000, "--every-group", "--every=month")
    closed = close("03")
    # The formula weighs no memory, so 10 GiB-hours cost 5.00.
    assert lines(closed, "resource", "quantity", "amount") == {
        "a": [("core", "15000", "150.00"), ("memory", "10", "5.00"), ("core", "-10000", "-100.00")]
    }
    assert closed["sum"] == {"charges": "155.00", "credits": "-100.00", "adjustments": "0.00", "due": "55.00"}


def test_units_that_would_pay_for_nothing_are_not_drawn(file):
    ran(file, used("03-02", 100)), funded(file, "geo,a"), setrate("node", "1")
    assert "priced usage will draw none" in run("allocate", "geo", "--amount=50", FROM)[2]
    (statement,) = close("03")["statements"]
    assert (statement["total"], statement["balances"][0]["used"]) == ("10.00", "0")


@pytest.mark.parametrize(("option", "column"), [("qos", "QOS"), ("queue", "Partition")])
def test_free_usage_draws_only_on_an_allocation_that_names_it(file, option, column):
    ran(file, used("03-02", 10_000, **{column: "idle"}), used("03-09", 5_000)), funded(file, "geo,a")
    # GPUs cost something there, but these jobs hold none.
    must("setweights", "--core=1", "--gpu=10", FROM)
    setrate("core", "0.01"), setrate("gpu", "1"), setrate("core", "0", f"--{option}=idle")
    allocate(10_000, "--every-group", "--every=month"), allocate(20_000, "geo", f"--{option}=idle")
    (statement,) = close("03")["statements"]
    assert (statement["total"], [each["used"] for each in statement["balances"]]) == (
        "0.00",
        ["5000", "10000"],
    )
