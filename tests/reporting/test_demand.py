"""The verdict and rows of the demand page, on a synthetic cluster with 4 H100s and 96 L40s."""

import pytest

from tests.billing.issued import must
from tests.billing.support import job
from tests.imports.support import ge_line, load, report, sacct
from tests.reporting.support import csv_rows, leader
from tests.support.databases import built_once
from tests.usage.rows import report as whole_report

pytestmark = pytest.mark.django_db
PAGE = "/admin/demand/?period=2026-02"
DAYS = 28


@pytest.fixture(autouse=True)
@built_once
def nodes(file):
    lines = (
        "NodeName=h1 CPUTot=8 Gres=gpu:h100:4 State=IDLE Partitions=gpu\n"
        "NodeName=l1 CPUTot=92 Gres=gpu:l40:96 State=IDLE Partitions=gpu\n"
        "NodeName=c1.example.org CPUTot=900 State=IDLE Partitions=batch\n"
        "NodeName=f1.example.org CPUTot=10 State=IDLE Partitions=fat\n"
    )
    load(file(lines), "--observed-at", "2026-01-01")


def run(number, day, days, *, since=None, gpus="", cores=1, **more):
    """Return a job that runs from a day of February, and has waited since another."""
    tres = f"cpu={cores},node=1"
    if gpus:
        kind, _, count = gpus.rpartition("=")
        tres += f",gres/gpu={count}" + f",gres/gpu:{gpus}" * bool(kind)
    place = {"NodeList": "h1", "Partition": "gpu", "Submit": f"2026-02-{since or day:02}T00:00:00"}
    return job(number, f"2026-02-{day:02}T00:00", 24 * days, cores, AllocTRES=tres, **place | more)


def shares(client, address=PAGE):
    keys = ("used_percent", "queued_percent")
    return {
        (row["part"], row["resource"]): tuple(float(row[key]) if row[key] else None for key in keys)
        for row in csv_rows(client.get(f"{address}&format=csv"))
    }


@pytest.mark.both
def test_a_full_type_is_short_beside_idle_ones(admin_client, file):
    runs = (run(n, 4 * n + 1, 4, since=max(4 * n - 3, 1), gpus="h100=4") for n in range(7))
    load(file(sacct(*(each | {"JobID": n} for n, each in enumerate(runs, 1)))))
    assert admin_client.get(PAGE).context["verdict"] == (
        "More GPUs of type h100 on default: on average, runs that waited while these were full asked for "
        f"{100 * 24 / DAYS:.1f}% of them."
    )


@pytest.mark.parametrize(
    "runs",
    [
        [run(1, 1, 28, gpus="h100=1"), *(run(n, 27, 1, since=1, gpus="l40=1") for n in range(2, 90))],
        [run(1, 1, 28, gpus="l40=80"), run(2, 27, 1, since=1, gpus="l40=16")],
    ],
)
def test_waits_beside_free_gpus_are_no_shortage(admin_client, file, runs):
    load(file(sacct(*runs)))
    verdict = admin_client.get(PAGE).context["verdict"]
    assert verdict.startswith("Nothing is short")
    assert "Runs waited for GPUs of type l40 on default on days when some were free" in verdict


def test_a_full_queue_is_short_beside_idle_ones(admin_client, file):
    fat = {"cores": 10, "Partition": "fat", "NodeList": "f1"}
    load(file(sacct(run(1, 1, 14, **fat), run(2, 15, 14, since=1, **fat))))
    assert admin_client.get(PAGE).context["verdict"].startswith("More cores of queue fat on default: ")


def test_what_ran_nothing_has_a_row(admin_client, client, file):
    load(file(sacct(run(1, 1, 14, cores=900, Partition="batch", NodeList="c1"))))
    idle = [("all", "GPUs"), ("type h100", "GPUs"), ("type l40", "GPUs"), ("queue gpu", "GPUs")]
    assert shares(admin_client) == {
        ("all", "cores"): (round(100 * 450 / 1010, 2), 0),
        ("queue batch", "cores"): (50, 0),
        **dict.fromkeys([*idle, ("queue gpu", "cores"), ("queue fat", "cores")], (0, 0)),
    }
    expected = {"c1": 50, "f1.example.org": 0, "h1": 0, "l1": 0}
    page = csv_rows(admin_client.get("/admin/nodes/?period=2026-02&format=csv"))
    for rows in (page, report("--by", "node")):
        assert {row["node"]: float(row["utilization_percent"]) for row in rows} == expected
    rows = admin_client.get("/api/v1/usage/?by=gpu_type&measure=gpu_utilization_percent").json()["rows"]
    assert [(row["gpu_type"], row["gpu_utilization_percent"]) for row in rows[1:]] == [
        ("h100", 0),
        ("l40", 0),
    ]
    client.force_login(leader("geo"))
    assert [row["node"] for row in client.get("/api/v1/usage/?by=node").json()["rows"]] == ["c1"]


def test_types_are_not_called_idle_where_runs_name_none(admin_client, file):
    load(file(sacct(run(1, 1, 14, gpus="4"))))
    assert not any(part.startswith("type") for part, _ in shares(admin_client))
    assert any("name no GPU type" in hint for hint in admin_client.get(PAGE).context["hints"])


def test_a_type_is_unknown_where_it_ran_before_its_capacity(admin_client, file):
    load(file(sacct(run(1, 3, 26, since=1, gpus="b200=4"))))
    must("setcapacity", "default", "--gpu-type", "b200", "--gpus", "4", "--from", "2026-02-22")
    assert shares(admin_client)["type b200", "GPUs"] == (None, None)
    assert admin_client.get(PAGE).context["verdict"] == (
        "Whether GPUs of type b200 on default are short is unknown until they have a capacity."
    )


def test_a_queue_without_a_capacity_has_no_percentages_and_no_hint(admin_client, file):
    load(file(sacct(run(1, 1, 14, Partition="other"))))
    assert shares(admin_client)["queue other", "cores"] == (None, None)
    assert admin_client.get(PAGE).context["hints"] == []
    assert len(whole_report("--queue other")["hints"]) == 1


def test_unknown_waits_are_not_an_empty_queue(admin_client, file):
    load(file(ge_line(submit=0)), "--cluster", "ge")
    must("setcapacity", "ge", "--cores", "2", "--from", "2026-01-01")
    address = "/admin/demand/?period=2026-03&cluster=ge"
    assert shares(admin_client, address)["all", "cores"][1] is None
    assert "is unknown, as no run has a time of submission" in admin_client.get(address).context["verdict"]


def test_a_period_without_usage_has_no_verdict(admin_client):
    page = admin_client.get(PAGE).context
    assert (page["verdict"], page["hints"]) == ("", ["No usage matches this report."])


def test_a_calm_year_does_not_hide_the_last_shortage(admin_client, file):
    load(file(sacct(run(1, 1, 14, gpus="h100=4"), run(2, 15, 14, since=11, gpus="h100=4"))))
    verdict = admin_client.get("/admin/demand/?period=2026").context["verdict"]
    assert verdict.startswith("More GPUs of type h100 on default, in 2026-02: ") and "14.3%" in verdict


def test_nodes_are_not_called_idle_where_runs_name_none(file):
    load(file(sacct(run(1, 1, 14), without=["NodeList"])))
    found = whole_report("--by node")
    assert [row["node"] for row in found["rows"]] == ["(none)"]
    assert "name no node" in found["hints"][0]
