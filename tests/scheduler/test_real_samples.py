import json
import re

import pytest
from django.core.management import call_command
from django.db import connection

from accounting.models import DailyUsage, Run, RunVersion
from scheduler.models import GEJob, GETask, SlurmJob, SlurmStep
from tests.imports.support import (
    GRID_ENGINE,
    MARCH_1,
    SLURM,
    assert_slurm_truth,
    ge_line,
    load,
    report,
    slurm_truth,
    usage,
)

pytestmark = [pytest.mark.django_db, pytest.mark.full]
GE_TRUTH = json.loads((GRID_ENGINE / "expected.json").read_text())
CLASSIC_QUERY = """
    SELECT MONTH(ge_submission_time) AS show_month, SUM(ge_ru_wallclock * ge_slots),
           SUM(ge_ru_wallclock * ge_slots)
           / (DATE_FORMAT(LAST_DAY(ge_submission_time), '%d') * 86400 * 16 * 0.9) * 100
    FROM ge_jobs WHERE YEAR(ge_submission_time) = '2026' GROUP BY show_month ORDER BY show_month
"""


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.both
def test_grid_engine_totals(request, in_blocks):
    if in_blocks:
        request.getfixturevalue("small_blocks")
    result = load(GRID_ENGINE / "accounting")
    assert (result.status, result.counts["new"]) == (0, GE_TRUTH["records"])
    groups = GE_TRUTH["groups"]
    assert usage("group", "period") == {
        (group, month): seconds
        for group, figures in groups.items()
        for month, seconds in figures["slot_seconds_by_month"].items()
    }
    assert usage("group", measure="runs") == {group: figures["runs"] for group, figures in groups.items()}
    for dimension in ("owner", "project", "department", "account", "queue"):
        truth = {
            name: seconds for name, seconds in GE_TRUTH[f"slot_seconds_by_{dimension}"].items() if seconds
        }
        assert usage(dimension.replace("owner", "user")) == truth
    assert sum(run.cpu_seconds or 0 for run in Run.objects.all()) == pytest.approx(GE_TRUTH["cpu_seconds"])


@pytest.mark.both
def test_grid_engine_mirror_keeps_what_the_classic_table_loses():
    load(GRID_ENGINE / "accounting")
    assert GETask.objects.count() == GE_TRUTH["pe_task_records"]
    assert GEJob.objects.count() == GE_TRUTH["records"] - GE_TRUTH["pe_task_records"]
    assert GEJob.objects.get(ge_job_number=15).ge_maxvmem == GE_TRUTH["largest_maxvmem_bytes"]
    colon = GEJob.objects.get(ge_job_number=25)
    assert (colon.ge_category, colon.ge_maxvmem, colon.ge_arid) == (
        "-q short.q -l licsrv=27000:flex",
        4751360,
        0,
    )
    assert GEJob.objects.get(ge_job_number=20).ge_category.endswith("café")
    assert GEJob.objects.get(ge_job_number=16).ge_cpu == 1.028766
    assert GEJob.objects.get(ge_job_number=26).ge_job_name == 'x,"y'
    outcomes = dict(Run.objects.filter(job_id__in=["1", "12", "13", "28"]).values_list("job_id", "outcome"))
    assert outcomes == {"1": "completed", "12": "cancelled", "13": "timeout", "28": "failed"}


@pytest.mark.parametrize(
    "name", ["all", "narrow", "narrow-epoch", "narrow-trailing", "narrow-X", "narrow-by-id"]
)
@pytest.mark.both
def test_slurm_totals(name):
    assert load(SLURM / f"late/sacct-{name}.txt").status == 0
    assert_slurm_truth()
    gpus = {key: seconds for key, seconds in slurm_truth("gpu_seconds").items() if seconds}
    assert usage("group", "period", measure="gpu_seconds") == gpus
    billing = sum(DailyUsage.objects.values_list("billing_seconds", flat=True))
    assert billing == sum(slurm_truth("billing_seconds").values())


@pytest.mark.parametrize("name", ["all", "narrow", "narrow-epoch", "narrow-by-id"])
def test_slurm_early_late_early(name, file):
    early = SLURM / f"early/sacct-{name}.txt"
    assert load(early).status == load(SLURM / f"late/sacct-{name}.txt").status == 0
    versions = RunVersion.objects.count()
    # The blank line defeats the checksum, so that the records themselves are compared.
    again = load(file(early.read_bytes() + b"\n"))
    assert (again.counts["new"], RunVersion.objects.count()) == (0, versions)
    assert_slurm_truth()
    assert not Run.objects.filter(outcome__in=["pending", "running"]).exists()
    assert list(Run.objects.get(job_id="35").versions.values_list("outcome", flat=True)) == ["running"]


@pytest.mark.parametrize("name", ["all", "narrow", "narrow-trailing"])
@pytest.mark.both
def test_slurm_awkward_text_and_steps(name, small_blocks):
    result = load(SLURM / f"late/sacct-{name}.txt")
    assert (result.status, result.messages) == (0, "")
    names = dict(SlurmJob.objects.values_list("job_id", "name"))
    assert [names[11], names[13], names[14]] == ["a|b|c", "Größe-分子-é", "line one\nline two"]
    assert SlurmStep.objects.get(job_id=1, step_id="2").name == "mem|hog"
    first = Run.objects.get(job_id="1")
    assert (first.line, first.cpu_seconds, first.peak_memory) == (2, pytest.approx(2.184, abs=0.01), 101)
    attempts = Run.objects.filter(job_id="4").order_by("started_at")
    assert [run.cpu_seconds for run in attempts] == pytest.approx([0.010, 0.031], abs=0.002)
    assert_slurm_truth()


@pytest.mark.mysql
def test_classic_query_agrees_with_submission_basis(settings, file):
    settings.TIME_ZONE = "UTC"
    day = 86400
    crossing = ge_line(
        900, submit=MARCH_1 + 29 * day, start=MARCH_1 + 30 * day, end=MARCH_1 + 34 * day, slots=8
    )
    may = ge_line(901, submit=MARCH_1 + 70 * day, start=MARCH_1 + 70 * day, end=MARCH_1 + 72 * day, slots=16)
    load(GRID_ENGINE / "accounting", file(crossing + may))
    call_command("setcapacity", "default", "--cores=16", "--availability=0.9", "--from=2026-01-01")
    with connection.cursor() as cursor:
        cursor.execute(CLASSIC_QUERY)
        classic = [(f"2026-{month:02}", seconds, round(percent, 2)) for month, seconds, percent in cursor]
    ours = report("--by", "cluster", "--basis", "submission", "--period", "2026")
    assert [(row["period"], row["core_seconds"], row["utilization_percent"]) for row in ours] == classic
    assert len(classic) == 2
    assert usage("period") == {"2026-03": 1687 + 8 * day, "2026-04": 24 * day, "2026-05": 32 * day}


@pytest.mark.parametrize("path", [GRID_ENGINE / "accounting", SLURM / "late/sacct-all.txt"])
@pytest.mark.both
def test_a_loaded_run_leads_to_its_native_record(admin_client, path):
    load(path)
    run = Run.objects.first()
    page = admin_client.get(f"/admin/accounting/run/{run.pk}/change/").text
    (address,) = set(re.findall(rf"/admin/scheduler/\w+job/{run.pk}/change/", page))
    assert admin_client.get(address).status_code == 200
