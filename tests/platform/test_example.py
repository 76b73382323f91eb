import itertools
import json
from collections import Counter
from datetime import UTC, datetime
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from accounting.example.operations import MACHINES, load_example
from accounting.example.workload import finished_jobs
from scheduler.models import Cluster


@pytest.mark.parametrize("machine", [machine for machine, _ in MACHINES], ids=lambda machine: machine.name)
def test_jobs_never_need_more_cores_than_there_are(machine):
    jobs = list(itertools.islice(finished_jobs(machine, start=0), 10_000))
    changes = sorted([(job.started, job.cores) for job in jobs] + [(job.ended, -job.cores) for job in jobs])

    assert max(itertools.accumulate(change for _, change in changes)) <= machine.cores
    assert all(job.submitted < job.started for job in jobs)
    assert [job.ended for job in jobs] == sorted(job.ended for job in jobs)
    assert jobs[:100] == list(itertools.islice(finished_jobs(machine, start=0), 100))


@pytest.mark.sqlite
def test_the_example_is_a_busy_year_and_loads_once(db):
    imports = load_example(now=datetime(2025, 3, 31, 20, tzinfo=UTC))
    output = StringIO()
    call_command("usagereport", "--by=cluster", "--format=json", stdout=output)
    rows = json.loads(output.getvalue())["rows"]

    assert [(entry.rejected, entry.warnings) for entry in imports] == [(0, [])] * 3
    assert (rows[0]["period"], rows[-1]["period"]) == ("2024-04", "2025-03")
    assert list(Counter(row["cluster"] for row in rows).values()) == [12] * 3
    assert [row for row in rows if not 50 <= row["utilization_percent"] <= 85] == []
    assert {row["cluster"] for row in rows if row["gpu_seconds"]} == {"synthetic-gpu"}
    assert load_example(now=datetime(2025, 5, 1, tzinfo=UTC)) == []


def test_the_example_stays_out_of_real_data(db):
    Cluster.objects.create(name="orion")

    with pytest.raises(CommandError, match="real clusters"):
        call_command("loadexample")
    assert Cluster.objects.count() == 1
