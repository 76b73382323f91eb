"""The accidents of a month's end, and how they are put right."""

import csv
import io
import json
import re
from decimal import Decimal
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.core import mail

from accounting.access.granting import appoint
from accounting.billing.closing.months import parse_month, preview
from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import traced_runs
from accounting.models import (
    Allocation,
    Budget,
    CostCentre,
    Funding,
    GroupAlias,
    GroupLeader,
    Import,
    Issuer,
    Rate,
    RejectedLine,
    Run,
    Statement,
    Waiver,
)
from tests.billing.issued import must, run
from tests.billing.support import (
    LATER,
    allocate,
    as_an_earlier_release_closed_them,
    billed,
    close,
    fund,
    job,
    rate,
)
from tests.imports.support import ge_line, load, sacct, usage
from tests.support.databases import built_once
from tests.support.manual import examples
from tests.support.pdf import pages
from tests.support.processes import ROOT

pytestmark = pytest.mark.django_db
START = 1772400000  # on 1 March


def lab_job(number, day, **more):
    """100 core-hours and 10 GPU-hours."""
    return job(
        number, f"2026-{day}T00:00", 10, 10, **{"Account": "smith", "AllocTRES": "cpu=10,gres/gpu=1"} | more
    )


@pytest.fixture
@built_once
def lab(file):
    """A job costs 10.00 + 4.50. January and February have one each, March two."""
    jobs = [lab_job(1, "01-05"), lab_job(2, "02-05"), lab_job(3, "03-05"), lab_job(4711, "03-20", User="ada")]
    load(file(sacct(*jobs)))
    rate("0.1"), rate("0.45", resource="gpu"), fund("smith", {"0041": 100})
    must("closeperiod", "2026-01"), must("closeperiod", "2026-02")


def pdf_text(content):
    return " ".join(pages(content))


