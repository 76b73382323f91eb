import json

import pytest

from accounting.models import Run
from scheduler.models import Cluster, GEJob
from tests.imports.support import GRID_ENGINE, MARCH_1, ge_line, load, total

pytestmark = pytest.mark.django_db


def as_json(number, **changes):
    times = {"submission_time": MARCH_1, "start_time": MARCH_1 + 60, "end_time": MARCH_1 + 160}
    record = {name: seconds * 10**6 + 999 for name, seconds in times.items()}
    record |= {"job_number": number, "slots": 2, "group": "geo", "failed": 0, "exit_status": 0}
    record["usage"] = {"rusage": {"ru_wallclock": 100}, "eusage": {"cpu": 1.5, "maxrss": 2**30}}
    return json.dumps(record | changes) + "\n"


def test_one_file_can_span_every_dialect(file):
    old = ge_line(1, category="-l cpu=24:00:00").removesuffix(":0:0\n") + "\n"
    milliseconds = {"submit": MARCH_1 * 1000, "start": (MARCH_1 + 60) * 1000, "end": (MARCH_1 + 160) * 1000}
    univa = (
        ge_line(3, **milliseconds, wallclock=99.6).strip()
        + ":NONE:NONE:5:4:login:/tmp:qsub a\xffb:100.2:7:x:y\n"
    )
    result = load(file((old + ge_line(2) + univa + as_json(4) + as_json(2)).encode("latin-1")))
    assert (result.status, result.counts["new"], total()) == (0, 4, 800)
    jobs = {job.ge_job_number: job for job in GEJob.objects.all()}
    assert (jobs[1].ge_category, jobs[1].ge_maxvmem, jobs[1].ge_arid) == ("-l cpu=24:00:00", 4096, None)
    assert (jobs[3].ge_submit_cmd, jobs[3].ge_wallclock, jobs[3].ge_ioops) == ("qsub a:b", 100.2, 7)
    assert {job.ge_start_time.timestamp() for job in jobs.values()} == {MARCH_1 + 60}
    assert Run.objects.get(job_id="4").peak_memory == 1024


def test_bad_json_lines_are_rejected_one_by_one(file):
    deep = json.loads("[" * 70 + "]" * 70)
    lines = [
        as_json(1, job_name="\ud800"),
        "{broken\n",
        as_json(3, slots=[2]),
        as_json(4, x=deep),
        as_json(5)[:40],
    ]
    result = load(file("".join(lines)))
    assert (result.counts["new"], result.counts["rejected"]) == (1, 3)
    assert all(
        cause in result.messages for cause in ("not valid JSON", "slots '[2]'", "limit of 64", "half-written")
    )


def test_gpus_come_from_the_consumable_that_the_cluster_names():
    assert "name that consumable" in load(GRID_ENGINE / "accounting").messages
    assert total("gpu_seconds") == 0
    records = [
        line.split(":")
        for line in (GRID_ENGINE / "accounting").read_text("latin-1").splitlines()
        if "gpu=2" in line
    ]
    for per_slot in (True, False):
        Cluster.objects.update(gpu_consumable="gpu", gpus_per_slot=per_slot)
        assert load(GRID_ENGINE / "accounting").counts["updated"] == (len(records) if per_slot else 1)
        assert total("gpu_seconds") == sum(2 * int(r[13]) * (int(r[34]) if per_slot else 1) for r in records)
    assert total() == 1687


@pytest.mark.parametrize("name", ["reporting", "qacct-j.txt", "qacct-g.txt", "qacct-total.txt", "qstat.xml"])
@pytest.mark.parametrize("format", ["auto", "gridengine"])
def test_sources_that_would_make_a_bill_wrong_are_refused(name, format):
    result = load(GRID_ENGINE / name, "--format", format)
    assert result.status == 1 and "common/accounting" in result.messages
