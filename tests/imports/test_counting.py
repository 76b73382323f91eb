"""The counting rules, one case each."""

from datetime import UTC, datetime

import pytest

from accounting.models import Run
from scheduler.models import SlurmJob, SlurmStep
from tests.imports.support import MARCH_1, SLURM, assert_slurm_truth, ge_line, load, sacct, total, usage

pytestmark = pytest.mark.django_db
RUNNING = {"State": "RUNNING", "End": "Unknown"}


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(("wallclock", "seconds"), [("0", 200), ("90", 180), ("90.5", 182), ("90.49", 180)])
def test_grid_engine_counts_wallclock(file, wallclock, seconds):
    load(file(ge_line(wallclock=wallclock)))
    assert total() == seconds


def test_grid_engine_run_without_a_start_or_end_has_no_usage(file):
    result = load(file(ge_line(1, start=0, failed=26) + ge_line(2, end=0, wallclock=0, failed=19)))
    assert (result.status, Run.objects.count(), total()) == (0, 2, 0)


@pytest.mark.both
def test_parallel_task_is_kept_until_its_job_arrives(file):
    load(file(ge_line(pe="1.node2", submit=0, start=MARCH_1 + 70, cpu=10)))
    assert total() == 0
    load(file(ge_line(cpu=1) + ge_line(start=MARCH_1 + 9000, end=MARCH_1 + 9100, cpu=2)))
    assert (total(), [run.cpu_seconds for run in Run.objects.order_by("id")]) == (400, [11, 2])


@pytest.mark.parametrize("column", ["JobID", "Submit", "Start", "NCPUS"])
def test_dump_without_a_needed_column_is_refused_with_a_command(file, column):
    result = load(file(sacct({}, without=[column])))
    assert result.status == 1
    assert f"needs {column}" in result.messages and "sacct -a -D -p --delimiter" in result.messages


@pytest.mark.both
def test_the_later_finished_record_wins_unless_it_is_a_part(file):
    load(file(sacct({})))
    assert load(file(sacct({"Account": "bio", "NCPUS": 2}))).counts["updated"] == 1
    assert usage("group") == {"bio": 7200}
    part = {"Account": "bio", "NCPUS": 2, "End": "2026-03-02T10:30:00", "Elapsed": "00:30:00"}
    assert load(file(sacct(part))).counts["unchanged"] == 1
    assert usage("group") == {"bio": 7200}


@pytest.mark.both
def test_a_source_with_fewer_fields_blanks_none(file):
    load(file(sacct({"Elapsed": "00:40:00", "AllocTRES": "cpu=1,gres/gpu=2", "TotalCPU": "10:00"})))
    result = load(file(sacct({"TotalCPU": "00:00:00"}, without=["Account", "Elapsed"])))
    assert result.counts["unchanged"] == 1
    assert (usage("group"), total("gpu_seconds"), Run.objects.get().cpu_seconds) == ({"geo": 2400}, 4800, 600)


@pytest.mark.parametrize("first", ["JobID", "JobIDRaw", "neither"])
@pytest.mark.both
def test_printed_and_raw_ids_find_the_same_runs(file, first):
    text = (SLURM / "late/sacct-narrow.txt").read_text()
    dumps = {"neither": file(text)}
    for index, dropped in enumerate(["JobID", "JobIDRaw"]):
        rows = (line.split("|") for line in text.splitlines())
        lines = ("|".join(row[:index] + row[index + 1 :] if len(row) > 1 else row) for row in rows)
        dumps[dropped] = file("\n".join(lines) + "\n")
    for path in [dumps.pop(first), *reversed(dumps.values())]:
        assert load(path).status == 0
        assert_slurm_truth()
    assert SlurmJob.objects.get(printed_id="46_9").job_id == 46


@pytest.mark.both
def test_tasks_known_by_different_ids_only_are_paired(file):
    load(file(sacct({"JobID": "7_0"}, {"JobID": "7_1"})))
    load(file(sacct({"JobIDRaw": 8}, {"JobIDRaw": 7}, {"JobIDRaw": 9, "User": "user2"}, without=["JobID"])))
    assert usage("user") == {"user1": 7200, "user2": 3600}