@pytest.mark.both
@pytest.mark.full
def test_the_manuals_walk(lab, tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    # As after an upgrade, where the next closing fixes the fiscal year.
    as_an_earlier_release_closed_them()
    settings.FISCAL_YEAR_FIRST_MONTH = 3
    Path("moved.csv").write_text(
        re.search("<<END\n(.*?)END", (ROOT / "docs/finance/corrections.md").read_text(), re.DOTALL)[1]
    )
    rate(45, "2026-03-01", resource="gpu"), close("2026-03")
    mistyped, moved, renamed, disputed, *_ = examples("finance/corrections.md")

    [must(*command) for command in mistyped]
    assert [(each.number, str(each.total)) for each in Statement.objects.filter(month="2026-03-01")] == [
        ("S-000003", "920.00"),
        ("S-000004", "-891.00"),
    ]
    assert (
        "Corrects S-000003: a changed rate. 20 hours were billed at 45, and now cost 0.45 each. "
        "Reason: The GPU rate of March was mistyped."
    ) in pdf_text(Path("march.pdf").read_bytes())
    assert must("correct", "--reason=Again") == "There is nothing to adjust.\n"

    [must(*command) for command in moved]
    assert billed("code") == {"0052": "58.00"}
    postings = csv.DictReader(
        io.StringIO(must("statements", "--period=FY2027", "--format=journal", "--detail"))
    )
    assert [
        (row["usage_period"], row["usage_fiscal_year"], row["debit"])
        for row in postings
        if row["account"] == "0052"
    ] == [
        ("2026-01", "2026", "14.50"),
        ("2026-02", "2026", "14.50"),
        ("2026-03", "2027", "29.00"),
    ]

    [must(*command) for command in renamed]
    assert (list(usage("group")), must("correct", "--reason=x")) == (
        ["smith-jones"],
        "There is nothing to adjust.\n",
    )

    [must(*command) for command in disputed]
    assert "smith ada 100.00 10.00 460.00" in pdf_text(Path("march.pdf").read_bytes())
    line = Statement.objects.last().lines.get(resource="gpu")
    assert (line.group, line.causes, line.corrects) == ("smith-jones", ["waiver"], "S-000006")
    assert line.reason == "As agreed with the lab; The file system was down"
    assert [(each.job_id, each.amount) for each in traced_runs(line)] == [("4711", Decimal("-4.50"))]
    recovered = must("whatif", "--period=2026-Q1", "--recover=5000", "--growth=10").rpartition("In all: ")[2]
    assert abs(Decimal(recovered.replace(",", "")) - 5000) <= Decimal("0.01")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: load(file(sacct(lab_job(9, "01-09")))), "late_jobs"),
        (
            lambda file: must(
                "setrate", "--resource=core", "--price=0.2", "--from=2026-01-01", "--reason=Why"
            ),
            "rate",
        ),
        (lambda file: fund("smith", {"0041": 50, "b": 50}), "funding"),
        (lambda file: allocate(1, group="smith", unit="money"), "allocation"),
        (
            lambda file: (load(file(sacct(lab_job(9, "01-09")))), Rate.objects.update(price=3)),
            "late_jobs, rate",
        ),
    ],
)
def test_a_closings_adjustments_say_why(lab, file, change, cause):
    change(file), close("2026-03")
    lines = [
        line
        for each in json.loads(must("statements", "--period=2026-03", "--format=json"))["statements"]
        for line in each["lines"]
    ]
    january = [line for line in lines if line["usage_period"] == "2026-01"]
    assert {line["cause"] for line in january} == {cause}
    assert {line["reason"] for line in january} == {"Why" if cause == "rate" else None}
    assert january[0]["corrects"] == (None if cause == "allocation" else "S-000001")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda: rate(45, "2026-03-01", resource="gpu"),
            "63.4 times a recent average of 14.50. "
            "Most of that comes from a change of rates, weights or policy: 45 per GPU-hour.",
        ),
        (
            lambda: None,
            "The total is 29.00 USD, 2.0 times a recent average of 14.50. "
            "Most of that comes from more usage.",
        ),
        (
            lambda: fund("smith", {"b": 100}, "2026-03-01"),
            "Cost centre b is charged 29.00 USD, against a recent average of 0.00. "
            "Most of that comes from a change of funding.",
        ),
    ],
)
def test_the_preview_says_what_made_a_large_change(lab, change, words):
    change()
    plan = preview(month=parse_month("2026-03"), now=LATER)
    assert words in " ".join(plan.warnings)
    assert all(
        row["usual"] + row["usage"] + row["rates"] + row["funding"] == row["now"]
        for row in plan.comparison.rows
    )


def test_warnings_of_a_far_rate_no_address_and_no_issuer(lab):
    assert (
        "is 4 times more than the 0.45"
        in run("setrate", "--resource=gpu", "--price=1.8", "--from=2026-03-01")[2]
    )
    assert run("setrate", "--resource=core", "--price=0.12", "--from=2026-01-01")[2] == ""
    warnings = run("closeperiod", "2026-03", "--dry-run")[2]
    assert all(each in warnings for each in ("No issuer", "no e-mail address: 0041"))


@pytest.mark.both
def test_lines_have_their_own_days_and_enough_digits(file):
    load(
        file(
            ge_line(end=START + 51, start=START, slots=1)
            + ge_line(2, start=START + 20 * 86400, end=START + 20 * 86400 + 3600)
        )
    )
    rate(90), rate(80, "2026-03-15"), fund("geo", {"a": 100}), close("2026-03")
    must("statements", "--period=2026-03", "--output", path := file("", "a.pdf"))
    text = pdf_text(path.read_bytes())
    assert "2026-03-01 to 2026-03-14 100% 0.0142 90.00 1.28" in text
    assert "2026-03-15 to 2026-03-31 100% 2.0000 80.00 160.00" in text


