import re
from collections import Counter

import pytest
from django.core.management import call_command
from django.db import connection
from django.urls import reverse

from accounting.imports.operations import import_file
from accounting.imports.options import ImportOptions
from accounting.models import Plan
from scheduler.models import Cluster, GEJob, SlurmJob
from scheduler.web.admin import CappedPaginator, MirrorAdmin
from scheduler.web.mirrors import mirror_lists
from tests.imports.support import MARCH_1
from tests.scheduler.loadleveler.support import llstatus, llsummary
from tests.scheduler.pbs_and_lsf.support import lsf, pbs, printed, qstat
from tests.support.queries import plans
from tests.support.site import GRID_ENGINE_SAMPLE

MIRRORS = {mirror.route: mirror for mirror in mirror_lists()}
LINES = GRID_ENGINE_SAMPLE.read_text(errors="replace").splitlines()
RECORDS = [line.split(":") for line in LINES if line[0] != "#"]
JOBS = [fields for fields in RECORDS if fields[-4] == "NONE"]


def listed(client, model, **parameters):
    return client.get(f"/admin/scheduler/{model}/", parameters).context["cl"].result_list


@pytest.mark.full
@pytest.mark.both
def test_the_admin_and_the_api_show_every_mirror_and_change_nothing(samples, file, admin_client):
    for cluster, text in (("pbs", pbs("E")), ("lsf", lsf()), ("ll", llsummary()), ("ll", llstatus())):
        import_file(path=file(text), options=ImportOptions(cluster=cluster))

    for route, mirror in MIRRORS.items():
        name = mirror.model._meta.model_name
        row = listed(admin_client, name)[0]
        change, delete = (
            reverse(f"admin:scheduler_{name}_{action}", args=[row.pk]) for action in ("change", "delete")
        )
        address = f"/api/v1/{route}/{row.pk}/"

        assert admin_client.get(change).status_code == 200, route
        assert admin_client.get(address).json()["line"] == row.line, route
        assert [admin_client.post(url).status_code for url in (change, delete)] == [403, 403], route
        assert admin_client.delete(address).status_code == 405, route


@pytest.mark.both
def test_search_takes_ids_as_the_schedulers_print_them(samples, admin_client):
    def found(model, term):
        return sorted(map(str, listed(admin_client, model, q=term)))

    array = next(fields for fields in JOBS if fields[35] not in ("0", "-1"))
    task = f"{array[5]}.{array[35]}"

    assert found("gejob", task) == [task]
    assert len(found("gejob", array[5])) == sum(fields[5] == array[5] for fields in JOBS)
    assert len(found("gejob", "ökologie")) == sum(fields[2] == "ökologie" for fields in JOBS)
    assert found("slurmjob", " 46_1 ") == ["46_1"]
    assert found("slurmstep", "1.batch") == ["1.batch"]
    assert found("slurmjob", "MULTISTEP") == ["1"]
    assert found("slurmjob", "9" * 30) == found("gejob", "1." + "9" * 30) == []


@pytest.mark.both
def test_the_admin_and_the_api_filter_by_status(samples, admin_client):
    failed = sum(fields[11:13] != ["0", "0"] for fields in JOBS)

    assert len(listed(admin_client, "gejob", status="failed")) == failed
    assert len(admin_client.get("/api/v1/ge-jobs/?status=failed").json()["results"]) == failed


@pytest.mark.both
@pytest.mark.parametrize("route", [route for route, mirror in MIRRORS.items() if mirror.numbers])
def test_a_job_number_is_found_through_its_index(admin_client, route):
    mirror, meta = MIRRORS[route], MIRRORS[route].model._meta
    clusters = [Cluster.objects.create(name=name) for name in "ab"]
    # The readers always fill these, and a list shows them.
    ids = {"pbs-jobs": {"job_id": "7.server"}, "lsf-jobs": {"idx": 0}}.get(route, {})
    mirror.model.objects.bulk_create(
        mirror.model(
            id=n,
            cluster=clusters[n % 2],
            import_id=1,
            line=n,
            **dict.fromkeys(mirror.numbers, n),
            **ids,
        )
        for n in range(1, 600)
    )

    with plans(meta.db_table) as found:
        in_admin = [row.pk for row in listed(admin_client, meta.model_name, q="7")]
        in_api = [row["id"] for row in admin_client.get(f"/api/v1/{route}/?job=7").json()["results"]]

    # The admin's menu asks once whether a scheduler has any job, which reads a single row.
    with plans(meta.db_table) as of_menu:
        mirror.model.objects.exists()

    assert in_admin == in_api == [7]
    # The admin searches first, and then fetches what it found by primary key.
    indexes = "|".join(index.name for index in meta.indexes if index.fields[-1] in mirror.numbers)
    if connection.vendor == "mysql":
        lookup = rf" range \S+ ({indexes}) | const \S+ PRIMARY "
    else:
        lookup = rf"INDEX ({indexes}) \(cluster_id=\? AND \w+=\?\)|PRIMARY KEY \(rowid=\?\)"
    assert [plan for plan in found if not re.search(lookup, plan)] in ([], of_menu)
    assert sum(bool(re.search(indexes, plan)) for plan in found if plan not in of_menu) >= 2


