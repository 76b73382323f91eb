"""GPU use, nodes and demand, against a calculation run by run. Slurm's GPU figures here are synthetic."""

import csv
import io
import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from random import Random

import polars as pl
import pytest
from django.utils import timezone

from accounting.billing.reconciling import disagreements
from accounting.models import DailyUsage, Downtime, GpuCapacity, MonthlyNode, Node, Run, Waiver
from scheduler.models import Cluster
from scheduler.reading import hostlist, hosts
from tests.billing.issued import must
from tests.billing.support import job, rate, weigh
from tests.imports.support import MARCH_1, SLURM, ge_line, load, report, sacct

pytestmark = pytest.mark.django_db
HOUR = 3600


def sums(measure, *by, more=()):
    rows = report("--by", ",".join(by), "--measure", measure, *more)
    return {(row["period"], *map(row.get, by)): row[measure] for row in rows if row[measure]}


def gpu_job(number, percent, *, hours=1, gpus="gres/gpu=4,gres/gpu:h100=4", start="2026-03-02T10:00", **more):
    row = job(number, start, hours, 8, AllocTRES=f"cpu=8,{gpus},node=1", TotalCPU="00:00:01", **more)
    used = f"cpu=00:00:01,gres/gpumem={percent}M,gres/gpuutil={percent}"
    return row, row | {"JobID": f"{number}.batch", "TRESUsageInTot": used}


def midnights(first, last):
    """List each day's label, start and end in Unix seconds."""
    day = timezone.localdate(first)
    while day <= timezone.localdate(last):
        edges = (datetime.combine(day + timedelta(n), datetime.min.time()) for n in (0, 1))
        yield day, *(int(timezone.make_aware(edge).timestamp()) for edge in edges)
        day += timedelta(1)


def check_run_by_run():
    queued, by_node, hosted, by_type = Counter(), Counter(), Counter(), Counter()
    for each in Run.objects.filter(started_at__isnull=False):
        since, start = max(filter(None, [each.eligible_at, each.submitted_at])), each.started_at
        for day, begins, ends in midnights(since, start):
            seconds = max(min(ends, start.timestamp()) - max(begins, since.timestamp()), 0)
            queued[str(day), "core"] += int(seconds) * each.cores
            queued[str(day), "gpu"] += int(seconds) * each.gpus
        names = hostlist.expand(each.hosts) or ["(none)"]
        for name in names:
            by_node[name] += each.core_seconds / len(names)
            hosted[name] += each.ended_at is not None
        types = dict(part.split("=") if "=" in part else (part, 1) for part in each.owner.gpu_type.split(","))
        for name, count in types.items():
            by_type[name or "(none)"] += each.gpu_seconds * int(count) / sum(map(int, types.values()))
    for kind in ("core", "gpu"):
        found = sums(f"queued_{kind}_seconds", "cluster", more=["--interval", "day"])
        assert {(day, kind): value for (day, _), value in found.items()} == {
            key: value for key, value in (+queued).items() if key[1] == kind
        }
    total = ["--interval", "total"]

    def named(measure, *by):
        return {key[1]: value for key, value in sums(measure, *by, more=total).items()}

    # A day's odd seconds go to a run's first nodes.
    assert named("core_seconds", "node") == pytest.approx(+by_node, abs=Run.objects.count())
    assert named("hosted_runs", "node") == +hosted
    assert named("gpu_seconds", "gpu_type") == pytest.approx(+by_type, abs=len(by_type))
    for measure in ("core_seconds", "gpu_seconds", "runs", "queued_core_seconds", "idle_gpu_seconds"):
        whole = sum(sums(measure, "cluster").values())
        for by in (["node"], ["gpu_type"], ["node", "user", "gpu_type"]):
            assert sum(sums(measure, *by).values()) == whole, (measure, by)
    from_runs = Counter()
    for (day, node), value in sums("core_seconds", "node", more=["--interval", "day"]).items():
        from_runs[day[:7], node] += value
    assert from_runs == sums("core_seconds", "node")
    assert disagreements() == []


@pytest.mark.both
def test_the_real_slurm_sample():
    load(SLURM / "late/sacct-narrow-epoch.txt")
    lines = csv.DictReader((SLURM / "late/sacct-narrow-epoch.txt").open(), delimiter="|")
    assert set(Run.objects.values_list("hosts", flat=True)) - {""} <= {row["NodeList"] for row in lines}
    assert Run.objects.filter(hosts__contains="[").exists()
    check_run_by_run()


