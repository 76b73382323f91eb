"""Slurm's billing weights, and the limit on units."""

import re
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from accounting.billing.closing.months import close_month, parse_month
from accounting.billing.reconciling import disagreements
from accounting.models import Closing, Run, Weight
from accounting.reporting.run_units import units_table
from accounting.usage.sums import formulas
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import billed, close, fund, rate, weigh
from tests.imports.support import load, sacct
from tests.usage.gpus import SAMPLES, holding, measured, set_weights

pytestmark = pytest.mark.django_db
TWO_TYPES = ("--core=1", "--memory=0.25", "--gpu=a100=32", "--gpu=1g.10gb=4", "--combine=max")


def from_slurm(path, *options, first="2026-01-01"):
    Cluster.objects.get_or_create(name="orion")
    return run("setweights", "--cluster=orion", "--from", first, "--from-slurm", path, *options)


def stored_formulas():
    return {each.queue or each.qos: each.formula for each in Weight.objects.exclude(cluster=None)}


def test_a_weight_for_a_type_gives_slurms_billing():
    load(SAMPLES / "typed-gpus.txt", "--cluster=orion")
    assert from_slurm(SAMPLES / "typed-gpus-weights.txt")[0] == 0
    assert measured("units") == {"u": 36}


def test_partitions_inherit_the_default(file):
    more = """partitionname=default State=UP  # This leaves the weights as they are.
#PartitionName=gone TRESBillingWeights=CPU=9
PartitionName=fat \\
  tresbillingweights="CPU=2" Nodes=n5
PartitionName=late Nodes=n6
"""
    assert from_slurm(file((SAMPLES / "default-partition.conf").read_text() + more))[0] == 0
    inherited = "max(0.5 × cores, 0.25 × GiB)"
    assert stored_formulas() == {"main": inherited, "fat": "2 × cores", "late": inherited}


@pytest.mark.parametrize(
    ("weights", "formula"),
    [
        ("cpu=1e-1,MEM=.25GB,,Node=+2.", "0.1 × cores + 0.25 × GiB + 2 × nodes"),
        ("CPU=512k,Mem=0.5K,billing=3,license/x=0", "0.5 × cores + 512 × GiB"),
        ("CPU=3,CPU=0x10,Mem=1024Ti", "16 × cores + 1 × GiB"),
        ("GRES/gpu=2,gres/GPU:A100=1E1", "12 × a100 GPUs + 2 × other GPUs"),
    ],
)
def test_slurms_spellings(file, weights, formula):
    status, _, err = from_slurm(file(f"PartitionName=p TRESBillingWeights={weights}\nPriorityFlags =\n"))
    assert (status, "left out" in err, stored_formulas()) == (0, False, {"p": formula})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((f"TRESBillingWeights=CPU={each}", "Line 2") for each in ("", "1x", "-1", "nan", "1e99")),
        ("TRESBillingWeights=GRES/gpu:a100=1e6", "partition p: gpu_types"),
        ("Name|UsageFactor\nlow|half", "Line 3"),
        ("      Name UsageFactor\n---------- -----------\ninteracti+    2.000000", "Run it with -P"),
    ],
)
def test_bad_weights_are_refused_with_their_place(file, text, cause):
    status, _, err = from_slurm(file(f"PartitionName=p\n{text}\n"))
    assert (status, cause in err, Weight.objects.count()) == (1, True, 0)


@pytest.mark.parametrize(
    ("flags", "units", "formula"),
    [
        ("", 8 + 4 + 16 + 30, "1 × 8 cores + 0.25 × 16 GiB + 26 × 1 a100 GPUs + 10 × 2 other GPUs"),
        ("MAX_TRES", 30, "max(1 × 8 cores, 0.25 × 16 GiB, 16 × 1 a100 GPUs, 10 × 3 GPUs)"),
        (
            "MAX_TRES_GRES",
            8 + 16 + 30,
            "max(1 × 8 cores, 0.25 × 16 GiB) + 26 × 1 a100 GPUs + 10 × 2 other GPUs",
        ),
    ],
)
def test_a_gpu_and_its_type_are_two_resources(file, flags, units, formula):
    held = "mem=16G,gres/gpu=3,gres/gpu:a100=1,gres/gpu:t4=2"
    load(file(sacct(holding(1, held, cores=8, Partition="p"))), "--cluster=orion")
    weights = "CPU=1,Mem=0.25G,GRES/gpu=10,GRES/gpu:a100=16"
    assert from_slurm(file(f"PartitionName=p TRESBillingWeights={weights}\nPriorityFlags={flags}\n"))[0] == 0

    (row,) = units_table(Run.objects.get()).rows
    assert (measured("units"), row["per_hour"], row["formula"]) == ({"user1": units}, units, formula)


def test_under_max_each_type_is_a_term():
    load(SAMPLES / "two-gpu-types.txt"), set_weights(*TWO_TYPES)
    assert measured("units") == {"onetype": 64, "twotypes": 32, "memory": 50}


