"""A job that was cancelled while it waited is no run, and has no wait."""

import json

import pytest

from accounting.usage.models import Run
from tests.imports.support import MARCH_1, ge_line, load, report, sacct, total

pytestmark = pytest.mark.django_db
ALLOCATED = {"NodeList": "n01", "AllocTRES": "cpu=1,mem=8G,node=1"}
NO_TIME = {"Start": "2026-03-04T09:00:00", "End": "2026-03-04T09:00:00", "Elapsed": "00:00:00"}
CANCELLED = ALLOCATED | NO_TIME | {"JobID": "2", "State": "CANCELLED by 1001", "NodeList": "None assigned"}
FAILED_AT_ONCE = ALLOCATED | NO_TIME | {"JobID": "3", "State": "FAILED", "Start": "2026-03-02T10:00:00"}
FAILED_AT_ONCE["End"] = FAILED_AT_ONCE["Start"]


def started():
    return set(Run.objects.filter(started_at__isnull=False).values_list("job_id", flat=True))


@pytest.mark.parametrize("without", [(), ("NodeList",), ("NodeList", "AllocTRES"), ("State",), ("Elapsed",)])
def test_a_start_that_equals_the_end_is_no_start(file, without):
    load(file(sacct(ALLOCATED, CANCELLED, FAILED_AT_ONCE, without=without)))

    (row,) = report("--by", "cluster", "--measure", "runs,wait_mean_seconds")
    assert (row["runs"], row["wait_mean_seconds"], started()) == (2, 3600, {"1", "3"})


def test_in_json(file):
    def job(number, state, nodes):
        times = {"submission": MARCH_1, "start": MARCH_1 + 60, "end": MARCH_1 + 60, "elapsed": 0}
        tres = {"allocated": [{"type": "cpu", "count": 4}]}
        return {"job_id": number, "user": "u", "state": {"current": state}, "nodes": nodes} | {
            "time": times,
            "tres": tres,
        }

    load(file(json.dumps({"jobs": [job(1, "CANCELLED", "None assigned"), job(2, "CANCELLED", "n01")]})))
    assert started() == {"2"}


@pytest.mark.parametrize("order", [1, -1])
def test_the_dump_with_nodes_decides_in_either_order(file, order):
    jobs = (CANCELLED | {"State": "FAILED"}, CANCELLED | {"JobID": "3", "NodeList": "n01"})
    for dump in [sacct(*jobs, without=["NodeList"]), sacct(*jobs)][::order]:
        load(file(dump))
    assert (started(), total("runs")) == ({"3"}, 1)


def test_a_piece_of_no_length_leaves_a_cancelled_run_whole(file):
    piece = {"State": "CANCELLED", "Start": "2026-03-02T11:00:00", "Elapsed": "00:00:00"}
    load(file(sacct({"State": "CANCELLED"})), file(sacct(piece)))
    assert total() == 3600


def test_grid_engine_gives_such_a_job_no_start(file):
    load(file(ge_line(1) + ge_line(2, start=0, wallclock=0, failed=100)))
    assert (started(), total("runs")) == ({"1"}, 1)