@pytest.mark.full
@pytest.mark.both
def test_seeded_synthetic_runs(file, small_blocks):
    random, rows, busy, allocated = Random(15), [], 0, 0
    for number in range(1, 61):
        start = datetime.fromisoformat("2026-01-20") + timedelta(minutes=random.randrange(40_000))
        gpus, kinds = random.choice([(0, ""), (2, "gres/gpu:a100=2,"), (3, "gres/gpu:l40=2,gres/gpu:t4=1,")])
        hours, percent = random.randint(1, 70), random.randint(1, 100 * gpus + 1) - 1
        rows += gpu_job(
            number,
            percent,
            hours=hours,
            gpus=f"{kinds}gres/gpu={gpus}",
            start=start.isoformat(),
            Submit=(start - timedelta(seconds=random.randrange(200_000))).isoformat(),
            NodeList=random.choice(["n1", "n[1-3]", "n[08-11,2],big", "r[1-2]n[1-2]", ""]),
            User=f"user{number % 3}",
        )
        busy, allocated = busy + percent * hours * 36, allocated + gpus * hours * HOUR
    load(file(sacct(*rows)))
    check_run_by_run()
    (row,) = report("--measure", "gpu_efficiency_percent,idle_gpu_seconds", "--interval", "total")
    assert (row["idle_gpu_seconds"], row["gpu_efficiency_percent"]) == (
        allocated - busy,
        round(100 * busy / allocated, 2),
    )
    MonthlyNode.objects.filter(node="big").update(core_seconds=1)
    DailyUsage.objects.filter(busy_gpu_seconds__gt=0).update(busy_gpu_seconds=1)
    assert all(name in " ".join(disagreements()) for name in ("node big", "busy_gpu_seconds"))


def test_zeros_are_idle_only_where_the_cluster_measures(file):
    def efficiency():
        rows = report("--by", "cluster", "--measure", "gpu_efficiency_percent,idle_gpu_seconds")
        return {
            (r["period"], r["cluster"]): (r["gpu_efficiency_percent"], r["idle_gpu_seconds"]) for r in rows
        }

    zeros = file(sacct(*gpu_job(1, 0), *gpu_job(2, 0, start="2026-02-02T10:00")))
    load(zeros, "--cluster", "a"), load(zeros, "--cluster", "b", "--force")
    part = "gres/gpu=1,gres/gpu:a100_3g.20gb=1"
    load(file(sacct(*gpu_job(3, 392), *gpu_job(4, 0, gpus=part))), "--cluster", "a")
    assert efficiency() == {
        ("2026-03", "a"): (49, 4 * HOUR + 8 * 36),
        **dict.fromkeys([("2026-02", "a"), ("2026-02", "b"), ("2026-03", "b")], (None, None)),
    }


def test_json_and_the_other_columns_give_the_same_figures(file):
    row, step = gpu_job(1, 0)
    step |= {"TRESUsageInTot": "", "TRESUsageInAve": "gres/gpumem=1G,gres/gpuutil=50", "NTasks": 4}
    load(file(sacct(row, step)), "--cluster", "text")
    used = [{"type": "gres", "name": name, "count": n} for name, n in (("gpumem", 2**32), ("gpuutil", 200))]
    held = [{"type": "cpu", "count": 8}, {"type": "gres", "name": "gpu", "count": 4}]
    time = {"submission": MARCH_1, "start": MARCH_1, "end": MARCH_1 + HOUR, "elapsed": HOUR}
    steps = [{"step": {"id": "1.batch"}, "time": time, "tres": {"requested": {"total": used}}}]
    one = {"job_id": 1, "time": time, "state": {"current": ["COMPLETED"]}, "tres": {"allocated": held}}
    result = load(file(json.dumps({"jobs": [one | {"user": "user1", "steps": steps}]})), "--cluster", "json")
    assert result.status == 0, result.messages
    assert list(Run.objects.values_list("gpu_busy_seconds", "peak_gpu_memory")) == [(2 * HOUR, 4096)] * 2


@pytest.mark.parametrize("by_money", [True, False])
def test_idle_gpus_rank_first_and_busy_ones_excuse_their_cores(file, admin_client, by_money):
    memory = job(3, "2026-03-02T10:00", 10, AllocTRES="cpu=1,mem=65G,node=1", User="memory")
    rows = [*gpu_job(1, 0, hours=48, User="idle"), *gpu_job(2, 392, hours=96, User="busy")]
    load(file(sacct(*rows, memory, memory | {"JobID": "3.batch", "MaxRSS": "1G"})))
    if by_money:
        rate("0.01"), rate("2", resource="gpu"), rate("0.25", resource="memory")
    else:
        weigh(core="0.01", gpu="2", memory="0.25"), must("reweigh")
    key = "waste_cost" if by_money else "waste_units"
    page = "/admin/waste/?period=2026-03"
    users = csv.DictReader(io.StringIO(admin_client.get(f"{page}&format=csv").text))
    assert [(row["user"], round(float(row[key]), 2)) for row in users] == [
        ("idle", round(48 * (4 * 2 + 8 * 0.01), 2)),
        ("memory", 64 * 10 * 0.25),
        ("busy", round(96 * 0.08 * 2, 2)),
    ]
    runs = admin_client.get(page).context["tables"][1]["rows"]
    assert [row[0]["text"] for row in runs] == ["1", "3", "2"]