def test_funding_follows_project_then_account_then_user(file):
    rows = [{"WCKey": "p1", "User": "ada"}, {"User": "ada"}, {}, {"WCKey": "p2"}]
    load(
        file(
            sacct(*(job(n, "2026-03-02T00:00", 10**n // 10 or 1, 1 + n, **row) for n, row in enumerate(rows)))
        )
    )
    shares = "group,project,user,cost_centre,share,from\n" + "".join(
        f"geo,{row},100,2026-01-01\n" for row in (",,all", "p1,,one", ",ada,ada")
    )
    must("loadfunding", file(shares)), rate(1), close("2026-03")
    assert billed("code", "part") == {
        ("one", "project p1"): "1.00",
        ("ada", "user ada"): "2.00",
        ("all", ""): "430.00",
    }
    assert usage("cost_centre") == {"one": 3600, "ada": 7200, "all": 430 * 3600}
    assert "at most one of" in run("loadfunding", file(shares.replace("p1,,", "p1,ada,")))[2]
    assert "0 new, 0 changed, 3 unchanged" in must("loadfunding", file(shares))


@pytest.mark.both
@pytest.mark.full
def test_a_rename_carries_everything_and_a_leader_keeps_the_old_lines(lab, client, file):
    Budget.objects.create(group="smith", limit=5, first_date="2026-01-01", last_date="2026-12-31")
    allocate(5, group="smith"), GroupAlias.objects.create(name="older", group="smith")
    appoint(leader=GroupLeader(user=(leader := User.objects.create_user("leader")), group="smith"))
    fund("taken", {"b": 100})
    assert "funding of its own" in run("renamegroup", "smith", "taken")[2]
    assert "The nearest is 'smith'" in run("renamegroup", "smyth", "x")[2]
    assert must("renamegroup", "smith", "jones") == "Renamed smith → jones.\n"
    assert {
        row.group for model in (Budget, Allocation, GroupLeader, GroupAlias) for row in model.objects.all()
    } == {"jones"}
    load(file(sacct(lab_job(8, "03-08", Account="jones"))))
    close("2026-03"), must("renamegroup", "jones", "smith"), close("2026-04")
    assert (billed("group", "kind"), disagreements()) == (
        # The award's 5 units pay for 5 of January's core-hours.
        {("smith", "usage"): "29.00", ("jones", "usage"): "43.50", ("jones", "adjustment"): "-0.50"},
        [],
    )
    client.force_login(leader)
    assert len(client.get("/api/v1/statement-lines/").json()["results"]) == 7
    assert list(usage("group")) == ["smith"]


@pytest.mark.full
def test_correcting_renaming_and_waiving_in_the_admin(lab, admin_client):
    def confirmed(path, **data):
        return admin_client.post(path, data | {"fingerprint": fingerprint(path)}, follow=True).text

    def fingerprint(path):
        return re.search(r'name="fingerprint" value="(\w+)"', admin_client.get(path).text)[1]

    form = "/admin/accounting/waiver/add/"
    assert "No run has the job id" in admin_client.post(form, {"job_id": "77", "reason": "x"}).text
    assert admin_client.post(form, {"job_id": "4711", "reason": "x"}).status_code == 302
    assert "is waived already" in admin_client.post(form, {"job_id": "4711", "reason": "x"}).text
    assert "Runs waived: 2." in confirmed("/admin/accounting/run/waive/?from=2026-02-01", reason="Fault")
    assert Waiver.history.filter(reason="Fault", history_user__username="admin").count() == 2

    stale = fingerprint(path := "/admin/accounting/closing/correct/")
    Rate.objects.filter(resource="core").update(price="0.2")
    assert (
        "has changed since"
        in admin_client.post(path, {"reason": "x", "fingerprint": stale}, follow=True).text
    )
    assert "Correcting statements issued: 1." in confirmed(path, reason="Both")
    admin_client.post("/admin/accounting/grouprename/add/", {"old_name": "smith", "new_name": "jones"})
    assert (Funding.objects.get().group, billed("code"), disagreements()) == ("jones", {"0041": "24.50"}, [])
    assert "nothing to adjust" in admin_client.get(path).text
    assert (
        "S-000003/1"
        in admin_client.get(f"/admin/accounting/run/{Run.objects.get(job_id='1').pk}/change/").text
    )


@pytest.mark.full
def test_the_same_through_the_api(lab, admin_client, settings):
    def post(path, **body):
        return admin_client.post(f"/api/v1/{path}", body, "application/json")

    assert post("runs/waive/", reason="x").status_code == post("corrections/").status_code == 400
    assert post("runs/waive/?job_id=1&dry_run=true", reason="x").json()["effect"][0]["amount"] == "-14.50"
    assert post("runs/waive/?job_id=1", reason="x").json()["runs"] == 1
    assert post("renames/", old_name="smith", new_name="jones").status_code == 201
    plan = post("corrections/?dry_run=true", reason="Why").json()
    (issued,) = post("corrections/", reason="Why", fingerprint=plan["fingerprint"]).json()["statements"]
    assert [issued[key] for key in ("number", "period", "total", "corrects")] == [
        "S-000003",
        "2026-02",
        "-14.50",
        ["S-000001"],
    ]
    Funding.objects.all().delete()
    assert post("corrections/", reason="Why").status_code == 409

    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    CostCentre.objects.update(email="a@example.org, b@example.org")
    must("sendstatements", "--period=2026-02")
    assert [each.to for each in mail.outbox] == [["a@example.org", "b@example.org"]]
    statements = admin_client.get("/api/v1/statements/?period=2026-Q1").json()["results"]
    assert [each["delivery_status"] for each in statements] == [None, "sent", "sent"]
    assert (
        "usage_period"
        in admin_client.get("/api/v1/statements/download/?period=FY2026&format=journal&detail=true").text
    )


@pytest.mark.parametrize("drafts", [[], ["--rate=gpu=1"]])
def test_recovered_rates_bring_in_the_amount(lab, file, drafts):
    load(file(sacct(lab_job(9, "03-09", Account="bio"))))
    fund("bio", {"b": 30, "c": 70}), allocate(100, group="bio", unit="money")
    question = ["whatif", "--period=2026-Q1", "--recover=1234.56", "--format=json", *drafts]
    found, grown = (json.loads(must(*question, *more)) for more in ([], ["--growth=25"]))
    for each, other in zip(found["rates"], grown["rates"], strict=True):
        must(
            "setrate",
            "--resource",
            each["resource"],
            "--price",
            each["price"],
            "--from=2026-01-01",
            "--force",
        )
        assert drafts or float(each["price"]) == pytest.approx(1.25 * float(other["price"]), rel=1e-4)
    close("2026-03")
    assert abs(sum(each.total for each in Statement.objects.all()) - Decimal("1234.56")) <= Decimal("0.05")
    assert {row["group"]: row["revenue"] for row in found["by_group"]} == billed("group")
    assert "by themselves" in run("whatif", "--period=2026-Q1", "--recover=1", "--rate=node=1")[2]


@pytest.mark.parametrize("damage", [{"NCPUS": "many"}, {"JobID": "2x?"}, {"Start": "soon"}])
def test_a_mended_line_no_longer_blocks_closing(file, damage):
    first, second = job(1, "2026-03-02T00:00", 1), job(2002, "2026-03-03T00:00", 2)
    load(file(sacct(first, second | damage)))
    load(file(sacct(first, job(7, "2026-03-09T00:00", 1))))
    assert RejectedLine.unreviewed().count() == 1
    load(file(sacct(*[first] * ("JobID" in damage), second)))
    assert RejectedLine.unreviewed().count() == 0
    must("withdrawimport", Import.objects.first().pk)
    assert RejectedLine.unreviewed().count() == 1


def test_fiscal_years(settings, file):
    load(file(sacct(job(1, "2026-03-02T00:00", 1), job(2, "2026-07-02T00:00", 2))))
    for first, periods in ((1, ["2026-03", "2026-07"]), (7, ["2026-03"])):
        settings.FISCAL_YEAR_FIRST_MONTH = first
        rows = json.loads(must("usagereport", "--period=FY2026", "--format=json"))["rows"]
        assert [row["period"] for row in rows] == periods
