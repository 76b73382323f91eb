import io
import re

import pytest
from django.core import mail
from django.utils import timezone
from openpyxl import Workbook

from accounting.models import FullName, OrgLevel, OrgUnit, Placement, ScheduledReport
from accounting.reporting.scheduled import send_now
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import job
from tests.imports.support import load, report, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db
HIERARCHY = (
    '"phys","Physics","sci"\n"sci","School of Science",""\n'
    '"opt","Optics, applied","phys"\n"med","Medicine",""\n'
)
PLACES = '"geo","opt"\n"bio","med"\n'
NAMES = '"user1","Ádá","Synthetic"\n"geo","","Geology Lab","Example University"\n'


@pytest.fixture
@built_once
def loaded(file):
    """Load 20 core-hours of geo in March, 30 in May and 10 a year earlier; 4 of bio, and 1 of other."""
    rows = [
        job(1, "2026-03-02T00:00", 10, 2),
        job(2, "2026-05-02T00:00", 10, 3),
        job(5, "2025-03-02T00:00", 10),
    ]
    rows += [
        job(3, "2026-03-02T00:00", 4, Account="bio", User="bo"),
        job(4, "2026-03-02T00:00", 1, Account="other"),
    ]
    load(file(sacct(*rows)))
    must("loadorganization", file(PLACES), file(HIERARCHY)), must("loadnames", file(NAMES))


