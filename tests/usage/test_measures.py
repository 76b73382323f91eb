"""Each measure and dimension, on loaded data, against figures worked out independently."""

from datetime import date

import pytest
from django.core.management import CommandError

from accounting.models import Account, Run, Waiver
from scheduler.models import Cluster
from tests.billing.support import fund, job, rate
from tests.imports.support import load, report, sacct
from tests.usage.rows import capacity

pytestmark = pytest.mark.django_db
HOUR = 3600
# The first is read from monthly sums, the second from daily ones or from the runs.
PERIODS = [("--period", "2026-03"), ("--from", "2026-03-02", "--to", "2026-03-20", "--interval", "total")]


@pytest.fixture(autouse=True)
def runs(file):
    load(
        file(
            sacct(
                job(
                    1,
                    "2026-03-02T10:00",
                    2,
                    4,
                    Submit="2026-03-02T08:00:00",
                    Eligible="2026-03-02T09:50:00",
                    TimelimitRaw=240,
                )
                | {"TotalCPU": "06:00:00", "AllocTRES": "cpu=4,mem=8G,node=2,gres/gpu=1"},
                job("1.0", "2026-03-02T10:00", 2, User="", MaxRSS="1G"),
                job(
                    2,
                    "2026-03-03T10:00",
                    1,
                    1,
                    Submit="2026-03-03T09:00:00",
                    State="FAILED",
                    TimelimitRaw=60,
                    User="user2",
                ),
                job(
                    3,
                    "2026-03-04T10:00",
                    5,
                    20,
                    Submit="2026-03-04T09:58:00",
                    Account="bio",
                    TotalCPU="10:00:00",
                ),
            )
        )
    )


@pytest.mark.parametrize("period", PERIODS)
@pytest.mark.both
def test_measures(period):
    capacity(date(2026, 1, 1), 10, on="default", gpus=1)
    (row,) = report("--by", "cluster", "--measure", "all", *period)
    hours = 743 if "--period" in period else 19 * 24
    assert {key: value for key, value in row.items() if key not in ("period", "cluster")} == {
        "runs": 3,
        "core_seconds": 109 * HOUR,
        "gpu_seconds": 2 * HOUR,
        "node_seconds": 4 * HOUR,
        "memory_mib_seconds": 16 * 1024 * HOUR,
        "billing_seconds": None,
        "utilization_percent": round(100 * 109 / (10 * hours), 2),
        "gpu_utilization_percent": round(100 * 2 / hours, 2),
        "active_users": 2,
        "wait_mean_seconds": (600 + 3600 + 120) / 3,
        "wait_median_seconds": 600,
        "wait_p90_seconds": 3600,
        "expansion_factor": 1.15,
        "cpu_efficiency_percent": round(100 * 16 / 108, 2),
        "memory_efficiency_percent": 25,
        "time_limit_use_percent": 60,
        "failure_percent": 33.33,
        "idle_core_seconds": 92 * HOUR,
        "cost": None,
        "idle_cost": None,
        "units": "109",
        "gpu_efficiency_percent": None,
        "idle_gpu_seconds": None,
        "idle_memory_mib_seconds": 12 * 1024 * HOUR,
        "wasted_core_seconds": 92 * HOUR,
        "waste_units": "92",
        "waste_cost": None,
        "queued_core_seconds": 600 * 4 + 3600 + 120 * 20,
        "queued_gpu_seconds": 600,
        "queued_cpu_only_core_seconds": 3600 + 120 * 20,
    }


@pytest.mark.both
def test_an_unknown_value_is_no_zero():
    (row,) = report("--user", "user2", "--measure", "cpu_efficiency_percent,memory_efficiency_percent")
    assert (row["cpu_efficiency_percent"], row["memory_efficiency_percent"]) == (None, None)


@pytest.mark.parametrize("period", PERIODS)
@pytest.mark.parametrize("measure", ["wait_mean_seconds", "wait_median_seconds"])
@pytest.mark.both
def test_size_and_length(period, measure):
    rows = report("--by", "size,length", "--measure", measure, *period)
    assert [(row["size"], row["length"], row["core_seconds"] / HOUR, row[measure]) for row in rows] == [
        ("1", "1-4h", 1, 3600),
        ("2-4", "1-4h", 8, 600),
        ("17-64", "4-12h", 100, 120),
    ]
    assert [row["runs"] for row in report("--length", "1-4h", "--outcome", "failed", *period)] == [1]


@pytest.mark.parametrize("period", PERIODS)
@pytest.mark.both
def test_cost_and_cost_centres(period):
    rate("0.10"), rate(3, resource="gpu"), rate("0.20", "2026-03-04")
    fund("geo", {"a": 75, "b": 25})
    Waiver.objects.create(run=Run.objects.get(job_id="2"))
    rows = report("--by", "cost_centre", "--measure", "cost,idle_cost", *period)
    assert [
        (row["cost_centre"], row["core_seconds"] / HOUR, row["cost"], row["idle_cost"]) for row in rows
    ] == [
        ("(none)", 100, "20.00", "18.00"),
        ("a", 6.75, "5.10", "0.15"),
        ("b", 2.25, "1.70", "0.05"),
    ]
    assert sum(row["runs"] for row in rows) == 3


@pytest.mark.both
def test_account_tree(admin_client):
    for name, parent in {"geo": "earth", "earth": "science", "science": "root"}.items():
        Account.objects.create(cluster=Cluster.objects.get(), name=name, parent=parent)
    rows = report("--by", "top_account,parent_account")
    assert [(row["top_account"], row["parent_account"], row["runs"]) for row in rows] == [
        ("bio", "(none)", 1),
        ("science", "earth", 2),
    ]
    found = admin_client.get("/api/v1/runs/?top_account=science&size=2-4").json()["results"]
    assert [run["job_id"] for run in found] == ["1"]


def test_a_measure_without_meaning_by_submission_is_refused():
    with pytest.raises(CommandError, match="cost has no meaning"):
        report("--basis", "submission", "--measure", "cost")
