"""What the scheduler did not measure is unknown, and never 0, in rows, totals, pages and files."""

import pytest

from tests.billing.support import job, rate
from tests.imports.support import ge_line, load, sacct
from tests.reporting.support import csv_rows
from tests.usage.rows import report

pytestmark = pytest.mark.django_db
MARCH = "period=2026-03"
CPU = ("idle_core_seconds", "wasted_core_seconds", "idle_cost")
WASTE = ("waste_cost", "waste_units")
OTHERS = (
    *("idle_memory_mib_seconds", "memory_mib_seconds", "node_seconds", "billing_seconds"),
    *("queued_core_seconds", "queued_gpu_seconds", "queued_cpu_only_core_seconds"),
)


def run(number=1, **more):
    return job(number, "2026-03-02T10:00", 1, 4, **more)


def unknown(rows, keys):
    return [{key for key in keys if row[key] in (None, "")} for row in rows]


@pytest.fixture(autouse=True)
def rates():
    rate("1")


def test_nothing_measured_is_unknown_everywhere(admin_client, file):
    load(file(ge_line(submit=0, cpu=0)))
    keys = {*CPU, *WASTE, *OTHERS}
    address = f"/api/v1/usage/?{MARCH}&measure=all"
    for found in (report("--measure all"), admin_client.get(address).json()):
        assert unknown(found["rows"] + found["totals"], keys) == [keys, keys]
    assert unknown(csv_rows(admin_client.get(f"{address}&format=csv")), keys) == [keys]
    figures = dict(admin_client.get("/admin/group/?name=geo&tab=usage").context["figures"])
    assert [text for name, text in figures.items() if name.startswith(("Idle", "Cost of waste"))] == [
        "–",
        "–",
    ]
    figures = dict(admin_client.get(f"/admin/waste/?{MARCH}").context["figures"])
    assert {name for name, text in figures.items() if text != "–"} == {"Idle GPU-hours"}  # It held no GPU.


def test_unmeasured_gpus_leave_the_waste_of_busy_cores_unknown(file):
    load(file(sacct(run(AllocTRES="cpu=4,gres/gpu=1", TotalCPU="04:00:00"))))
    assert unknown(report("--measure all")["rows"], {"idle_gpu_seconds", *CPU, *WASTE}) == [
        {"idle_gpu_seconds", *WASTE}
    ]


def test_a_measured_zero_stays_zero(file):
    busy = run(AllocTRES="cpu=4,mem=1G,node=1", TotalCPU="04:00:00")
    load(file(sacct(busy, busy | {"JobID": "1.batch", "MaxRSS": "1G"})))
    found = report("--measure all --period 2026-Q1")
    keys = (*CPU, *WASTE, "idle_gpu_seconds", "idle_memory_mib_seconds", "queued_core_seconds")
    assert {float(found["rows"][0][key]) for key in keys} == {0}
    assert found["totals"][0]["idle_core_seconds"] == 0


def test_idle_memory_without_a_price_does_not_make_unknown_waste_zero(admin_client, file):
    row = run(AllocTRES="cpu=4,mem=1000G,node=1")
    other = run(2, User="other", AllocTRES="cpu=4,node=1", TotalCPU="01:00:00")
    load(file(sacct(row, row | {"JobID": "1.batch", "MaxRSS": "1G"}, other)))
    users, runs = admin_client.get(f"/admin/waste/?{MARCH}").context["tables"]
    for table in (users, runs):
        assert [[cell["text"] for cell in row[1:3]] for row in table["rows"]] == [["3.00", "3.0"], ["–", "–"]]


def test_without_a_capacity_nothing_is_known_to_be_idle(admin_client, file):
    load(file(sacct(run(NodeList="n1"))))
    (row,) = csv_rows(admin_client.get(f"/admin/capacity/?{MARCH}&format=csv"))
    keys = {f"{part}_core_seconds" for part in ("idle", "down", "set_aside", "excess", "total")}
    assert unknown([row], keys) == [keys]
    heat = admin_client.get("/admin/nodes/?period=2026-Q1&sort=utilization_percent").context["heat"]
    assert [cell["text"] for cell in heat["rows"][0][1]] == ["–"] * 3