def test_only_nodes_have_no_job_number_and_are_found_by_name(file, admin_client):
    import_file(path=file(llstatus()), options=ImportOptions(cluster="ll"))

    assert [route for route, mirror in MIRRORS.items() if not mirror.numbers] == ["ll-nodes"]
    assert list(map(str, listed(admin_client, "llnode", q="2"))) == ["n2.example.org"]
    assert admin_client.get("/api/v1/ll-nodes/?job=2").status_code == 400


def test_the_plans_of_a_pbs_job_lead_to_its_run_and_to_no_record_of_slurms(file, admin_client):
    estimate = {"exec_vnode": "(a:ncpus=2)", "start_time": printed(MARCH_1)}
    for text in (qstat(MARCH_1 - 30, j1={"job_state": "Q", "estimated": estimate}), pbs("E")):
        import_file(path=file(text), options=ImportOptions(cluster="pbs", timezone="UTC"))

    page = admin_client.get(reverse("admin:accounting_plan_change", args=[Plan.objects.get().pk])).text

    assert ">The run</a>" in page
    assert "Slurm’s record" not in page
    assert "RUNNING" not in page


@pytest.mark.both
def test_a_number_finds_an_array_and_a_task_with_that_raw_id(admin_client):
    first, second = (Cluster.objects.create(name=name) for name in "ab")
    for pk, (cluster, number, raw) in enumerate([(first, 7, 8), (second, 5, 7), (second, 5, 6)], 1):
        SlurmJob.objects.create(id=pk, cluster=cluster, import_id=1, line=1, job_number=number, job_id=raw)

    assert [row["id"] for row in admin_client.get("/api/v1/slurm-jobs/?job=7").json()["results"]] == [1, 2]


def test_a_big_list_stops_counting_and_says_so(samples, admin_client, monkeypatch):
    monkeypatch.setattr(CappedPaginator, "cap", 10)

    response = admin_client.get("/admin/scheduler/gejob/")

    assert response.context["cl"].result_count == 10 < GEJob.objects.count()
    assert "Only the first 10 are counted" in response.text


@pytest.mark.both
def test_a_search_counts_a_little_ahead_and_its_pages_reach_every_match(samples, admin_client, monkeypatch):
    monkeypatch.setattr(MirrorAdmin, "list_per_page", 2)
    [(owner, count)] = Counter(fields[3] for fields in JOBS).most_common(1)

    first = admin_client.get("/admin/scheduler/gejob/", {"q": owner})
    pages = [listed(admin_client, "gejob", q=owner, p=page) for page in range(1, (count + 1) // 2 + 1)]

    assert first.context["cl"].result_count == 6 < count
    assert "Each later page leads further." in first.text
    assert len({row.pk for page in pages for row in page}) == count


def test_a_search_by_name_finds_a_record_behind_100_000_later_ones(admin_client):
    cluster = Cluster.objects.create(name="a")
    first = cluster.pk * 10**11 + 1
    GEJob.objects.create(id=first, cluster=cluster, import_id=1, line=1, ge_job_number=1, ge_owner="ada")
    with connection.cursor() as cursor:
        cursor.execute(
            "WITH RECURSIVE later(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM later WHERE n < 100001) "
            "INSERT INTO ge_jobs (id, cluster_id, import_id, line) SELECT %s + n, %s, 1, n FROM later",
            [first, cluster.pk],
        )

    assert [row.pk for row in listed(admin_client, "gejob", q="ada")] == [first]


@pytest.mark.both
def test_pages_give_each_row_once(samples, admin_client, django_assert_max_num_queries):
    url, rows = "/api/v1/ge-jobs/?page_size=20&cluster=ge", []
    while url:
        with django_assert_max_num_queries(5):
            page = admin_client.get(url).json()
        url, rows = page["next"], rows + page["results"]

    assert sorted(row["ge_job_number"] for row in rows) == sorted(int(fields[5]) for fields in JOBS)
    assert {row["cluster"] for row in rows} == {"ge"}


@pytest.mark.parametrize(
    "query",
    [
        *("ge-jobs/?colour=red", "clusters/?name=x", "ge-jobs/?format=xml", "ge-jobs/?ge_owner="),
        *("ge-jobs/?job=1.5", "ge-jobs/?job=1&job=2", "ge-jobs/?cluster=nowhere", "ge-jobs/?cluster=%00"),
        *("slurm-jobs/?ended_from=yesterday", "slurm-jobs/?status=tired", "imports/?status=tired"),
        *("ge-jobs/?page_size=1001", "ge-jobs/?page_size=x", "ge-jobs/?cursor=x", "ge-jobs/?cursor=cD14"),
    ],
)
def test_a_bad_parameter_is_a_400_that_names_it(admin_client, query):
    response = admin_client.get(f"/api/v1/{query}")

    assert (response.status_code, list(response.json())) == (400, [query.split("?")[1].split("=")[0]])


@pytest.mark.django_db
@pytest.mark.full
def test_the_schema_is_valid_openapi(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")

    assert "/api/v1/slurm-jobs/" in (tmp_path / "schema.yaml").read_text()
