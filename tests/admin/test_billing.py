import csv
import io
from decimal import Decimal

import pytest
from django.contrib.admin.models import LogEntry
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounting.billing.exports import FORMATS
from accounting.models import (
    Closing,
    CostCentre,
    Delivery,
    Funding,
    Issuer,
    ManualEntry,
    MonthLock,
    Policy,
    Rate,
    Run,
    Statement,
    StatementLine,
    Waiver,
)
from tests.admin.support import ROOT, confirm, moves, rows
from tests.billing.support import billed, close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

pytestmark = [pytest.mark.django_db, pytest.mark.full]

MARKUP = '<img src=x onerror="go()">'
LISTS = ["issuer", "costcentre", "funding", "rate", "policy", "waiver", "manualentry", "monthlock"]
ISSUED = ["closing", "statement", "statementline"]


@pytest.fixture
def log_in(request):
    return request.getfixturevalue("log_in_with")


@pytest.fixture
@built_once
def january(file):
    """16 core-hours at 1.00, still open."""
    load(file(sacct(job(1, "2026-01-02T00:00", 10), job(2, "2026-01-20T00:00", 6))))
    rate(1), fund("geo", {"c": 100})


@pytest.fixture
def closed(january):
    return close("2026-01")


def stored():
    models = [Rate, Policy, Funding, Waiver, CostCentre]
    return [(list(m.objects.values()), m.history.count()) for m in models], LogEntry.objects.count()


def new_rate(price, first):
    return {"resource": "core", "price": price, "first_date": first}


def pk(model):
    return model.objects.order_by("pk").first().pk


def upload(text, name="funding.csv"):
    return {"file": SimpleUploadedFile(name, b"group,cost_centre,share,from\n" + text)}


