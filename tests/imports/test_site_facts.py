"""Capacity, downtime and accounts from the schedulers' own lists."""

import json

import pytest
from django.core.management import call_command

from accounting.models import Account, Capacity, Downtime
from tests.imports.support import GRID_ENGINE, SLURM, load, report

pytestmark = [pytest.mark.django_db, pytest.mark.both]


def capacities():
    return {
        (entry.queue, str(entry.first_date)): (entry.cores, entry.gpus) for entry in Capacity.objects.all()
    }


@pytest.mark.parametrize("nodes", ["scontrol-node.txt", "sinfo.json"])
@pytest.mark.parametrize("order", [1, -1])
def test_nodes_and_events_give_capacity_and_downtime(nodes, order):
    first = [f"early/{nodes}", "late/sacctmgr-event.txt"][::order]
    for name in [*first, f"late/{nodes}", "early/sacctmgr-event.txt"]:
        assert load(SLURM / name, "--cluster", "orion").status == 0
    day = "2026-09-30"
    assert capacities() == {("", day): (96, 4), ("batch", day): (64, 0), ("gpu", day): (32, 4)}
    down = Downtime.objects.get()
    assert (down.node, down.queue, down.reason) == ("cn04", "batch", "PSU failure | ticket 4711")
    assert (down.ended_at - down.started_at).total_seconds() * down.cores == 15 * 16
    load(SLURM / "late/sacct-narrow.txt")
    (row,) = report("--by", "cluster", "--period", "2026-09")
    assert row["utilization_percent"] == round(100 * row["core_seconds"] / (96 * 86400 - 240), 2)


def test_a_node_list_opens_and_closes_downtime(file):
    up = (SLURM / "late/scontrol-node.txt").read_text()
    down = up.replace("State=IDLE", "Reason=fan [root@2026-10-01T08:00:00]\n   State=DOWN+DRAIN", 1)
    for text, hour in ((down, "09"), (down, "10"), (up, "11")):
        load(file(text), "--observed-at", f"2026-10-01T{hour}:00:00")
    entry = Downtime.objects.get()
    assert (entry.node, entry.reason, (entry.ended_at - entry.started_at).total_seconds()) == (
        "cn01",
        "fan",
        3 * 3600,
    )


def test_newer_sinfo_groups_its_nodes(file):
    group = {
        "nodes": {"nodes": ["n1", "n2"]},
        "cpus": {"minimum": 8, "maximum": 8},
        "node": {"state": ["IDLE"]},
    }
    group["gres"] = {"total": "gpu:a100:2(S:0-1),gpu:t4:1"}
    document = {"sinfo": [group | {"partition": {"name": name}} for name in ("short", "long")]}
    load(file(json.dumps(document)), "--observed-at", "2026-05-01")
    assert capacities() == {(queue, "2026-05-01"): (16, 6) for queue in ("", "short", "long")}


@pytest.mark.parametrize("name", ["qhost.xml", "qhost-q.xml"])
def test_qhost_gives_cores_and_keeps_what_staff_set(name):
    call_command("setcapacity", "default", "--cores=8", "--gpus=4", "--availability=0.9", "--from=2026-01-01")
    result = load(GRID_ENGINE / name, "--observed-at", "2026-03-31T12:00")
    assert "is 2 cores and 4 GPUs. It was 8" in result.messages
    assert str(Capacity.objects.get(first_date="2026-03-31").availability) == "0.9000"


@pytest.mark.parametrize(
    "start", ["Account|User|Par Name\ngeo||", "NodeName|Start|End|Reason\nn1|2026-03-01T00:00:00|Unknown|"]
)
def test_an_error_from_sacctmgr_within_a_line_is_warned_of(file, start):
    assert "Line 2 holds an error from Slurm" in load(file(f"{start}sacctmgr: error: timeout\n")).messages


@pytest.mark.parametrize(
    "text",
    [
        "Account|User|Par Name\nroot||\nscience||root\nphysics||science\nphysics|user1|\ncfd||root\n",
        "Account|User|Share\nroot||1\n science||1\n  physics||1\n   physics|user1|1\n cfd||1\n",
    ],
)
def test_associations_give_the_account_tree(file, text):
    load(file(text), "--cluster", "orion")
    assert "ParentName" in load(SLURM / "late/sacctmgr-assoc.txt").messages
    parents = dict(Account.objects.values_list("name", "parent"))
    assert parents == {
        "root": "",
        "science": "root",
        "physics": "science",
        "cfd": "root",
        "chemistry": "",
        "engineering": "",
    }
