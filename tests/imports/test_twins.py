"""One cluster under two names, and two clusters under one."""

import io
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from accounting.imports.loading import Loading
from accounting.imports.sources.operations import collect
from accounting.models import Import, Source
from scheduler.models import Cluster
from tests.billing.issued import run
from tests.imports.support import MARCH_1, ge_line, load, sacct, total, usage
from tests.scheduler.pbs_and_lsf.support import lsf, pbs

pytestmark = [pytest.mark.django_db, pytest.mark.full]
RUNNING = {"State": "RUNNING", "End": "Unknown", "Elapsed": "00:30:00"}
PENDING = {"State": "PENDING", "Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00"}
TWO_CLUSTERS = sacct(
    {"Cluster": "orion", "NCPUS": 10},
    {"Cluster": "vega", "User": "user2", "NCPUS": 20},
    {"Cluster": "vega", "User": "user2", "NCPUS": 20, "JobID": 2},
)


def obstacles():
    return "".join(run("closeperiod", "2026-03")[1:])


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (ge_line(1) + ge_line(2), ge_line(2) + ge_line(3), ["--cluster=vgea"]),
        (pbs("E", 2), pbs("S", 2) + pbs("E", 3), []),
        (lsf(2), lsf(2) + lsf(3), ["--cluster=vgea"]),
        (sacct({"JobID": 2} | RUNNING), sacct({"JobID": 2}, without=["User"]), []),
        (sacct({"JobID": 2}), sacct({"JobID": 2}), ["--cluster=vgea", "--timezone=Asia/Kolkata"]),
        (sacct({"JobID": 2}), sacct({"JobID": 2, "Start": "2026-03-02T10:20:00"}), []),
    ],
    ids=["Grid Engine", "PBS", "LSF", "other columns", "another zone", "cut to a window"],
)
def test_runs_that_another_cluster_has_are_refused(file, first, second, options):
    load(file(first), "--cluster=vega")
    before = usage("cluster")
    refused = load(file(second), *options)
    assert refused.status == 1
    assert "The cluster vega already has runs of this file, such as job 2" in refused.messages
    assert usage("cluster") == before
    assert [cluster.name for cluster in Cluster.objects.all()] == ["vega"]


def test_a_job_that_starts_under_the_second_name_is_refused(file):
    load(file(sacct(PENDING)), "--cluster=vgea")
    load(file(sacct({})), "--cluster=vega")
    assert load(file(sacct({})), "--cluster=vgea").status == 1


def test_clusters_may_use_the_same_job_ids(file):
    load(file(ge_line(1) + ge_line(2) + ge_line(3, task=1)), "--cluster=vega")
    others = ge_line(1, owner="user2") + ge_line(2, start=MARCH_1 + 500, end=MARCH_1 + 600)
    assert load(file(others + ge_line(3, task=2)), "--cluster=orion").status == 0
    assert usage("cluster") == {"vega": 600, "orion": 600}


@pytest.mark.both
def test_no_month_closes_while_clusters_share_runs(file):
    load(file(ge_line(1) + ge_line(2) + ge_line(3)), "--cluster=vgea")
    forced = load(file(ge_line(2) + ge_line(3)), "--cluster=vega", "--force")
    assert "count twice" in forced.messages
    assert "vgea and vega share 2 runs" in obstacles()
    # What was meant once holds up no later load, and a rebuild finds the same as the load did.
    assert load(file(ge_line(2, cpu=9) + ge_line(4)), "--cluster=vega").status == 0
    run("rebuildusage")
    assert "vgea and vega share 2 runs" in obstacles()
    run("withdrawimport", Import.objects.last().pk)
    assert "share" not in obstacles()