def test_a_closing_that_added_the_types_up_reconciles_and_is_adjusted(monkeypatch):
    load(SAMPLES / "two-gpu-types.txt"), rate(1, resource="unit"), fund("lab", {"a": 100})
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(formulas.WeightValue, "as_of_today", lambda self: self)
        set_weights(*TWO_TYPES), close("2026-03")
    assert "types_are_terms" not in Closing.objects.get().rules
    assert (billed("group"), disagreements()) == ({"lab": "174.00"}, [])

    close("2026-04")
    assert (billed("group"), disagreements()) == ({"lab": "146.00"}, [])


def test_the_sites_minimum_and_factors_stay_and_a_qos_gets_slurms(file):
    rows = [
        holding(n, "mem=1G", Partition="p", QOS=qos) for n, qos in enumerate(["normal", "low", "high"], 1)
    ]
    load(file(sacct(*rows)), "--cluster=orion")
    set_weights("--core=1", "--minimum-seconds=7200"), set_weights("--qos=low", "--factor=0.5")
    set_weights("--cluster=orion", "--queue=p", "--factor=10")
    partition = "PartitionName=p TRESBillingWeights=CPU=3\n"
    assert from_slurm(file(partition))[0] == 1
    warnings = from_slurm(file(partition), "--force")[2]
    assert measured("units", "qos") == {"normal": 60, "low": 30, "high": 60}
    assert "UsageFactor of high" in warnings

    slurm = file(
        f"{partition}Name|Priority|UsageFactor\nnormal|0|1.000000\nlow|0|0.500000\nhigh|9|2.000000\n"
    )
    for first in ("2026-01-01", "2026-02-01"):
        assert from_slurm(slurm, "--reason=New tariff", first=first)[0] == 0
        assert measured("units", "qos") == {"normal": 60, "low": 30, "high": 120}
    assert Weight.history.first().history_change_reason == "New tariff"

    in_columns = "      Name UsageFactor\n---------- -----------\n      high    1.000000\n"
    from_slurm(file(partition + in_columns), "--minimum-seconds=0", first="2026-03-01")
    assert measured("units", "qos") == {"normal": 30, "low": 15, "high": 30}


def test_the_reason_typed_in_the_admin_reaches_the_statement(file, admin_client):
    load(SAMPLES / "typed-gpus.txt", "--cluster=orion"), rate(1, resource="unit"), fund("lab", {"a": 100})
    close_month(month=parse_month("2026-03"), now=datetime(2026, 4, 2, tzinfo=UTC))
    url, data = (
        "/admin/accounting/weight/upload/",
        {"cluster": Cluster.objects.get().pk, "first_date": "2026-01-01"},
    )
    with file("PartitionName=main TRESBillingWeights=CPU=0.5\n").open("rb") as upload:
        question = admin_client.post(url, data | {"file": upload}).content.decode()
    carried = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', question))
    assert admin_client.post(url, carried | {"_reason": "Half price"}).status_code == 302

    close("2026-04")
    assert billed("reason", month="2026-04") == {"Half price": "-2.00"}


def test_weights_and_runs_that_pass_the_limit_are_refused(file, admin_client):
    load(file(sacct(holding(7, "mem=1G", cores=100))))
    status, _, err = run("setweights", "--core=100000", "--factor=1001", "--from=2026-01-01")
    assert (status, "job 7 would pass the limit" in err) == (1, True)
    fields = {"first_date": "2026-01-01", "core": "100000", "factor": "1001"}
    assert admin_client.post("/api/v1/weights/", fields, "application/json").status_code == 400

    set_weights("--core=100000", "--factor=1000")
    result = load(file(sacct(holding(8, "mem=1G", cores=101))))
    assert (result.status, "Line 2: job 8 would pass the limit" in result.messages) == (1, True)
    assert measured("units") == {"user1": 10**10}


def test_units_that_are_already_cut_off_are_named_and_stop_a_closing(file):
    load(file(sacct(holding(7, "mem=1G", cores=100))))
    weigh(core=Decimal(100_000), factor=Decimal(2000)), must("reweigh"), rate(1), fund("geo", {"a": 100})

    assert "may be cut off" in "".join(run("usagereport", "--measure=units")[1:])
    with pytest.raises(Exception, match="may be cut off"):
        close("2026-03")
    set_weights("--core=1")
    assert measured("units") == {"user1": 100}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("PartitionName=p TRESBillingWeights=CPU=2,license/abaqus=5\n", "license/abaqus=5 is left out"),
        ("PartitionName=p TRESBillingWeights=CPU=2\nInclude more.conf\n", "the included file is not read"),
        ("PartitionName=p\n   TotalCPUs=4\n   TRESBillingWeights=CPU=2\n", "It gives no PriorityFlags"),
    ],
)
def test_weights_that_may_not_give_slurms_units_are_refused_until_forced(file, admin_client, text, cause):
    status, _, err = from_slurm(path := file(text))
    assert (status, cause in err, stored_formulas()) == (1, True, {})

    with path.open() as upload:
        given = {
            "file": upload,
            "cluster": Cluster.objects.get().pk,
            "first_date": "2026-01-01",
            "force": "on",
        }
        assert admin_client.post("/admin/accounting/weight/upload/", given).status_code == 302
    assert stored_formulas() == {"p": "2 × cores"}