@pytest.mark.both
def test_running_job_counts_up_to_its_observation(file):
    dump = file(sacct(RUNNING, {"JobID": 2, "Account": "bio"}, without=["Elapsed"]))
    load(dump)
    assert usage("group")["geo"] == 3600
    load(dump, "--observed-at", "2026-03-02T12:00:00")
    load(dump, "--observed-at", "2026-03-02T10:10:00")
    assert (usage("group")["geo"], total("runs")) == (7200, 1)


@pytest.mark.both
def test_steps_are_kept_until_their_job_arrives(file):
    load(file(sacct({"JobID": "1.batch", "User": "", "TotalCPU": "30:00", "MaxRSS": "2G"})))
    assert (SlurmStep.objects.count(), total()) == (1, 0)
    load(file(sacct({})))
    run = Run.objects.get()
    assert (run.cpu_seconds, run.peak_memory, total()) == (1800, 2048, 3600)


def test_ambiguous_split_is_rejected_and_not_guessed(file):
    rows = [
        {"JobID": n, "JobName": name, "QOS": "normal", "Comment": "c"} for n, name in ((1, "a|b"), (2, "a"))
    ]
    result = load(file(sacct(*rows)))
    assert (result.status, Run.objects.get().job_id) == (3, "2")
    assert ":2: it splits in more than one way, with different QOS" in result.messages


def test_short_line_costs_only_itself(file):
    lines = sacct(*({"JobID": n, "JobName": "a"} for n in (1, 2, 3))).splitlines()
    result = load(file("\n".join([*lines[:2], lines[2][:30], lines[3], ""])))
    assert (result.counts["new"], result.counts["rejected"]) == (2, 1)
    assert {run.name for run in Run.objects.all()} == {"a"}


def night(submit, start, end, elapsed):
    """On 25 October 2026 Berlin's clocks show 02:00 to 03:00 twice: from 00:00 and from 01:00 UTC."""
    times = {"Submit": submit, "Start": start, "End": end}
    return {title: f"2026-10-25T{time}:00" for title, time in times.items()} | {"Elapsed": f"{elapsed}:00"}


@pytest.mark.parametrize(
    ("job", "start", "end"),
    [
        (night("01:00", "02:40", "02:10", "00:30"), "00:40", "01:10"),
        (night("01:00", "02:30", "03:30", "01:00"), "01:30", "02:30"),
        (night("01:00", "01:30", "02:30", "02:00"), None, "01:30"),
        (night("02:50", "02:10", "02:20", "00:10"), "01:10", "01:20"),
        (night("01:00", "02:10", "02:20", "00:10"), "00:10", "00:20"),
    ],
)
def test_repeated_hour_is_decided_by_order_and_elapsed(file, job, start, end):
    load(file(sacct(job)))
    run = Run.objects.get()
    assert run.started_at == utc(f"2026-10-25T{start}" if start else "2026-10-24T23:30")
    assert run.ended_at == utc(f"2026-10-25T{end}")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.both
def test_exact_times_outlast_ambiguous_ones(file, order):
    submit = int(utc("2026-10-25T01:05").timestamp())
    exact = {"Submit": submit, "Start": submit + 300, "End": submit + 900, "Elapsed": "00:10:00"}
    for job in [exact, night("02:05", "02:10", "02:20", "00:10")][::order]:
        assert load(file(sacct(job))).status == 0
    run = Run.objects.get()
    assert (run.submitted_at, run.ended_at) == (utc("2026-10-25T01:05"), utc("2026-10-25T01:20"))


def test_time_that_the_zone_skips_is_rejected(file):
    result = load(file(sacct({"Start": "2026-03-29T02:30:00", "End": "2026-03-29T03:30:00"})))
    assert result.status == 3
    assert "does not exist in Europe/Berlin" in result.messages
