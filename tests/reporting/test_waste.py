import random

import pytest

from accounting.models import CostCentre, Run, Waiver
from accounting.usage.resources import Resource
from accounting.usage.sums.rollup import NOTABLY_IDLE
from tests.billing.support import fund, job, rate
from tests.imports.support import load, sacct
from tests.reporting.support import (
    MARKUP,
    cells,
    leader,
    load_crowd,
    load_markup,
    load_spring,
    queries,
    sheets,
)

pytestmark = pytest.mark.django_db
MARCH = "/admin/waste/?period=2026-03"


@pytest.mark.both
def test_idle_hours_and_their_cost(admin_client, file):
    load_spring(file)
    rate("0.50")
    page = admin_client.get(MARCH)
    assert [value for _, value in page.context["figures"]] == ["46.00", "92.0", "0.0", "–", "14.81", "–"]
    assert [row[:3] for row in cells(page)] == [["cy", "45.00", "90.0"], ["ada", "1.00", "2.0"]]
    assert [[*row[:3], row[5]] for row in cells(page, 1)] == [
        ["4", "45.00", "90.0", "10.00"],
        ["2", "1.00", "2.0", "75.00"],
    ]
    Waiver.objects.create(run=Run.objects.get(job_id="4"))
    users, runs = sheets(admin_client.get(f"{MARCH}&group=bio&cluster=default&format=xlsx").content)
    assert [float(rows[1][rows[0].index("waste_cost")]) for rows in (users, runs)] == [0, 0]


@pytest.mark.parametrize(("most_days", "notable_hours"), [(300, 24), (300, 295), (2, 400)])
@pytest.mark.both
def test_the_worst_runs_are_found_behind_days_of_many_small_ones(
    admin_client, file, monkeypatch, most_days, notable_hours
):
    monkeypatch.setitem(NOTABLY_IDLE, Resource.CORE, notable_hours * 3600)
    monkeypatch.setattr("accounting.reporting.waste.MOST_DAYS", most_days)
    chance, jobs = random.Random(6), []
    for cores in range(1, 301):
        # The largest runs have a day to themselves, whose sum is below that of the others' days.
        user = f"alone{cores}" if cores > 290 else "busy"
        day = f"2026-03-{chance.randint(1, 25):02}T10:00"
        jobs.append(job(cores, day, 1, cores, User=user, TotalCPU="00:01:00"))
    load(file(sacct(*jobs)))
    assert [int(row[0]) for row in cells(admin_client.get(MARCH), 1)] == list(range(300, 280, -1))


@pytest.mark.both
def test_a_small_run_at_a_dear_rate_class_outranks_many_larger_ones(admin_client, file):
    idle = {"start": "2026-03-02T10:00", "hours": 1, "TotalCPU": "00:00:01"}
    cheap = [job(number, cores=100 + number, Account="bio", **idle) for number in range(2, 151)]
    load(
        file(sacct(job(1, cores=30, Account="ads", **idle), *cheap, job(151, cores=1, Account="zoo", **idle)))
    )
    rate("1")
    rate("10", rate_class="external")
    for group in ("ads", "bio", "zoo"):
        fund(group, {group: 100})
    CostCentre.objects.filter(code="ads").update(rate_class="external")
    assert [row[:2] for row in cells(admin_client.get(MARCH), 1)[:2]] == [["1", "300.00"], ["150", "250.00"]]


@pytest.mark.both
def test_a_leader_sees_only_their_group(client, file):
    load_spring(file)
    client.force_login(leader("geo"))
    page = client.get(MARCH)
    assert [row[0] for table in (0, 1) for row in cells(page, table)] == ["ada", "2"]
    assert "bio" not in str(sheets(client.get(f"{MARCH}&format=xlsx").content))
    assert client.get(f"{MARCH}&group=bio").context["tables"] == []


def test_names_stay_text(admin_client, file):
    load_markup(file)
    assert b"<b id=x>" not in admin_client.get(MARCH).content
    users, runs = sheets(admin_client.get(f"{MARCH}&format=xlsx").content)
    assert (users[1].count(MARKUP), runs[1].count(MARKUP)) == (2, 3)


def test_queries_do_not_grow(admin_client, file):
    load_spring(file)
    few = queries(admin_client, MARCH)
    load_crowd(file)
    assert queries(admin_client, MARCH) == few


def load_idle_gpus(file):
    """Load 8 H100s that idle for 198 hours on h1, a little on l1, and 1,000 and 10 idle core-hours."""

    def with_gpus(number, hours, gpus, percent, node):
        tres = f"cpu=1,gres/gpu={gpus.partition('=')[2]},gres/gpu:{gpus},node=1"
        row = job(number, "2026-03-02T10:00", hours, AllocTRES=tres, User=node, NodeList=node)
        row |= {"TotalCPU": f"{hours}:00:00"}
        return row, row | {
            "JobID": f"{number}.batch",
            "TRESUsageInTot": f"gres/gpumem=1M,gres/gpuutil={percent}",
        }

    cores = [job(n, "2026-03-02T10:00", 1, n + 1, User=f"u{n}", TotalCPU="01:00:00") for n in (1000, 10)]
    load(file(sacct(*with_gpus(1, 198, "h100=8", 0, "h1"), *with_gpus(2, 1, "l40=1", 90, "l1"), *cores)))


@pytest.mark.parametrize("rates", [{}, {"core": "0.01"}, {"core": "0.01", "l40": "0.05"}])
def test_idle_gpus_without_a_price_are_ranked_by_a_stand_in(admin_client, file, rates):
    load_idle_gpus(file)
    for name, price in rates.items():
        rate(price, **({} if name == "core" else {"resource": "gpu", "gpu_type": name}))
    page = admin_client.get(MARCH)
    assert [row[0] for row in cells(page)] == ["h1", "u1000", "u10", "l1"]
    assert [row[0] for row in cells(page, 1)] == ["1", "1000", "10", "2"]


def test_waste_has_types_and_nodes(admin_client, file):
    load_idle_gpus(file)
    page = admin_client.get(MARCH)
    assert cells(page, 1)[0][-2:] == ["h100", "h1"]
    assert [(row[0], row[3]) for row in cells(page, 2)] == [("h100", "1,584.0"), ("l40", "0.1")]
    assert "1,584.1 idle GPU-hours have no weight" in page.text
    assert [row[:2] for row in cells(admin_client.get(page.context["by_node"]))[:2]] == [
        ["h1", "1,584.0"],
        ["l1", "0.1"],
    ]
    for only in ("gpu_type=l40", "node=l1"):
        page = admin_client.get(f"{MARCH}&{only}")
        assert [[row[0] for row in cells(page, table)] for table in range(3)] == [["l1"], ["2"], ["l40"]]


def test_gpus_that_nothing_measures_do_not_hide_the_worst_runs(admin_client, file, monkeypatch):
    monkeypatch.setattr("accounting.reporting.waste.CANDIDATES", 4)
    load_idle_gpus(file)
    rate("0.01"), rate("2", resource="gpu")
    rows = [
        job(n, "2026-03-02T10:00", 500, AllocTRES="cpu=1,gres/gpu=8,gres/gpu:mi100=8") for n in range(20, 25)
    ]
    steps = [
        row | {"JobID": f"{row['JobID']}.batch", "TRESUsageInTot": "gres/gpumem=0,gres/gpuutil=0"}
        for row in rows
    ]
    load(file(sacct(*rows, *steps)))
    assert [row[0] for row in cells(admin_client.get(MARCH), 1)] == ["1", "1000", "2", "10"]
