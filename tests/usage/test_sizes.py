"""Formulas that depend on a run's size."""

import json
import random
from math import ceil

import pytest

from accounting.billing.reconciling import disagreements
from accounting.billing.rules.snapshots import Rules
from accounting.models import AppliedWeights, Closing, Run, StatementLine, Weight
from accounting.reporting.run_units import units_table
from accounting.usage.sums import formulas
from tests.billing.issued import must, run
from tests.billing.support import allocate, billed, close, fund, job, rate
from tests.imports.support import load, report, sacct

pytestmark = pytest.mark.django_db


def weigh(options, first="2026-01-01"):
    """Return the warnings."""
    status, _, err = run("setweights", *options.split(), "--from", first)
    assert status == 0, err
    return err


def sized(number, *, nodes=1, cores=1, memory="1G", hours=10, start="2026-03-02T00:00", gpus=0, **more):
    held = f"cpu={cores},mem={memory}" + f",node={nodes}" * bool(nodes) + f",gres/gpu={gpus}" * bool(gpus)
    return job(number, start, hours, cores, AllocTRES=held, User=f"u{number}", **more)


def units():
    return {
        row["user"]: float(row["units"]) for row in report("--by=user", "--interval=total", "--measure=units")
    }


def obstacles():
    return run("closeperiod", "2026-03")[2]


@pytest.mark.both
def test_loading_and_reweighing_agree_with_a_calculation_run_by_run(file):
    chance, rows, expected = random.Random(3), [], {}
    for number in range(60):
        nodes, hours = chance.choice([1, 127, 128, 511, 512, 900]), chance.choice([1, 5, 50])
        cores, mib = chance.choice([3, 999, 1000]), chance.choice([1, 2048, 2049, 5120, 3_000_000])
        queue = chance.choice(["batch", "big"])
        rows.append(
            sized(number + 1, nodes=nodes, cores=cores, memory=f"{mib}M", hours=hours, Partition=queue)
        )
        if queue == "big" and cores >= 1000:
            hourly = 7 * nodes * hours
        else:
            hourly = max(cores, ceil(mib / 2048)) * max(hours, 2)
        factor = 0.4 if nodes >= 512 else 0.5 if nodes >= 128 else 1
        expected[f"u{number + 1}"] = hourly * factor * (3 if queue == "big" else 1)
    load(file(sacct(*rows[::2])))
    weigh("--core 1 --memory 0.5 --memory-step 2G --combine max --minimum-seconds 7200")
    weigh("--min-nodes 512 --factor 0.4"), weigh("--min-nodes 128 --factor 0.5")
    weigh("--queue big --factor 3"), weigh("--queue big --min-cores 1000 --node 7")
    load(file(sacct(*rows[1::2])))
    assert units() == pytest.approx(expected) and disagreements() == []


def test_a_backdated_discount_is_previewed_and_adjusted_with_its_reason(file):
    load(file(sacct(sized(1, nodes=128, cores=128), sized(2, nodes=127, cores=127))))
    rate("1", resource="unit"), fund("geo", {"a": 100}), must("closeperiod", "2026-03")
    discount = ("setweights", "--min-nodes=128", "--factor=0.5", "--from=2026-01-01")
    assert "-640.00" in "".join(run(*discount, "--dry-run")[1:]) and not Weight.objects.exists()
    must(*discount, "--reason=Large jobs"), weigh("--min-nodes 512 --factor 0.4 --reason Larger")
    close("2026-04")
    assert billed("kind", month="2026-04") == {"adjustment": "-640.00"} and disagreements() == []
    assert StatementLine.objects.get(kind="adjustment").reason == "Large jobs"


def test_a_runs_page_shows_its_rounded_memory_and_its_factor(file):
    load(file(sacct(sized(1, nodes=2, cores=2, memory="5G", hours=24))))
    weigh("--core 1 --memory 0.5 --memory-step 2GB --combine max"), weigh("--min-nodes 2 --factor 0.5")
    (row,) = units_table(Run.objects.get()).rows
    assert row["formula"] == "max(1 × 2 cores, 0.5 × 6 GiB) × 0.5, with 5 GiB rounded up"
    assert (row["hours"], row["units"]) == (24, 36)


def test_a_gpu_that_would_be_free_at_one_size_is_unpriced(file):
    load(file(sacct(sized(1, nodes=4, cores=4, gpus=1))))
    rate("1", resource="unit"), fund("geo", {"a": 100}), weigh("--core 1 --gpu 10")
    assert "weigh nothing" in weigh("--min-nodes 4 --core 0.5")
    assert "under the formula for at least 4 nodes" in obstacles()
    weigh("--min-nodes 4 --core 0.5 --gpu 5"), close("2026-03")
    assert billed("group") == {"geo": "70.00"}


