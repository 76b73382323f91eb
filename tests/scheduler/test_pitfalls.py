"""Faults that other accounting tools have had, each with the right value."""

from datetime import UTC, datetime

import pytest

from accounting.models import Run
from scheduler.models import SlurmJob
from tests.imports.support import load, sacct, total, usage

pytestmark = pytest.mark.django_db
HOUR = 3600


def on(day, start="10:00", end="11:00"):
    return {"Submit": f"{day}T{start}:00", "Start": f"{day}T{start}:00", "End": f"{day}T{end}:00"}


@pytest.mark.both
def test_wrapped_id_is_another_job(file):
    load(file(sacct({"JobID": 700, "User": "user1", **on("2018-03-01")})))
    load(
        file(sacct({"JobID": 700, "User": "user2", **on("2026-03-01"), "State": "RUNNING", "End": "Unknown"}))
    )
    assert dict(Run.objects.values_list("owner__user", "outcome")) == {
        "user1": "completed",
        "user2": "running",
    }


def test_extra_data_attaches_to_the_job_of_its_time(file):
    load(file(sacct({"JobID": 41, **on("2024-01-05")}, {"JobID": 41, "Account": "bio", **on("2025-06-09")})))
    load(file(sacct({"JobID": "41.0", "User": "", "TotalCPU": "10:00", **on("2025-06-09")})))
    assert dict(Run.objects.values_list("owner__account", "cpu_seconds")) == {"geo": None, "bio": 600}


def test_every_run_of_a_requeued_job_counts(file):
    first = {"JobID": 55, "NCPUS": 2, **on("2025-02-03", "08:00", "09:00"), "State": "REQUEUED"}
    second = {"JobID": 55, "NCPUS": 2, **on("2025-02-03", "09:05", "09:35"), "Elapsed": "00:30:00"}
    load(file(sacct(first, second)))
    assert (total(), total("runs")) == (3 * HOUR, 2)


@pytest.mark.both
def test_newline_in_a_command_stays_in_its_record(file):
    text = sacct({"JobID": 56, "SubmitLine": "srun sh -c date\nuptime", "ExitCode": "0:0"}).replace(
        "0:0\n", "0:0|\n"
    )
    assert load(file(text.replace("ExitCode", "ExitCode|"))).status == 0
    job = SlurmJob.objects.get()
    assert (job.submit_line, job.job_state) == ("srun sh -c date\nuptime", "COMPLETED")


def test_suspended_time_does_not_count(file):
    load(
        file(
            sacct(
                {
                    "NCPUS": 4,
                    **on("2026-01-05", "10:00", "15:00"),
                    "Suspended": "03:00:00",
                    "Elapsed": "02:00:00",
                }
            )
        )
    )
    assert (total(), Run.objects.get().ended_at) == (8 * HOUR, datetime(2026, 1, 5, 14, tzinfo=UTC))


def test_unknown_state_counts_and_warns(file):
    rows = [
        {"State": "OUT_OF_MEMORY"},
        {"JobID": 2, "State": "NEW_STATE"},
        {"JobID": 3, "State": "RUNNING", "End": "Unknown"},
    ]
    result = load(file(sacct(*rows)))
    assert result.status == 0 and "NEW_STATE" in result.messages
    assert usage("outcome") == {"out_of_memory": HOUR, "unknown": HOUR, "running": HOUR}
    assert (total("runs"), Run.objects.get(job_id="2").state) == (2, "NEW_STATE")


@pytest.mark.both
def test_job_in_two_monthly_dumps_counts_once(file):
    job = {**on("2025-01-31", "22:00"), "End": "2025-02-01T03:00:00", "Elapsed": "05:00:00"}
    load(file(sacct(job)), file(sacct(job, delimiter=";")))
    assert usage("period") == {"2025-01": 2 * HOUR, "2025-02": 3 * HOUR}


@pytest.mark.both
def test_pipe_in_a_name(file):
    load(file(sacct({"JobID": 57, "JobName": "fit|v2", "ExitCode": "0:0", "WorkDir": "/data/a|b"})))
    job = SlurmJob.objects.get()
    assert (job.name, job.work_dir, job.job_state) == ("fit|v2", "/data/a|b", "COMPLETED")


@pytest.mark.parametrize(
    ("resources", "gpus"), [("cpu=4,gres/gpu:t4=1,gres/gpu:l40=2", 3), ("gres/gpu=2,gres/gpu:t4=2", 2)]
)
def test_typed_gpus(file, resources, gpus):
    load(file(sacct({"AllocTRES": resources})))
    assert total("gpu_seconds") == gpus * HOUR


def test_cpu_time_of_a_step_that_reports_none(file):
    step = {"JobID": "58.0", "User": "", "TotalCPU": "00:00:00", "TRESUsageInTot": "cpu=01:30:00"}
    load(file(sacct({"JobID": 58, "NCPUS": 2}, step)))
    run = Run.objects.get()
    assert (run.cpu_seconds, run.cpu_seconds / run.core_seconds, total()) == (1.5 * HOUR, 0.75, 2 * HOUR)
