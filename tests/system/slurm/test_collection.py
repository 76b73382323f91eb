"""A real Slurm, collected by real Celery beat and workers. `scenario.py` plays it once for all tests here."""

import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from scheduler.models import SlurmJob
from tests.imports.support import load, usage
from tests.system.slurm.sandbox import play_in_sandbox
from tests.system.slurm.scenario import FORGED_NAME, FORGED_WAITING


@pytest.fixture(scope="module")
def played(tmp_path_factory, site_template):
    """Play the scenario. `site` is the installation afterwards, and `slurm` what the scenario wrote down."""
    folder = tmp_path_factory.mktemp("slurm")
    with site_template(folder) as site:
        site.settings |= {
            "SOURCE_PROGRAMS": ",".join(map(shutil.which, ["sacct", "squeue", "scontrol", "sacctmgr"])),
            "SOURCE_FOLDERS": folder,
            "SOURCE_HOSTS": "127.0.0.1:6820",
        }
        slurm = play_in_sandbox(
            "scenario", site=site, folder=folder, SANDBOX_REST="1", SANDBOX_TZ="America/Chicago"
        )
        with closing(sqlite3.connect(folder / "data/hpcreport.sqlite3")) as database:
            yield SimpleNamespace(
                site=site,
                slurm=slurm,
                rows=lambda query: database.execute(query).fetchall(),
            )


def test_every_kind_of_source_works(played):
    assert played.rows("SELECT name, error FROM accounting_source WHERE error != ''") == []
    assert played.rows("SELECT count(succeeded_at) FROM accounting_source") == [(6,)]
    assert played.rows("SELECT reason, text FROM accounting_rejectedline") == []


@pytest.mark.parametrize("cluster", ["orion", "orion-rest"])
def test_the_totals_are_slurms_own_after_an_outage(played, cluster):
    report = played.slurm["rest_report"]
    if cluster == "orion":
        report = played.site.run("usagereport", "--interval=total", "--format=json").stdout
    totals = {row["group"]: row["core_seconds"] for row in json.loads(report)["rows"]}

    assert (
        0
        < played.slurm["runs_before_outage"]
        == played.slurm["runs_after_outage"]
        < len(played.slurm["jobs"])
    )
    assert "REQUEUED" in [state for _, state, _ in played.slurm["jobs"]]
    assert totals.keys() == {"physics", "chemistry", "cfd"}
    assert totals == played.slurm["core_seconds"]


def test_a_blocked_jobs_plan_is_what_squeue_printed(played):
    planned = played.slurm["planned"]
    report = played.site.run("backfillreport", "--cluster=orion", "--format=json")
    (row,) = [row for row in json.loads(report.stdout)["rows"] if row["job_id"] == planned["job_id"]]

    assert planned["nodes"].startswith("cn")
    assert row["planned_nodes"] == planned["nodes"]
    assert [row["nodes"]] == [nodes for job, _, nodes in played.slurm["jobs"] if job == planned["job_id"]]


def test_a_jobs_name_forges_no_record(played):
    names = played.rows("SELECT DISTINCT job_id, name FROM slurm_jobs WHERE job_id IN (1, 999)")

    assert {(job, name.replace("\n", " ")) for job, name in names} == {(1, FORGED_NAME.replace("\n", " "))}


@pytest.mark.django_db
@pytest.mark.parametrize("page", ["README.md", "docs/operators/slurm.md"])
def test_a_name_forges_nothing_with_the_manuals_sacct(played, file, page):
    result = load(file(played.slurm["dumps"][page]))

    assert (result.status, usage("group")) == (0, played.slurm["core_seconds"])
    assert SlurmJob.objects.get(job_id=1).name == FORGED_NAME


@pytest.mark.django_db
def test_a_name_forges_nothing_with_the_manuals_squeue(played, file):
    planned = played.slurm["planned"]
    assert load(file(played.slurm["queue"])).status == 0

    job = SlurmJob.objects.get(job_id=planned["job_id"])
    assert (job.name, job.sched_nodes) == (FORGED_WAITING, planned["nodes"])
    assert not SlurmJob.objects.filter(job_id=998).exists()


def test_nodes_downtime_and_accounts_arrive(played):
    assert played.rows("SELECT DISTINCT cores, gpus FROM accounting_capacity WHERE queue = ''") == [(96, 4)]
    assert played.rows("SELECT node, cores, reason FROM accounting_downtime") == [("cn04", 16, "broken fan")]
    assert played.rows("SELECT parent FROM accounting_account WHERE name = 'cfd'") == [("engineering",)]