def test_an_unknown_count_of_nodes_is_unpriced_where_it_matters(file):
    load(file(sacct(sized(1, nodes=None, cores=400), without=["NNodes"])))
    rate("1", resource="unit"), fund("geo", {"a": 100})
    assert "no count of nodes" in weigh("--min-nodes 128 --factor 0.5")
    assert "depend on its number of nodes" in obstacles()
    weigh("--min-nodes 128 --factor 1", "2026-03-01"), close("2026-03")
    assert billed("group") == {"geo": "4000.00"}


def test_units_pay_for_nothing_that_one_size_leaves_out(file):
    load(file(sacct(sized(1, nodes=4, cores=4, gpus=1))))
    rate("1"), rate("5", resource="gpu"), fund("geo", {"a": 100}), allocate(1000, group="geo")
    weigh("--core 1 --gpu 10"), weigh("--min-nodes 4 --core 1")
    assert "GPU-hours at some sizes only" in obstacles()


def test_a_product_of_two_discounts_and_a_hidden_formula_are_warned_of():
    weigh("--min-nodes 256 --factor 0.5"), weigh("--queue gpu --gpu 4")
    assert "both factors" not in weigh("--min-nodes 512 --factor 0.4")
    assert "come to 0.25" in weigh("--queue gpu --min-nodes 128 --factor 0.5")
    assert "is more specific" in weigh("--min-cores 64 --core 0.8")
    assert "is more specific" in weigh("--queue fat --core 2")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--memory 1 --memory-step 2", "--memory-step: '2' is not a size of memory"),
        ("--memory 1 --memory-step 0GB", "less than 1 MiB"),
        ("--core 1 --memory-step 2GB", "needs a weight for memory"),
        ("--min-nodes 0 --factor 2", "--min-nodes"),
        (f"--min-cores {10**30} --factor 2", "--min-cores"),
        ("--memory 100000 --memory-step 1PB", "would pass the limit"),
        ("--min-cores 1 --core 100000 --factor 100000", "would pass the limit"),
    ],
)
def test_a_wrong_entry_is_refused(file, options, reason):
    load(file(sacct(sized(1))))
    assert reason in run("setweights", *options.split(), "--from=2026-01-01")[2]
    assert not Weight.objects.exists()


def test_slurms_weights_keep_the_step_and_the_entries_by_size(file):
    load(file(sacct(sized(1, nodes=2, cores=2, memory="5G", Partition="small"))), "--cluster=orion")
    weigh("--memory 1 --memory-step 2G"), weigh("--cluster orion --queue small --min-nodes 2 --factor 0.5")
    conf = file('PartitionName=small TRESBillingWeights="CPU=1,Mem=0.5G"\n')
    assert "Slurm has none" in weigh(f"--cluster orion --from-slurm {conf} --force")
    assert units() == {"u1": (2 + 3) * 0.5 * 10}


def test_weights_that_were_stored_without_sizes_need_no_reweighing(file):
    load(file(sacct(sized(1))))
    weigh("--core 2"), rate("1", resource="unit"), fund("geo", {"a": 100}), close("2026-03")
    applied, snapshot = AppliedWeights.objects.get(), json.loads(Closing.objects.get().rules)
    for entry in (*applied.weights, *snapshot["weights"]):
        del entry["min_nodes"], entry["min_cores"], entry["memory_step"]
    applied.save()
    assert formulas.outdated_clusters() == []
    assert Rules.from_json(json.dumps(snapshot | {"version": 5})).weights == formulas.current_weights()


def test_the_admin_and_the_api_take_sizes(admin_client):
    entry = {"first_date": "2026-01-01", "memory": "0.5", "memory_step": "2gb", "min_nodes": 128}
    answer = admin_client.post("/api/v1/weights/", entry, content_type="application/json")
    assert (answer.status_code, answer.json()["memory_step"]) == (201, "2 GiB")
    entry |= {"combine": "sum", "factor": 1, "minimum_seconds": 0, "memory_step": "2048M"}
    assert "starts on that day already" in admin_client.post("/admin/accounting/weight/add/", entry).text
    admin_client.post("/admin/accounting/weight/add/", entry | {"min_nodes": 512})
    assert list(Weight.objects.values_list("min_nodes", "memory_step")) == [(128, "2 GiB"), (512, "2 GiB")]
    assert "at least 512 nodes" in admin_client.get("/admin/accounting/weight/").text