def test_an_upgrade_finds_what_an_earlier_release_loaded_twice(file):
    from accounting.imports.models import SharedRun, SumsFormat

    for name in ("vega", "vgea"):
        load(file(ge_line(1)), "--cluster", name, "--force")
    SharedRun.objects.all().delete(), SumsFormat.objects.all().delete()
    call_command("migrate", verbosity=0)
    assert "vega and vgea share 1 run," in obstacles()


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
def test_two_loads_at_once_see_each_others_runs(file, monkeypatch):
    load(file(ge_line(9)), "--cluster=orion")
    path, both_written, write = file(ge_line(1)), Barrier(2, timeout=60), Loading.load
    monkeypatch.setattr(Loading, "load", lambda *given: (write(*given), both_written.wait()))

    def status(name):
        try:
            return load(path, "--cluster", name).status
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(status, ["vega", "vgea"])) == [0, 1]


def test_several_clusters_are_not_put_into_one(file, monkeypatch):
    monkeypatch.setattr("scheduler.reading.text.BLOCK_LINES", 2)
    path = file(TWO_CLUSTERS)
    refused = load(path, "--cluster=orion")
    assert (refused.status, total()) == (1, 0)
    assert "several clusters (orion, vega)" in refused.messages
    load(path)
    assert usage("cluster") == {"orion": 10 * 3600, "vega": 40 * 3600}


def test_a_renamed_cluster_can_be_forced_into_one(file):
    load(file(sacct({"Cluster": "old"}, {"Cluster": "new", "JobID": 2})), "--cluster=new", "--force")
    assert usage("cluster") == {"new": 7200}


def test_a_second_scheduler_needs_a_named_cluster(file):
    load(file(ge_line(1)))
    refused = load(file(sacct({})))
    assert (refused.status, total()) == (1, 200)
    assert "holds jobs of Grid Engine, not of Slurm" in refused.messages
    assert load(file(sacct({})), "--force").status == 0
    assert load(file(sacct({"JobID": 2}))).status == 0
    assert load(file(lsf(3)), "--cluster=default").status == 0


@pytest.mark.parametrize(
    ("content", "cause"), [(sacct({}), "The cluster vega already has"), (TWO_CLUSTERS, "takes one cluster")]
)
def test_a_source_fails_with_the_cause(file, settings, tmp_path, content, cause):
    settings.SOURCE_FOLDERS = [str(tmp_path)]
    load(file(sacct({})), "--cluster=vega")
    cluster = Cluster.objects.create(name="vgea")
    source = Source.objects.create(name="log", kind="files", cluster=cluster, path=file(content))
    assert (collect(source=source, clock=timezone.now), total()) == ("failed", 3600)
    assert cause in source.error
    assert "--force" not in source.error


def test_a_new_cluster_is_announced(file):
    said = [run("loadaccounting", file(ge_line(number)), "--cluster=vega")[1] for number in (1, 2)]
    assert ["The cluster vega is new." in each for each in said] == [True, False]


def upload(client, address, content, **fields):
    dump = io.BytesIO(content.encode())
    dump.name = "dump"
    return client.post(address, {"file": dump, **fields}, follow=True)


def test_the_admin_reports_each_cluster_of_an_upload(admin_client):
    address = "/admin/accounting/import/add/"
    assert "use the option “Force”" in upload(admin_client, address, TWO_CLUSTERS, cluster="one").text
    page = upload(admin_client, address, TWO_CLUSTERS).text
    for name in ("orion", "vega"):
        assert f"Loaded dump into {name}. The cluster {name} is new." in page
    assert "2 new, 0 updated" in page
    upload(admin_client, address, sacct({"NCPUS": 10}), cluster="orino", force="on")
    assert usage("cluster")["orino"] == 10 * 3600


def test_the_api_reports_each_cluster_of_an_upload(admin_client):
    address, rows = "/api/v1/imports/", [{"Cluster": name, "JobID": n} for n, name in enumerate("abc", 1)]
    upload(admin_client, address, sacct(rows[1]), cluster="z")
    first = upload(admin_client, address, sacct(*rows)).json()
    assert (first["cluster"], first["created_cluster"], first["other_clusters"]) == ("a", True, ["b", "c"])
    refused, last = first["other_imports"]
    assert refused["error"].startswith("The part for b was not loaded. The cluster z already has")
    assert "force=true" in refused["error"]
    assert (last["cluster"], last["status"], last["new"]) == ("c", "finished", 1)
    assert upload(admin_client, address, sacct(rows[1]), force="true").json()["new"] == 1