def hours(*options):
    rows = report("--period=2026", "--interval=total", "--by=org1,org2,org3", *options)
    return {(row["org1"], row["org2"], row["org3"]): row["core_seconds"] // 3600 for row in rows}


@pytest.mark.both
def test_open_xdmods_files_and_a_lab_that_moves(loaded, file, admin_client):
    none = "(none)"
    assert hours() == {("sci", "phys", "opt"): 50, ("med", none, none): 4, (none, none, none): 1}
    must("loadorganization", file("geo,med\n"), "--from=2026-04-01")
    assert hours("--org1=sci", "--org1=med") == {("sci", "phys", "opt"): 20, ("med", none, none): 34}
    for code, jobs in (("med", ["2", "3"]), ("sci", ["1", "5"]), (none, ["4"])):
        runs = admin_client.get("/api/v1/runs/", {"org1": code}).json()["results"]
        assert sorted(each["job_id"] for each in runs) == jobs

    plain, named = (report("--by=user,group,org1", "--period=2025", *more)[0] for more in ([], ["--names"]))
    assert {key: named[key] for key in named.keys() - plain.keys()} == {
        "user_name": "Ádá Synthetic",
        "group_name": "Geology Lab",
        "org1_name": "School of Science",
    }


def test_one_table_says_the_same(file):
    book, saved = Workbook(), io.BytesIO()
    for row in (
        ["Our labs"],
        [],
        ["Group", "Org 1", "Org 2", "From"],
        ["geo", "sci", "phys", "1 Feb 2026"],
        ["bio", "med"],
    ):
        book.active.append(row)
    book.save(saved)
    assert "Units: 3 new" in must("loadorganization", file(saved.getvalue()))
    assert list(map(str, Placement.objects.all())) == ["bio in med", "geo in phys from 2026-02-01"]
    assert "0 new, 0 changed, 2 unchanged" in must("loadorganization", file(saved.getvalue()))
    must("loadnames", file("Login;Name;E-mail\r\nada;Ádá S;ada@example.org\r\n".encode("cp1252")))
    assert list(FullName.objects.values_list("name", "email")) == [("Ádá S", "ada@example.org")]


@pytest.mark.parametrize("code", ["sci", "SCI.", "\uff33\uff23\uff29"])
@pytest.mark.both
def test_a_code_that_is_nearly_another_gets_a_warning(file, code):
    status, _, err = run("loadorganization", file(f"group,org1\ngeo,SCI\nbio,{code}\n", "x.csv"))
    assert status == 0 and f"x.csv:3: {code} and SCI are two units" in err


@pytest.mark.parametrize(
    ("command", "text", "words"),
    [
        ("loadorganization", "geo,nowhere\n", "x.csv:1: No unit has the code 'nowhere'"),
        ("loadorganization", "a,A,b\nb,B,a\n", "x.csv:1: a would be below itself"),
        ("loadorganization", "group,org1,org2\ng,a,math\nh,b,math\n", "x.csv:2 puts math below a"),
        ("loadorganization", "group,org1,org3\ng,a,c\n", "x.csv:2: There is an org3, and no org2"),
        ("loadnames", "ada,A,B\nada,C,D\n", "x.csv:2: Line 1 says otherwise"),
        ("loadnames", "ada\n", "x.csv:1: There is no name"),
        ("loadnames", "", "no rows"),
    ],
)
def test_a_bad_file_names_its_line_and_loads_nothing(file, command, text, words):
    status, _, err = run(command, file(text, "x.csv"))
    assert (status, words in err, OrgUnit.objects.count() + FullName.objects.count()) == (1, True, 0)


@pytest.mark.both
def test_drilling_search_and_completion(loaded, admin_client):
    OrgLevel.objects.create(depth=2, name="Faculty")
    address, steps = "?period=2026&by=org1&view=ranking", []
    while address.startswith("?"):
        table = admin_client.get(f"/admin/explorer/{address}").context["tables"][0]
        steps.append((table["columns"][0].heading, table["rows"][0][0]["text"]))
        address = table["rows"][0][0]["address"]
    assert steps == [
        ("School", "School of Science (sci)"),
        ("Faculty", "Physics (phys)"),
        ("Institute", "Optics, applied (opt)"),
        ("Group", "Geology Lab (geo)"),
        ("User", "Ádá Synthetic (user1)"),
    ]
    assert admin_client.get(address).context["cl"].result_count == 2
    assert admin_client.get("/admin/search/?q=synthetic ádá").url.endswith("?user=user1")
    assert admin_client.get("/admin/complete/?kind=group&q=LAB").json() == {
        "results": [{"value": "geo", "name": "Geology Lab"}]
    }


def test_menus_tell_a_level_from_the_schedulers_field_of_that_name(loaded, admin_client):
    def offered():
        page = admin_client.get("/admin/explorer/").text
        return dict(re.findall(r'<option value="(org2|department)"[^>]*>([^<]+)<', page))

    assert offered() == {"org2": "Department", "department": "Department (scheduler)"}
    OrgLevel.objects.create(depth=2, name="Faculty")
    assert offered() == {"org2": "Faculty", "department": "Department"}


def test_the_explorer_compares_with_any_period(loaded, admin_client, admin_user, settings):
    def get(query):
        return admin_client.get(f"/admin/explorer/?group=geo&{query}")

    def other(query):
        return get(query).context["figures"][1][1]

    assert other("period=2026-03&compare=year") == "10.0"
    assert (
        other("period=2026-03&compare=2026-Q2")
        == other("period=2026-03&compare=2026-05-01..2026-05-09")
        == "30.0"
    )
    assert (other("period=2026-03"), other("period=2025-03"), get("compare=x").status_code) == (
        "0.0",
        "–",
        400,
    )
    assert get("period=2026-Q1&compare=year&format=csv").text.split()[1] == "2026-03,geo,72000,2025-03,36000"
    picture = re.sub("<[^>]*>", " ", get("period=2026-Q1&compare=year&format=svg").text)
    assert "2026-01-01 to 2026-03-31; Group: Geology Lab (geo)" in picture and "10.0 in 2025-01-01" in picture

    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    send_now(
        report=ScheduledReport.objects.create(owner=admin_user, view="group=geo", recipients="a@example.org"),
        now=timezone.now(),
    )
    assert "Group: Geology Lab (geo)" in mail.outbox[0].body


@pytest.mark.both
def test_runs_are_sorted_and_a_user_gets_hints(file, admin_client):
    day = timezone.localdate().replace(day=1)
    memory = {"AllocTRES": "cpu=8,mem=64G,node=1", "MaxRSS": "3G", "User": "admin"}
    rows = [
        job(1, f"{day}T01:00", 1, 8, TotalCPU="02:00:00", **memory),
        job("1.batch", f"{day}T01:00", 1, 8, **memory),
        job(2, f"{day}T01:00", 9, 2, TotalCPU="17:00:00"),
        job(3, f"{day}T01:00", 2, Submit=f"{day}T00:00:00"),
    ]
    load(file(sacct(*rows)))
    for column, (sort, order) in enumerate(
        {"size": "123", "usage": "213", "wait": "321", "efficiency": "123"}.items(), 5
    ):
        listed = admin_client.get(f"/admin/accounting/run/?o={column}").context["cl"].result_list
        given = admin_client.get(f"/api/v1/runs/?sort={sort}").json()["results"]
        assert "".join(each.job_id for each in listed) == "".join(each["job_id"] for each in given) == order

    assert (
        admin_client.get("/api/v1/me/runs/").status_code == admin_client.get("/admin/me/").status_code == 404
    )
    Cluster.objects.update(logins_sign_in=True)
    (own,) = admin_client.get("/api/v1/me/runs/").json()["results"]
    assert own["hints"] == ["You asked for 8 cores and kept 2 busy.", "You asked for 64 GiB and used 3."]
    assert own["hints"][1] in admin_client.get("/admin/me/").text
