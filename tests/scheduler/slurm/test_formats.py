"""Every capture of one real cluster, alone and together."""

import gzip
import json
import random
import re

import pytest

from accounting.models import Run, RunVersion
from scheduler.models import SlurmJob, SlurmStep
from tests.imports.support import SLURM, assert_slurm_truth, load, sacct, slurm_truth, total, usage

pytestmark = pytest.mark.django_db
REFUSED = {
    "jobcomp": "completion log",
    "sacct-default": "needs Submit",
    "sacctmgr-reservation": "reservations",
    "sacctmgr-tres": "not needed",
    "scontrol-partition": "scontrol show node",
    "sreport": "sacct",
}


def load_capture(path):
    return load(path, "--cluster", "orion", *(["--timezone", "UTC"] if "xdmod" in path.name else []))


@pytest.mark.parametrize(
    "name", ["sacct-narrow-delimiter.txt", "sacct-xdmod.txt", "sacct.json.gz", "rest-slurmdb-jobs.json.gz"]
)
def test_each_complete_format_alone(name):
    result = load_capture(SLURM / "late" / name)
    assert (result.status, result.messages) == (0, "")
    assert_slurm_truth()
    assert total("gpu_seconds") == sum(slurm_truth("gpu_seconds").values())
    assert SlurmJob.objects.get(job_id=46).printed_id == "46_9"
    assert Run.objects.get(job_id="23+1").owner.gpu_type == "a100"


@pytest.mark.full
def test_all_captures_in_any_order_give_the_totals_once():
    paths = sorted([*SLURM.glob("early/*"), *SLURM.glob("late/*"), *SLURM.glob("series/0[37]-*")])
    random.Random(1).shuffle(paths)
    for path in paths:
        result = load_capture(path)
        cause = next((cause for name, cause in REFUSED.items() if path.name.startswith(name)), None)
        if cause or (result.status and "-T-" in path.name):
            assert result.status == 1 and (cause or "--truncate") in result.messages, path
        else:
            assert result.status == 0, (path, result.messages)
    assert_slurm_truth()
    assert SlurmJob.objects.count() == Run.objects.count() == 66


def test_snapshots_fill_the_mirror_and_leave_usage_alone():
    for name in (
        "03-squeue-start.txt",
        "03-squeue-all.txt.gz",
        "03-scontrol-job.txt.gz",
        "03-squeue.json.gz",
    ):
        assert (
            load(
                SLURM / "series" / name, "--observed-at", "2026-09-30T23:59:40+02:00", "--cluster", "orion"
            ).status
            == 0
        )
    job = SlurmJob.objects.get(job_id=41)
    assert (job.sched_nodes, job.start_time.timestamp(), job.num_cpus) == ("cn[01,04]", 1790805960, 32)
    assert (job.user_name, job.group_id, job.time_limit, job.priority) == ("dave", 3004, 4, 1)
    assert not Run.objects.exists()
    load(SLURM / "late/sacct-narrow.txt")
    load_capture(SLURM / "series/04-squeue-all.txt.gz")
    job.refresh_from_db()
    assert (job.sched_nodes, job.job_state, RunVersion.objects.count()) == (None, "COMPLETED", 0)
    assert_slurm_truth()


@pytest.mark.parametrize("name", ["late/scontrol-job.txt.gz", "series/14-scontrol-job.txt.gz"])
def test_scontrol_names_stay_names(name):
    load(SLURM / name)
    jobs = {job.job_id: job for job in SlurmJob.objects.all()}
    assert (jobs[16].name, jobs[16].job_state, jobs[16].account) == (
        "x JobState=FAILED Account=cfd",
        "COMPLETED",
        "physics",
    )
    assert (jobs[14].name, jobs[14].comment, jobs[15].name) == (
        "line one\nline two",
        "first\nsecond",
        "=SUM(1,2)",
    )
    assert (jobs[24].printed_id, jobs[24].name, jobs[8].exit_code) == ("23+1", "hetero", "3:0")


def test_json_steps_and_task_masks():
    load(SLURM / "late/sacct.json.gz")
    assert SlurmStep.objects.count() == 77
    assert SlurmJob.objects.get(job_id=48).printed_id == "48_[5-9]"
    run = Run.objects.get(job_id="1")
    assert (run.cpu_seconds, run.peak_memory) == (pytest.approx(2.184, abs=0.01), 101)


