import csv

import pytest
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounting.models import Capacity, Import, Run, RunVersion
from tests.usage.rows import HOUR, alias, capacity, cluster, pick, report, run, usage

pytestmark = pytest.mark.django_db
PAGE, RUNS = "/admin/accounting/utilization/", "/admin/accounting/run/"


@pytest.fixture
def runs():
    alias("old", "physics", last="2025-06-30")
    run("1", "2025-06-30 23:59:59", group="old", user="bo")
    run("2", "2025-07-01 00:00:01", group="old", user="bo", outcome="failed")
    run("46_1", "2025-07-02")
    run("46_2", "2025-07-03", on="beta", user="Ada", queue="gpu")
    run("5", "2025-08-01 12:00", group="", user="1000")


@pytest.mark.both
def test_runs_download_a_page_at_a_time(admin_client, runs, monkeypatch, django_assert_max_num_queries):
    monkeypatch.setattr("accounting.usage.runs.queries.PAGE_ROWS", 2)
    pieces = admin_client.get("/api/v1/runs/download/?period=2025-07").streaming_content

    with django_assert_max_num_queries(0):
        header = next(pieces)
    pages = [list(csv.DictReader((header + piece).decode().splitlines())) for piece in pieces]

    assert [pick(page, "job_id", "core_seconds") for page in pages] == [
        [("2", "2400"), ("46_1", "2400")],
        [("46_2", "2400")],
    ]
    assert admin_client.get("/api/v1/runs/download/?page_size=5").status_code == 400


@pytest.mark.parametrize(
    ("address", "permission"),
    [
        (PAGE, "view_dailyusage"),
        (f"{PAGE}?format=csv", "view_dailyusage"),
        ("/api/v1/usage/", "view_dailyusage"),
        (RUNS, "view_run"),
        ("/api/v1/runs/", "view_run"),
    ],
)
def test_reading_needs_a_login_and_a_permission(client, django_user_model, address, permission):
    assert client.get(address).status_code in (302, 401)
    user = django_user_model.objects.create_user("staff", is_staff=True)
    client.force_login(user)
    assert client.get(address).status_code == 403
    user.user_permissions.set(Permission.objects.filter(codename__in=[permission, "see_all_groups"]))
    assert client.get(address).status_code == 200


@pytest.mark.both
def test_the_api_answers_as_the_command_does(admin_client):
    capacity("2025-01-01", 10)
    usage("2025-06-01", 1800 * HOUR)
    answer = admin_client.get("/api/v1/usage/?by=cluster,user&period=2025-06&format=json").json()
    assert pick(answer["rows"], "cluster", "user", "utilization_percent") == [("alpha", "ada", 25.0)]
    assert answer == report("--by cluster,user --period 2025-06")


@pytest.mark.parametrize("route", ["usage", "runs"])
@pytest.mark.parametrize(
    "parameter",
    [
        "colour=red",
        "period=soon",
        "to=2025-02-30",
        "cluster=no",
        "group=",
        "user=%00",
        "format=pdf",
        "job_id=x",
    ],
)
def test_the_api_names_a_bad_parameter(admin_client, route, parameter):
    response = admin_client.get(f"/api/v1/{route}/?{parameter}")
    assert (response.status_code, list(response.json())) == (400, [parameter.partition("=")[0]])


@pytest.mark.parametrize(
    ("parameters", "jobs"),
    [
        ("group=physics", ["1", "46_1", "46_2"]),
        ("group=old&group=(none)", ["2", "5"]),
        ("group=nobody", []),
        ("user=ada", ["46_1"]),
        ("period=2025-07", ["2", "46_1", "46_2"]),
        ("to=2025-06-30", ["1"]),
        ("cluster=beta&queue=gpu", ["46_2"]),
        ("outcome=failed", ["2"]),
        ("job_id=46", ["46_1", "46_2"]),
        ("job_id=46_2", ["46_2"]),
    ],
)
@pytest.mark.both
def test_the_api_filters_runs(admin_client, runs, parameters, jobs):
    assert pick(admin_client.get(f"/api/v1/runs/?{parameters}").json()["results"], "job_id") == jobs


@pytest.mark.both
def test_the_api_pages_runs_and_traces_each_to_its_line(admin_client, runs):
    first = admin_client.get("/api/v1/runs/?page_size=3").json()
    found = first["results"] + admin_client.get(first["next"]).json()["results"]
    assert pick(found, "group") == ["physics", "old", "physics", "physics", "(none)"]
    assert pick(found[:1], "cluster", "user", "core_seconds", "import", "line") == [
        ("alpha", "bo", 2400, Import.objects.get().pk, 7)
    ]


@pytest.mark.parametrize(
    ("parameters", "jobs"),
    [
        ("", ["5", "46_2", "46_1", "2", "1"]),
        ("q=46", ["46_2", "46_1"]),
        ("q=Ada", ["46_2"]),
        ("q=1000", ["5"]),
        ("q=old", ["2"]),
        ("period=2025-07&user=bo&group=&outcome__exact=failed", ["2"]),
        ("period=soon", []),
    ],
)
@pytest.mark.both
def test_the_admin_finds_runs(admin_client, runs, parameters, jobs):
    response = admin_client.get(f"{RUNS}?{parameters}")
    assert [found.job_id for found in response.context["cl"].result_list] == jobs
    assert ("is not a period" in response.text) == (not jobs)


def test_a_run_shows_its_origin_and_cannot_be_changed(admin_client):
    current = run("46_1", "2025-07-02", user="<b>ada</b>")
    fields = Run.objects.values().get() | {"id": None, "elapsed": 1234}
    RunVersion.objects.create(**fields, run=current, superseded_by=current.imported_by)
    text = admin_client.get(f"{RUNS}1/change/").text
    for part in ("/admin/scheduler/slurmjob/1/change/", "jobs.txt", "<td>4936</td>", "&lt;b&gt;ada"):
        assert part in text
    assert "<b>ada" not in text
    assert admin_client.post(f"{RUNS}1/change/", {"cores": 1}).status_code == 403


def test_capacity_keeps_who_changed_it(admin_client, admin_user):
    fields = {"cluster": cluster().pk, "first_date": "2025-01-01", "cores": 8, "gpus": 0, "availability": 1}
    admin_client.post("/admin/accounting/capacity/add/", fields)
    assert Capacity.history.get().history_user == admin_user


@pytest.mark.parametrize("model", ["capacity", "downtime", "groupalias"])
def test_an_empty_form_gets_messages(admin_client, model):
    assert "This field is required" in admin_client.post(f"/admin/accounting/{model}/add/").text


def test_the_page_names_a_bad_parameter(admin_client):
    response = admin_client.get(f"{PAGE}?colour=red&from=&period=2025")
    assert response.status_code == 400
    assert "colour: Unknown parameter" in response.text


@pytest.mark.parametrize("address", [PAGE, RUNS, "/api/v1/usage/", "/api/v1/runs/?group=g"])
def test_more_data_takes_no_more_queries(admin_client, address):
    counts = []
    for number in range(1, 5):
        names = {"on": f"c{number}", "group": f"g{number}"}
        capacity("2025-01-01", 4, on=names["on"])
        alias(names["group"], "g", first=f"2025-0{number}-02")
        usage(f"2025-0{number}-05", 60, **names)
        run(str(number), "2025-06-01", **names)
        with CaptureQueriesContext(connection) as queries:
            assert admin_client.get(address).status_code == 200
        counts.append(len(queries))
    assert len(set(counts)) == 1
