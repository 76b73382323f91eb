import itertools
import json
from collections import Counter
from datetime import UTC, datetime
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from accounting.backfill.models import Snapshot
from accounting.billing.models import Closing, StatementLine
from accounting.billing.reconciling import disagreements
from accounting.example.backfill import simulate
from accounting.example.operations import GRID_ENGINE_MACHINE, SLURM_MACHINES, load_example
from accounting.example.workload import finished_jobs, submitted_jobs
from accounting.imports.models import Import
from scheduler.models import Cluster


def report_rows(*command):
    output = StringIO()
    call_command(*command, "--format=json", stdout=output)
    return json.loads(output.getvalue())["rows"]


def assert_no_node_is_shared(machine, jobs, end):
    for node in range(machine.nodes):
        stays = sorted((job.started, end(job)) for job in jobs if job.nodes >> node & 1)
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(stays))
    assert all(job.nodes.bit_count() * machine.cores_per_node == job.cores for job in jobs)
    assert max(job.nodes for job in jobs) < 2**machine.nodes


@pytest.mark.parametrize("machine", SLURM_MACHINES, ids=lambda machine: machine.name)
def test_neither_runs_nor_plans_share_a_node(machine):
    finished, queues = simulate(machine, submitted_jobs(machine, 0), range(86_400, 60 * 86_400, 86_400))

    assert_no_node_is_shared(machine, finished, lambda job: job.ended)
    assert all(job.submitted < job.started and job.elapsed <= job.time_limit for job in finished)
    assert {job.backfilled for job in finished} == {True, False}
    assert any(queue.pending for queue in queues)
    for queue in filter(lambda queue: queue.running, queues):
        assert_no_node_is_shared(machine, queue.running + queue.pending, lambda job: job.deadline)
        assert all(job.started > queue.at for job in queue.pending)


def test_jobs_never_need_more_cores_than_there_are():
    machine = GRID_ENGINE_MACHINE
    jobs = list(itertools.islice(finished_jobs(machine, start=0), 10_000))
    changes = sorted([(job.started, job.cores) for job in jobs] + [(job.ended, -job.cores) for job in jobs])

    assert max(itertools.accumulate(change for _, change in changes)) <= machine.cores
    assert all(job.submitted < job.started for job in jobs)
    assert [job.ended for job in jobs] == sorted(job.ended for job in jobs)
    assert jobs[:100] == list(itertools.islice(finished_jobs(machine, start=0), 100))


@pytest.mark.full
def test_the_example_is_a_busy_year_with_plans_and_loads_once(db):
    imports = load_example(now=datetime(2025, 3, 31, 20, tzinfo=UTC))
    rows, plans = report_rows("usagereport", "--by=cluster"), report_rows("backfillreport")
    started = [row for row in plans if row["start"]]

    assert len(imports) == 3
    assert [entry.file_name for entry in Import.objects.all() if entry.rejected or entry.warnings] == []
    assert (rows[0]["period"], rows[-1]["period"]) == ("2024-04", "2025-03")
    assert list(Counter(row["cluster"] for row in rows).values()) == [12] * 3
    assert [row for row in rows if not 50 <= row["utilization_percent"] <= 85] == []
    assert {row["cluster"] for row in rows if row["gpu_seconds"]} == {"synthetic-gpu"}
    assert Snapshot.objects.count() == 25
    assert len(started) > len(plans) / 2 > 24
    assert {row["nodes"] == row["planned_nodes"] for row in started} == {True, False}
    assert [str(closing) for closing in Closing.objects.all()][::9] == ["2025-01", "2024-04"]
    assert set(StatementLine.objects.values_list("kind", flat=True)) == {
        "usage",
        "credit",
        "adjustment",
        "manual",
    }
    assert disagreements() == []
    assert load_example(now=datetime(2025, 5, 1, tzinfo=UTC)) == []


def test_the_example_stays_out_of_real_data(db):
    Cluster.objects.create(name="orion")

    with pytest.raises(CommandError, match="real clusters"):
        call_command("loadexample")
    assert Cluster.objects.count() == 1
