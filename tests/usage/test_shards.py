"""Parts of a GPU, and of a billing unit."""

import json
import os
from datetime import UTC, datetime

import pytest

from accounting.billing.reconciling import disagreements
from accounting.models import Run
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import billed, close, fund, rate
from tests.imports.support import MARCH_1, load, sacct, total, usage
from tests.usage.gpus import SAMPLES, holding, measured, set_weights

pytestmark = [pytest.mark.django_db, pytest.mark.full]
HOUR = 3600


@pytest.fixture
def nodes(file):
    def load_list(day="2026-04-01", **generic):
        lines = (f"NodeName={name} CPUTot=8 Gres={gres} State=IDLE\n" for name, gres in generic.items())
        path, moment = file("".join(lines)), datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        os.utime(path, (moment, moment))
        assert load(path, "--cluster=orion").status == 0

    return load_list


@pytest.mark.parametrize("order", [1, -1])
def test_the_list_of_nodes_sizes_shards_in_either_order(nodes, order):
    steps = [lambda: load(SAMPLES / "shards.txt", "--cluster=orion"), lambda: nodes(n1="gpu:A100:2,shard:8")]
    for step in steps[::order]:
        step()

    assert (usage("gpu_type", measure="gpu_seconds"), disagreements()) == ({"a100": 12 * HOUR}, [])


@pytest.mark.both
def test_unsized_shards_are_unpriced_and_billed_once_they_are_known(nodes):
    assert "how many make a GPU" in load(SAMPLES / "shards.txt", "--cluster=orion").messages
    rate(1), rate(10, resource="gpu", gpu_type="a100"), fund("lab", {"a": 100})
    assert "how many make a GPU" in "".join(run("usagereport")[1:])
    with pytest.raises(Exception, match=r"unpriced(.|\n)*how many make a GPU"):
        close("2026-03")
    close("2026-03", force=True)

    nodes(n1="gpu:a100:2,shard:8")
    assert (billed("resource"), disagreements()) == ({}, [])
    assert "how many make a GPU" not in "".join(run("usagereport")[1:])
    close("2026-04")
    assert (billed("resource"), disagreements()) == ({"core": "12.00", "gpu": "120.00"}, [])


@pytest.mark.parametrize(("weights", "cost"), [("--core=1", 12), ("--gpu=a100=5", None)])
def test_a_gpu_can_have_its_price_through_its_weight(weights, cost):
    load(SAMPLES / "shards.txt"), rate(1, resource="unit"), fund("lab", {"a": 100})
    set_weights("--core=1", weights)

    assert measured("cost") == {"shard": cost}


def test_the_clusters_setting_serves_where_no_list_does(file, nodes):
    dump = file(sacct(*(holding(n, "gres/shard=1", User=f"on{n}", NodeList=f"n{n}") for n in (1, 2))))
    load(dump, "--cluster=orion"), nodes(n1="gpu:1,shard:2")
    Cluster.objects.update(shards_per_gpu=3)
    load(file(sacct(holding(3, "mem=1G"))), "--cluster=orion")
    assert usage("user", measure="gpu_seconds") == {"on1": HOUR / 2, "on2": HOUR / 3}

    Cluster.objects.update(shards_per_gpu=4)
    load(dump, "--cluster=orion")
    assert usage("user", measure="gpu_seconds") == {"on1": HOUR / 2, "on2": HOUR / 4}


def test_each_run_has_the_size_of_its_own_nodes_type_and_day(file, nodes):
    runs = {
        "before": ("gres/shard=2", "n1", "2026-03-02", 2 / 4),
        "after": ("gres/shard=2", "n1", "2026-03-20", 2 / 8),
        "two_nodes": ("gres/shard=2", "n[1,4]", "2026-03-02", 1 / 4 + 1 / 512),
        "typed": ("gres/shard=3,gres/shard:T4=3", "n2", "2026-03-02", 3 / 3),
        "mps_nowhere": ("gres/mps=20", "", "2026-03-02", 0.2),
        "mps": ("gres/mps=30", "unlisted", "2026-03-02", 0.3),
        "mps_of_200": ("gres/mps=30", "n3", "2026-03-02", 0.15),
    }
    rows = (
        holding(n, held, User=user, NodeList=hosts, start=f"{day}T20:00", hours=32)
        for n, (user, (held, hosts, day, _)) in enumerate(runs.items(), 1)
    )
    load(file(sacct(*rows)), "--cluster=orion")
    nodes("2026-03-10", n1="gpu:2,shard:16")
    mixed = "gpu:a100:2(S:0),gpu:t4:2(S:1),shard:a100:16(S:0),shard:t4:6(S:1)"
    nodes("2026-03-01", n1="gpu:2,shard:8", n2=mixed, n3="gpu:1,mps:200", n4="gpu:2,shard:1K")
    set_weights("--gpu=10", "--minimum-seconds", 64 * HOUR)

    shares = {user: share for user, (*_, share) in runs.items()}
    assert usage("user", measure="gpu_seconds") == {user: round(32 * HOUR * n) for user, n in shares.items()}
    assert {each.owner.user: each.gpu_seconds for each in Run.objects.all()} == usage(
        "user", measure="gpu_seconds"
    )
    assert measured("units") == pytest.approx({user: 640 * share for user, share in shares.items()})
    assert disagreements() == []


def test_a_withdrawal_gives_a_run_its_earlier_share_back(file, nodes):
    nodes(n1="gpu:1,shard:4")
    for count in (1, 2):
        load(file(sacct(holding(1, f"gres/shard={count}", NodeList="n1"))), "--cluster=orion")
    assert total("gpu_seconds") == HOUR / 2
    must("withdrawimport", Run.objects.get().imported_by_id)

    assert (total("gpu_seconds"), disagreements()) == (HOUR / 4, [])


@pytest.mark.parametrize("billing", [0.25, 2.5, 36.0])
def test_a_fractional_billing_counts_in_full(file, billing):
    time = {"submission": MARCH_1, "start": MARCH_1, "end": MARCH_1 + 48 * HOUR, "elapsed": 48 * HOUR}
    held = [{"type": "cpu", "count": 1}, {"type": "billing", "count": billing}]
    one = {"job_id": 1, "user": "json", "time": time, "state": {"current": ["COMPLETED"]}}
    load(file(json.dumps({"jobs": [one | {"tres": {"allocated": held}}]})), "--cluster=orion")
    load(file(sacct(holding(2, f"billing={billing}", hours=48, User="text"))), "--cluster=orion")

    assert measured("billing_seconds") == dict.fromkeys(["json", "text"], billing * 48 * HOUR)
