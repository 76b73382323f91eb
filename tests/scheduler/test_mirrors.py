import re
from collections import Counter

import pytest
from django.core.management import call_command
from django.db import connection
from django.urls import reverse

from scheduler.models import Cluster, GEJob, SlurmJob
from scheduler.web import gridengine, slurm
from scheduler.web.admin import CappedPaginator, MirrorAdmin
from tests.support.site import GRID_ENGINE_SAMPLE

each_mirror = pytest.mark.parametrize(
    "mirror", [*gridengine.MIRRORS, *slurm.MIRRORS], ids=lambda mirror: mirror.route
)
LINES = GRID_ENGINE_SAMPLE.read_text(errors="replace").splitlines()
RECORDS = [line.split(":") for line in LINES if line[0] != "#"]
JOBS = [fields for fields in RECORDS if fields[-4] == "NONE"]


def listed(client, model, **parameters):
    return client.get(f"/admin/scheduler/{model}/", parameters).context["cl"].result_list


@each_mirror
def test_the_admin_shows_a_mirror_and_changes_nothing(samples, admin_client, mirror):
    name = mirror.model._meta.model_name
    row = listed(admin_client, name)[0]

    assert admin_client.get(reverse(f"admin:scheduler_{name}_change", args=[row.pk])).status_code == 200
    for action in ("change", "delete"):
        assert (
            admin_client.post(reverse(f"admin:scheduler_{name}_{action}", args=[row.pk])).status_code == 403
        )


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


def test_the_admin_and_the_api_filter_by_status(samples, admin_client):
    failed = sum(fields[11:13] != ["0", "0"] for fields in JOBS)

    assert len(listed(admin_client, "gejob", status="failed")) == failed
    assert len(admin_client.get("/api/v1/ge-jobs/?status=failed").json()["results"]) == failed


@each_mirror
def test_a_job_number_is_found_through_its_index(db, mirror):
    clusters = [Cluster.objects.create(name=name) for name in "ab"]
    mirror.model.objects.bulk_create(
        mirror.model(id=n, cluster=clusters[n % 2], import_id=1, line=n, **dict.fromkeys(mirror.numbers, n))
        for n in range(1, 600)
    )

    rows = mirror.model.objects.filter(mirror.matching("7")).order_by("-pk")[:100]

    assert [row.pk for row in rows] == [7]
    uses = r" range \S+ " if connection.vendor == "mysql" else "USING INDEX "
    assert re.search(f"{uses}{mirror.model._meta.db_table}_number ", rows.explain())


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


def test_a_search_counts_a_little_ahead_and_its_pages_reach_every_match(samples, admin_client, monkeypatch):
    monkeypatch.setattr(MirrorAdmin, "list_per_page", 2)
    [(owner, count)] = Counter(fields[3] for fields in JOBS).most_common(1)

    first = admin_client.get("/admin/scheduler/gejob/", {"q": owner})
    pages = [listed(admin_client, "gejob", q=owner, p=page) for page in range(1, (count + 1) // 2 + 1)]

    assert first.context["cl"].result_count == 6 < count
    assert "Each later page leads further." in first.text
    assert len({row.pk for page in pages for row in page}) == count


@pytest.mark.sqlite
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
def test_the_schema_is_valid_openapi(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")

    assert "/api/v1/slurm-jobs/" in (tmp_path / "schema.yaml").read_text()