CHANGES = {
    "add rate": lambda: ("rate/add/", new_rate(2, "2026-01-15"), {"c": "6.00"}),
    "change rate": lambda: (f"rate/{pk(Rate)}/change/", new_rate(3, "2026-01-01"), {"c": "32.00"}),
    "delete rate": lambda: (f"rate/{pk(Rate)}/delete/", {"post": "yes"}, {"c": "-16.00"}),
    "bulk delete": lambda: (
        "funding/",
        {"action": "delete_selected", "_selected_action": [pk(Funding)], "post": "yes"},
        {"c": "-16.00"},
    ),
    "revert": lambda: (
        f"rate/{pk(Rate)}/history/{Rate.history.get().history_id}/",
        new_rate(2, "2026-01-01"),
        {"c": "16.00"},
    ),
    "policy": lambda: (
        "policy/add/",
        {"outcome": "completed", "share": 50, "first_date": "2026-01-01"},
        {"c": "-8.00"},
    ),
    "waiver": lambda: (
        "waiver/add/",
        {"run": Run.objects.get(job_id="1").pk, "reason": f"Disk\r\n{MARKUP}"},
        {"c": "-10.00"},
    ),
    "centre ends": lambda: (
        f"costcentre/{pk(CostCentre)}/change/",
        {"code": "c", "rate_class": "internal", "last_date": "2026-01-10"}
        | {"funding-TOTAL_FORMS": 0, "funding-INITIAL_FORMS": 0},
        {"c": "-6.00"},
    ),
    "upload": lambda: ("funding/upload/", upload(b"geo,007,100,2026-01-15\n"), {"007": "6.00", "c": "-6.00"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_backdated_change_waits_for_confirmation_and_then_does_what_it_showed(
    closed, admin_client, admin_user, change
):
    (path, data, effect), before = CHANGES[change](), stored()

    question = admin_client.post(ROOT + path, data)

    assert moves(question) == [("2026-01", code, amount) for code, amount in effect.items()]
    assert stored() == before
    assert MARKUP not in question.text
    assert not list(question.context["messages"])
    assert confirm(admin_client, question).status_code == 302
    assert any(m.history.filter(history_user=admin_user) for m in (Rate, Policy, Funding, Waiver, CostCentre))
    close("2026-02", force=True)
    assert billed("code", month="2026-02") == effect


def test_a_change_that_moves_nothing_is_saved_at_once(closed, admin_client):
    assert admin_client.post(ROOT + "rate/add/", new_rate(2, "2026-02-01")).status_code == 302
    assert admin_client.post(ROOT + "funding/upload/", upload(b"bio,d,100,2026-01-01\n")).status_code == 302
    assert (Rate.history.count(), Funding.objects.count()) == (2, 2)


def test_an_effect_that_has_changed_meanwhile_is_shown_again(closed, admin_client, file):
    question = admin_client.post(ROOT + "rate/add/", new_rate(2, "2026-01-15"))
    load(file(sacct(job(3, "2026-01-25T00:00", 1))))

    assert moves(confirm(admin_client, question)) == [("2026-01", "c", "7.00")]
    assert Rate.objects.count() == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [(b"geo,d,lots,2026-02-01\n", "funding.csv:2"), (b"x" * 2**20, "over 1 MiB")],
    ids=["bad", "large"],
)
@pytest.mark.both
def test_a_bad_upload_says_why_and_stores_nothing(closed, admin_client, text, reason):
    before = stored()

    assert reason in admin_client.post(ROOT + "funding/upload/", upload(text)).text
    assert stored() == before


def test_viewers_cannot_revert_and_editors_cannot_bring_a_deleted_row_back(january, client, log_in):
    path, data, _ = CHANGES["revert"]()
    user = log_in("view_rate")
    assert client.get(ROOT + path).status_code == 200
    assert client.post(ROOT + path, data).status_code == 403
    user.delete(), Rate.objects.all().delete(), log_in("change_rate")
    assert client.post(ROOT + path, data).status_code == 403
    assert not Rate.objects.exists()


def test_there_is_one_issuer(admin_client):
    assert admin_client.post(ROOT + "issuer/add/", {"name": "Centre"}).status_code == 302
    assert admin_client.post(ROOT + "issuer/add/", {"name": "Another"}).status_code == 403


def test_a_runs_page_leads_to_its_waiver(january, admin_client):
    run = Run.objects.first()
    link = f"{ROOT}waiver/add/?run={run.pk}"
    assert link in admin_client.get(f"{ROOT}run/{run.pk}/change/").text
    assert admin_client.get(link).context["adminform"].form["run"].value() == str(run.pk)
    waiver = Waiver.objects.create(run=run, reason="Disk")
    assert admin_client.get(link).url == f"{ROOT}waiver/{waiver.pk}/change/"


def test_closing_refuses_with_its_cause_until_it_is_forced(january, client, log_in):
    log_in("close_period", "view_statement")
    fund("geo", {"c": 75})
    preview = client.get(ROOT + "closing/preview/?month=2026-01")
    (proof,) = preview.context["proofs"]
    assert [row[1]["text"] for row in proof["rows"]] == ["12.00", "0.00", "0.00", "4.00", "16.00"]
    assert rows(preview, "statements")[0][-1] == "12.00"
    assert client.get(ROOT + "closing/preview/?month=2026-01&format=pdf&cost_centre=c").content[:4] == b"%PDF"

    assert (
        "Nothing was closed" in client.post(ROOT + "closing/close/", {"month": "2026-01"}, follow=True).text
    )
    assert not Closing.objects.exists()

    forced = {"month": "2026-01", "force": "on"}
    assert "4.00 core-hours of group geo" in client.post(ROOT + "closing/close/", forced, follow=True).text
    assert "already closed" in client.post(ROOT + "closing/close/", forced, follow=True).text
    assert (Closing.objects.get().closed_by, billed("code")) == ("clerk", {"c": "12.00"})
    assert client.get(ROOT + "closing/preview/").context["month"] == "2026-02"


@pytest.mark.parametrize("month", ["2026", "soon", "0000-01", "2026-13"])
def test_what_is_not_a_month_is_refused(january, admin_client, month):
    assert admin_client.post(ROOT + "closing/close/", {"month": month}, follow=True).status_code == 400
    assert not Closing.objects.exists()


def test_reading_permits_no_closing_sending_or_uploading(closed, client, log_in):
    log_in(*(f"view_{name}" for name in [*ISSUED, *LISTS]))

    assert 'value="Close' not in client.get(ROOT + "closing/preview/").text
    for path in ["closing/close/", f"closing/{closed.pk}/send/", "statement/1/send/", "funding/upload/"]:
        assert client.post(ROOT + path, {"month": "2026-02"}).status_code == 403, path


def test_closed_months_alone_open_no_statement(closed, client, log_in):
    log_in("view_closing")
    line = f"statementline/{pk(StatementLine)}"

    assert "S-000001" not in client.get(f"{ROOT}closing/{closed.pk}/change/").text
    for path in [
        *(f"closing/{closed.pk}/download/csv/", "closing/preview/", "rate/what-if/"),
        *("statement/1/change/", "statement/1/download/pdf/", f"{line}/change/", f"{line}/runs.csv"),
    ]:
        assert client.get(ROOT + path).status_code == 403, path


@pytest.mark.parametrize("model", [Closing, Statement, StatementLine])
def test_not_even_a_superuser_changes_what_was_issued(closed, admin_client, model):
    root, before = f"{ROOT}{model._meta.model_name}/", list(model.objects.values())

    for path in ["add/", f"{pk(model)}/change/", f"{pk(model)}/delete/"]:
        assert admin_client.post(root + path, {"post": "yes", "currency": "EUR"}).status_code == 403
    admin_client.post(root, {"action": "delete_selected", "_selected_action": [pk(model)], "post": "yes"})
    Funding.objects.all().delete()
    for parent in [
        f"accounting/costcentre/{pk(CostCentre)}",
        f"scheduler/cluster/{Run.objects.first().cluster_id}",
    ]:
        admin_client.post(f"/admin/{parent}/delete/", {"post": "yes"})

    assert list(model.objects.values()) == before


@pytest.mark.both
def test_every_format_downloads(closed, admin_client):
    for root in [f"closing/{closed.pk}", "statement/1"]:
        for format in (each for each in FORMATS if "journal" not in each):
            path = f"{ROOT}{root}/download/{format}/"
            assert path in admin_client.get(f"{ROOT}{root}/change/").text
            assert admin_client.get(path)["Content-Disposition"].startswith("attachment")
        assert admin_client.get(f"{ROOT}{root}/download/doc/").status_code == 404


def test_statements_are_sent_once_unless_asked_again(closed, admin_client, mailoutbox):
    Issuer.objects.create(name="Centre", email="hpc@example.org")
    path = f"{ROOT}closing/{closed.pk}/send/"
    assert "has no e-mail address" in admin_client.post(path, follow=True).text
    CostCentre.objects.update(email="c@example.org")

    assert "1 sent" in admin_client.post(path, follow=True).text
    assert "Nothing was sent" in admin_client.post(path, follow=True).text
    admin_client.post(ROOT + "statement/1/send/", {"again": "on"})

    assert [message.to for message in mailoutbox] == [["c@example.org"]] * 2


@pytest.mark.both
def test_a_line_shows_its_runs_as_they_stood_and_its_adjustments(closed, admin_client, file, monkeypatch):
    monkeypatch.setattr("accounting.admin.billing.statements.RUNS_A_PAGE", 1)
    root = f"{ROOT}statementline/{pk(StatementLine)}/"
    load(file(sacct(job(2, "2026-01-20T00:00", 9))))
    close("2026-02")

    second = admin_client.get(root + "change/?page=2")
    runs = csv.DictReader(io.StringIO(admin_client.get(root + "runs.csv").text))

    assert [(row[1], row[-1]) for row in rows(second, "history")] == [
        ("usage", "16.00"),
        ("adjustment", "3.00"),
    ]
    assert [row[-4:] for row in rows(second, "runs")] == [["1.00", "6.00", closed.last_import.file_name, "3"]]
    assert f"{ROOT}run/{Run.objects.get(job_id='2').pk}/change/" in second.text
    assert f"{ROOT}import/{closed.last_import_id}/change/" in second.text
    assert [(run["job_id"], run["amount"], run["line"]) for run in runs] == [
        ("1", "10.00", "2"),
        ("2", "6.00", "3"),
    ]


def bill(file, month, names):
    """Closes a month in which each name is a group, a user and a cost centre, with some of everything."""
    jobs = [job(n, f"{month}-05T00:00", 2, Account=name, User=name) for n, name in enumerate(names * 2, 1)]
    load(file(sacct(*jobs)))
    for name, run in zip(names, Run.objects.order_by("-pk"), strict=False):
        fund(name, {name: 100}), rate(2, queue=name)
        CostCentre.objects.filter(code=name).update(name=name, address=name, department=name)
        centre = CostCentre.objects.get(code=name)
        ManualEntry.objects.create(
            cost_centre=centre, entry_date=f"{month}-01", amount=Decimal(1), reason=name
        )
        Waiver.objects.create(run=run, reason=name)
    closing = close(month)
    MonthLock.objects.create(closing=closing, reason=names[0])
    for statement in closing.statements.all():
        Delivery.objects.create(statement=statement, error=statement.code)
    statement = closing.statements.last()
    return [
        *(f"{name}/" for name in [*LISTS, *ISSUED, "delivery"]),
        f"closing/{closing.pk}/change/",
        f"statement/{statement.pk}/change/",
        f"costcentre/{statement.cost_centre_id}/change/",
        *(f"statementline/{line.pk}/change/" for line in statement.lines.all()),
        f"rate/what-if/?period={month}",
    ]


def test_markup_stays_text(file, admin_client):
    rate(1)
    paths = bill(file, "2026-01", [MARKUP])
    Waiver.objects.all().delete()

    for path in [*paths, "closing/preview/"]:
        response = admin_client.get(ROOT + path)
        assert response.status_code == 200, path
        assert "<img src=x" not in response.text, path
        assert "&lt;img src=x" in response.text or path in ("issuer/", "policy/", "waiver/", "closing/"), path


def test_more_rows_need_no_more_queries(file, admin_client):
    def count(path):
        admin_client.get(ROOT + path)
        with CaptureQueriesContext(connection) as queries:
            assert admin_client.get(ROOT + path).status_code == 200
        return len(queries)

    rate(1)
    few = list(map(count, bill(file, "2026-01", ["a"])))
    paths = bill(file, "2026-02", list("bcdef"))

    assert {path: count(path) for path in paths} == dict(zip(paths, few, strict=True))