def test_newer_json_shows_a_requeue_as_a_flag_on_pending(file):
    document = json.loads(gzip.decompress((SLURM / "late/sacct.json.gz").read_bytes()))
    for job in document["jobs"]:
        state = job["state"]["current"]
        job["state"]["current"] = ["PENDING", state] if state in ("REQUEUED", "RESIZING") else [state]
    load(file(json.dumps(document)))
    assert_slurm_truth()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"jobs": [{"job_id": 1, "time": {', "stops short"),
        ('{"jobs": [{"job_id": 1,, "time": {"start": 1}}, {}, {}, {}]}', "not valid JSON"),
        ('{"jobs": [' + "[" * 70 + "]" * 70 + "]}", "deeper than the limit of 64"),
        ('{"jobs": [' + "[" * 100_000, "deeper than the limit of 64"),
        ('{"jobs": [], "errors": [{"error": "Unable to contact slurmdbd"}]}', "Unable to contact slurmdbd"),
    ],
    ids=range(5),
)
def test_bad_json_is_refused_with_its_cause(file, text, cause):
    result = load(file(text))
    assert result.status == 1 and cause in result.messages


@pytest.mark.parametrize("months", [("09", "10"), ("10", "09")])
def test_truncated_pieces_are_joined(months):
    for month in months * 2:
        result = load(SLURM / f"late/sacct-narrow-T-2026-{month}.txt")
        assert result.status == 0 and "--truncate" in result.messages
    assert_slurm_truth()


def test_a_piece_that_would_shorten_a_run_is_refused():
    load(SLURM / "early/sacct-narrow.txt")
    before = total()
    result = load(SLURM / "late/sacct-narrow-T-2026-10.txt")
    assert (result.status, total()) == (1, before)
    assert "--truncate" in result.messages


@pytest.mark.parametrize("first", ["early/sacct-narrow.txt", "late/sacct-narrow-epoch.txt"])
def test_wrong_zone_is_refused(first):
    load(SLURM / first)
    before = total()
    result = load(SLURM / "late/sacct-xdmod.txt")
    assert (result.status, total()) == (1, before)
    assert "wrong time zone" in result.messages and "-2 h" in result.messages


def test_an_hourly_requeue_is_no_zone_shift(file):
    later = {"Submit": "2026-03-02T11:00:00", "Start": "2026-03-02T12:00:00", "End": "2026-03-02T13:00:00"}
    assert load(file(sacct({"State": "REQUEUED"}))).status == load(file(sacct(later))).status == 0
    assert total() == 7200


def test_missing_duplicates_get_a_warning():
    assert "sacct -D" in load(SLURM / "late/sacct-narrow-no-D.txt").messages
    assert load(SLURM / "late/sacct-narrow-X.txt").messages == ""


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "@@"])
def test_other_delimiters(file, delimiter):
    text = (SLURM / "late/sacct-narrow-delimiter.txt").read_text()
    assert load(file(text.replace("^|^", delimiter))).status == 0
    assert_slurm_truth()
    assert total("gpu_seconds") == 486
    assert SlurmJob.objects.get(job_id=15).name == "=SUM(1,2)"


@pytest.mark.parametrize("name", ["narrow", "narrow-trailing", "narrow-delimiter"])
def test_headerless_needs_columns(file, name):
    header, body = (SLURM / f"late/sacct-{name}.txt").read_text().split("\n", 1)
    assert "--columns" in load(file(body)).messages
    assert load(file(body), "--columns", ",".join(re.findall(r"\w+", header)).lower()).status == 0
    assert_slurm_truth()


def in_columns(**widths):
    """Return the real dump, printed as sacct does without -P."""
    text = (SLURM / "late/sacct-narrow-delimiter.txt").read_text().replace("one\nline", "one\rline")
    titles, *rows = (line.replace("\r", "\n").split("^|^") for line in text.split("\n")[:-1])
    sizes = [widths.get(title, 80 if "TRES" in title else 20) for title in titles]

    def printed(values):
        cells = zip((value.encode() for value in values), sizes, strict=True)
        return b"".join((v.rjust(n) if len(v) <= n else v[: n - 1] + b"+") + b" " for v, n in cells) + b"\n"

    return b"".join(map(printed, [titles, ["-" * size for size in sizes], *rows]))


def test_fixed_width_loads_unless_a_counted_value_is_cut(file):
    result = load(file(in_columns(Account=8)))
    assert result.status == 1 and "Account is cut to 'chemist+'" in result.messages
    assert load(file(in_columns(State=10, NodeList=5))).status == 0
    assert_slurm_truth()
    assert SlurmJob.objects.get(job_id=14).name == "line one\nline two"
    assert (Run.objects.get(job_id="17").outcome, SlurmJob.objects.get(job_id=1).nodes) == ("cancelled", None)


def test_gpus_count_once_by_type(file):
    lists = ["gres/gpu:t4=1,gres/gpu:l40=2", "gres/gpu=2,gres/gpu:t4=2", "gres/gpu=4,gres/gpumem=80G"]
    load(
        file(
            sacct(
                *(
                    {"JobID": n, "User": f"user{n}", "AllocTRES": f"cpu=1,{text}"}
                    for n, text in enumerate(lists, 1)
                )
            )
        )
    )
    assert usage("user", measure="gpu_seconds") == {"user1": 3 * 3600, "user2": 2 * 3600, "user3": 4 * 3600}
    assert [run.owner.gpu_type for run in Run.objects.order_by("id")] == ["l40=2,t4=1", "t4", ""]


def test_joined_dumps_count_as_they_do_one_by_one(file):
    dumps = [(SLURM / f"late/sacct-narrow-T-2026-{month}.txt").read_text() for month in ("09", "10", "09")]
    load(file("".join(dumps)), "--cluster", "joined")
    for dump in dumps:
        load(file(dump), "--cluster", "apart", "--force")
    found = usage("cluster", "period")
    assert {period: n for (name, period), n in found.items() if name == "joined"} == {
        period: n for (name, period), n in found.items() if name == "apart"
    }