@pytest.mark.both
def test_a_type_and_a_node_have_their_own_capacity(file, admin_client):
    nodes = "".join(
        f"NodeName={name} CPUTot=8 Gres=gpu:{kind}:4 State=IDLE Partitions=gpu\n"
        for name, kind in (("g1", "h100"), ("g2", "l40"), ("g3", "l40"))
    )
    load(file(nodes), "--observed-at", "2026-01-01T00:00:00")
    assert dict(GpuCapacity.objects.values_list("gpu_type", "gpus")) == {"h100": 4, "l40": 8}
    waited = {"Submit": "2026-02-01T00:00:00", "NodeList": "g1", "Partition": "one"}
    load(file(sacct(*gpu_job(1, 1, hours=7 * 24, start="2026-02-09T00:00", **waited))))
    down = {"started_at": datetime(2026, 2, 1, tzinfo=UTC), "ended_at": datetime(2026, 2, 15, tzinfo=UTC)}

    def shares():
        return [
            report("--by", by, "--measure", "gpu_utilization_percent")[0]["gpu_utilization_percent"]
            for by in ("cluster", "gpu_type", "node")
        ]

    assert shares() == [8.33, 25, 25]
    page = admin_client.get("/admin/demand/?period=2026-02")
    assert page.context["verdict"].startswith("Nothing is short")
    assert "GPU-hours of default" in admin_client.get("/admin/capacity/?period=2026-02").text
    (hint,) = admin_client.get("/api/v1/usage/?queue=one").json()["hints"]
    assert "share of the whole cluster" in hint and "queue one of cluster default" in hint
    Downtime.objects.create(cluster=Cluster.objects.get(), node="g1", cores=8, gpus=4, **down)
    assert shares() == [10, 50, 50]
    must("setcapacity", "default", "--gpu-type", "h100", "--gpus", "8", "--from", "2026-01-01")
    Node.objects.all().delete()
    assert shares()[1:] == [12.5, None]


@pytest.mark.both
def test_the_runs_on_a_node_between_two_times_can_be_waived(file, admin_client):
    places = {1: "n[01-10]", 2: "n05", 3: "n[1-9],n050", 4: "x,n05", 5: "n[04,06]"}
    rows = [job(n, "2026-03-02T10:00", 2, NodeList=nodes, State="NODE_FAIL") for n, nodes in places.items()]
    load(file(sacct(*rows, job(6, "2026-03-02T13:00", 1, NodeList="n05"))))
    fault = "node=n05&running_from=2026-03-02T11:00&running_to=2026-03-02T11:30"
    listed = admin_client.get(f"/admin/accounting/run/?{fault}").context["cl"].result_list
    assert sorted(each.job_id for each in listed) == ["1", "2", "4"]
    admin_client.post(f"/api/v1/runs/waive/?{fault}", {"reason": "A fault"}, content_type="application/json")
    assert sorted(each.run.job_id for each in Waiver.objects.all()) == ["1", "2", "4"]
    page = admin_client.get("/admin/nodes/?period=2026-03&interval=day&sort=hosted_node_failures").context
    (node, cells), *_ = page["heat"]["rows"]
    assert (node["node"], node["hosted_runs"], [cell["text"] for cell in cells[:3]]) == (
        "n05",
        4,
        ["0", "3", "0"],
    )
    assert admin_client.get("/admin/nodes/?sort=x").status_code == 400


@pytest.mark.both
def test_rebuilding_gives_stored_runs_their_nodes_and_gpu_use(file):
    load(file(sacct(*gpu_job(1, 200, NodeList="n[1-2]"))), "--cluster", "slurm")
    load(file(ge_line()), "--cluster", "ge")
    Run.objects.update(hosts=None, gpu_busy_seconds=None, peak_gpu_memory=None)
    must("rebuildusage")
    assert sums("core_seconds", "node") == {
        ("2026-03", "n1"): 4 * HOUR,
        ("2026-03", "n2"): 4 * HOUR,
        ("2026-03", "node1"): 200,
    }
    assert sums("gpu_efficiency_percent", "cluster") == {("2026-03", "slurm"): 50}
    assert MonthlyNode.objects.get(node="n1").date == date(2026, 3, 1)


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("a*32,b*8", {"a": 32, "b": 8}),
        ("n[08-10]-ib,x", dict.fromkeys(["n08-ib", "n09-ib", "n10-ib", "x"], 1)),
        ("bg[000x011]", {"bg[000x011]": 1}),
        ("n[1-999999]", {"": 1}),
        ("", {"": 1}),
    ],
)
def test_lists_of_hosts(listed, expected):
    each = hosts.ranges(pl.Series([listed])).with_columns(place=pl.int_ranges("count")).explode("place")
    assert dict(each.select(hosts.name(pl.col("first") + pl.col("place")), "weight").iter_rows()) == expected
