"""Each issued amount is posted once, to the account that it belongs to."""

import errno
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from django.db import connection, transaction
from django.db.models import QuerySet

from accounting.billing import posting
from accounting.billing.reconciling import disagreements
from accounting.models import (
    Closing,
    CostCentre,
    ForcedChange,
    Issuer,
    JournalBatch,
    ManualEntry,
    PostedBefore,
    Rate,
    Tier,
)
from tests.billing.issued import must, run
from tests.billing.ledger import balances, close_march, prepare, reprice, rows, sign_in
from tests.billing.support import LATER, allocate, close, fund, job
from tests.imports.support import load, sacct
from tests.storage.support import picture
from tests.support.site import Site

pytestmark = pytest.mark.django_db
ADMIN, API = "/admin/accounting/journalbatch/", "/api/v1/journal-batches/"
SIDES = ("statement", "account", "debit", "credit", "batch")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.csv"


@pytest.fixture
def post(path):
    def post(*options):
        must("postjournal", "--output", path, *options)
        return path.read_bytes().decode()

    return post


@pytest.fixture
def upgraded(file):
    """S-000001 and S-000002 are March's, of 60.00 and 40.00, from an earlier release."""
    prepare(file)
    fund("geo", {"A": 60, "B": 40}), close("2026-03")
    QuerySet(Closing).update(format=3)


def recode(code):
    CostCentre.objects.filter(code="A").update(ledger_code=code)


@pytest.mark.both
def test_a_correction_is_posted_once_and_a_batch_comes_again_as_it_was(file, post, path):
    close_march(file)
    first = post()
    assert rows(first, *SIDES) == [
        ("S-000001", "OLD", "100.00", "0.00", "1"),
        ("S-000001", "REV", "0.00", "100.00", "1"),
    ]
    reprice("0.7"), close("2026-04")
    assert rows(must("postjournal", "--output", path, "--dry-run"), "batch") == [("",)] * 4
    assert path.read_bytes().decode() == first
    assert rows(post(), *SIDES) == [
        ("S-000002", "REV", "30.00", "0.00", "2"),
        ("S-000002", "OLD", "0.00", "30.00", "2"),
        ("S-000003", "OLD", "28.00", "0.00", "2"),
        ("S-000003", "REV", "0.00", "28.00", "2"),
    ]
    assert ("Computing 2026-03, correction",) in rows(path.read_text(), "description")
    assert "--batch 2 writes it again" in must("postjournal", "--output", path)
    assert path.read_text().splitlines() == first.splitlines()[:1] and JournalBatch.objects.count() == 2
    Issuer.objects.update(revenue_code="OTHER"), recode("NEW")
    assert post("--batch=1") == first and disagreements() == []
    assert "The last is 2" in run("postjournal", "--batch=3")[2]
    assert run("postjournal")[0] == run("postjournal", "--batch=1", "--detail")[0] == 1


def test_amounts_of_zero_make_no_rows_and_no_batch(file, post):
    prepare(file)
    allocate(100, group="geo", unit="money"), close("2026-03")
    assert rows(post()) == [] and not JournalBatch.objects.exists()
    close("2026-04")
    assert rows(post(), "statement", "debit") == [("S-000002", "40.00"), ("S-000002", "0.00")]
    assert disagreements() == []


def test_a_file_that_cannot_be_written_records_nothing(file, post, path, tmp_path, monkeypatch):
    def full(file):
        if JournalBatch.objects.exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    def mounted(source, target):
        raise OSError(errno.EBUSY, "Device or resource busy")

    close_march(file)
    for bad in (tmp_path / "missing" / "journal.csv", tmp_path):
        status, _, error = run("postjournal", "--output", bad)
        assert status == 1 and str(bad) in error
    path.write_text("account\nan old posting\n"), path.chmod(0o640)
    for call, failing in (("os.fsync", full), ("pathlib.Path.replace", mounted)):
        with monkeypatch.context() as patch:
            patch.setattr(call, failing)
            assert "evice" in run("postjournal", "--output", path)[2]
        assert rows(path.read_text()) == [] and not JournalBatch.objects.exists()
    assert balances(post()) == {"OLD": 100, "REV": -100} and path.stat().st_mode & 0o777 == 0o640


def test_an_upgraded_site_says_how_far_it_has_posted(upgraded, post, path):
    path.write_text("account\nan old posting\n")
    assert "--posted-through" in run("postjournal", "--output", path)[2] and rows(path.read_text()) == []
    assert "from S-000001 to S-000002" in run("postjournal", "--posted-through=S-12")[2]
    assert balances(must("postjournal", "--posted-through=none", "--dry-run"))["REV"] == -100
    assert "--force" in run("postjournal", "--posted-through=S-000001")[2]
    assert not PostedBefore.objects.exists()
    assert rows(post("--posted-through=S-000002")) == []
    assert balances(post("--posted-through=s-000001", "--force")) == {"B": 40, "REV": -40}
    assert ForcedChange.objects.count() == 1 and rows(post("--posted-through=S-000001")) == []
    assert "can no longer be changed" in run("postjournal", "--posted-through=none")[2]


def test_posting_in_the_admin(upgraded, client):
    sign_in(client, "Finance")
    statement = "/admin/accounting/statement/2/change/"
    assert "Not known" in client.get(statement).text and "Post as" not in client.get(ADMIN + "next/").text
    assert "Nothing was posted" in client.post(ADMIN + "post/", {"through": 2}, follow=True).text
    assert "Force it" in client.post(ADMIN + "posted-through/", {"statement": "S-000001"}).text
    assert (
        "Post as batch 1" in client.post(ADMIN + "posted-through/", {"statement": "none"}, follow=True).text
    )
    assert "since the preview" in client.post(ADMIN + "post/", {"through": 1}, follow=True).text
    for _ in range(2):
        assert client.post(ADMIN + "post/", {"through": 2, "detail": "on"}).url == ADMIN + "1/change/"
    batch = client.get(ADMIN + "1/download/").text
    assert balances(batch) == {"OLD": 60, "B": 40, "REV": -100} and set(rows(batch, "kind")) == {("usage",)}
    assert ">batch 1</a>" in client.get(statement).text and JournalBatch.objects.get().posted_by == "finance"
    month = f"/admin/accounting/closing/{Closing.objects.get().pk}/"
    assert "download/journal" not in client.get(month + "change/").text
    assert client.get(month + "download/journal/").url == ADMIN + "next/"

    sign_in(client, "Read-only staff")
    assert client.get(ADMIN + "1/download/").text == batch
    assert {client.post(each).status_code for each in (ADMIN + "post/", API, API + "posted-through/")} == {
        403
    }


def test_posting_through_the_api(upgraded, client):
    def send(route="", key="", **body):
        answer = client.post(API + route, body, "application/json", headers={"Idempotency-Key": key})
        return answer.status_code, answer.json()

    def standing():
        return [
            (each["posted"], each["batch"]) for each in client.get("/api/v1/statements/").json()["results"]
        ]

    sign_in(client, "Finance")
    assert send(key="k")[0] == send("posted-through/", statement="S-000001")[0] == 409
    assert standing() == [(None, None)] * 2
    assert client.get(API + "posted-through/").json()["last_statement"] is None
    assert send("posted-through/", statement="S-000001", force=True)[1]["last_statement"] == 1
    assert balances(send("?dry_run=true")[1]["journal"]) == {"B": 40, "REV": -40}
    assert client.get(API + "posted-through/").json()["said_by"] == "finance"
    assert standing() == [(True, None), (False, None)]
    status, answer = send(key="k")
    assert (status, answer["batch"]["id"], answer["batch"]["total"]) == (201, 1, "40.00")
    assert send(key="k") == (201, answer) and send() == (200, {"status": "nothing_to_post", "batch": None})
    assert standing() == [(True, None), (True, 1)]
    assert client.get(API + "?after=0").json()["results"] == [answer["batch"]]
    assert client.get(API + "1/download/", HTTP_ACCEPT="text/csv").text == must("postjournal", "--batch=1")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"journal": "date\r\n"}, "Batch 2 has been changed."),
        ({"first_statement": 0}, "Batch 2 posts statements again: it should begin with S-000002."),
        ({"first_statement": 3}, "Batch 2 leaves statements out: it should begin with S-000002."),
        ({"id": 3}, "There is a gap in the numbers before batch 3."),
    ],
)
def test_reconcile_checks_the_batches(file, post, change, fault):
    close_march(file), post(), reprice("0.7"), post()
    QuerySet(JournalBatch).filter(pk=2).update(**change)
    assert fault in disagreements() and run("postjournal", "--batch=2")[0] == 1


def test_forgetting_keeps_a_batch_and_lists_it(file):
    prepare(file)
    load(file(sacct(job(3, "2026-03-05T00:00", 1, User="ada"))))
    CostCentre.objects.update(order_reference="For Ada Long"), close("2026-03")
    text = posting.post(now=LATER, by="ada").journal
    assert "1 journal batches, in journal" in "".join(run("forgetperson", "ada", "--known-as=Ada Long")[1:])
    assert must("postjournal", "--batch=1") == text and JournalBatch.objects.get().posted_by != "ada"
    assert disagreements() == []


@pytest.mark.both
@pytest.mark.full
def test_a_batch_comes_through_a_backup(site, file, tmp_path, path):
    site.run("loadaccounting", file(sacct(job(1, "2026-03-02T00:00", 10))))
    set_up = 'from tests.billing.support import *; rate(1), fund("geo", {"\\u7269,": 100}), close("2026-03")'
    site.run("shell", "-c", set_up), site.run("postjournal", "--output", path)
    site.run("backup", tmp_path / "backup.zip")
    (tmp_path / "new").mkdir()
    restored = Site(tmp_path / "new")
    restored.run("restore", tmp_path / "backup.zip"), restored.run("reconcile")
    restored.run("postjournal", "--batch=1", "--output", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == path.read_bytes()
    assert balances(path.read_text()) == {"物,": 10, "revenue": -10}


@pytest.mark.both
@pytest.mark.full
@pytest.mark.django_db(transaction=True)
def test_callers_at_once_share_no_statement_and_post_no_half_closing(file):
    def posted(_):
        try:
            together.wait()
            with transaction.atomic():
                batch = posting.post(now=LATER)
            return batch and (batch.first_statement, batch.last_statement)
        finally:
            connection.close()

    close_march(file), fund("geo", {"A": 50, "B": 50}, "2026-04-01")
    together = threading.Barrier(5, timeout=30)
    with ThreadPoolExecutor(4) as pool:
        with transaction.atomic():
            close("2026-04")
            answers = pool.map(posted, range(4))
            together.wait()
        found = list(filter(None, answers))
    found += [(batch.first_statement, batch.last_statement)] if (batch := posting.post(now=LATER)) else []
    assert sorted(found) in ([(1, 3)], [(1, 1), (2, 3)]) and disagreements() == []


@pytest.mark.parametrize("options", [(), ("--detail",)])
@pytest.mark.parametrize(("price", "refund"), [("0", 100), ("0.7", 30)])
def test_a_refund_goes_back_to_the_code_that_was_debited(file, post, price, refund, options):
    close_march(file), post(), recode("NEW")
    Rate.objects.update(price=price), close("2026-04")
    april = 28 if refund == 30 else 0
    assert balances(post(*options)) == {"OLD": -refund, "REV": refund - april} | (
        {"NEW": 28} if april else {}
    )


def test_refunds_after_two_changes_undo_the_latest_debit_first(file, post):
    close_march(file), recode("MID"), reprice("1.5"), recode("NEW")
    assert balances(post()) == {"OLD": 100, "MID": 50, "REV": -150}
    reprice("1.3")
    assert balances(post()) == {"MID": -20, "REV": 20}
    reprice("0.9")
    assert balances(post("--detail")) == {"MID": -30, "OLD": -10, "REV": 40}
    reprice("1"), recode("OLD"), reprice("0")
    assert balances(post()) == {"OLD": -90, "REV": 90}


def test_a_refund_passes_over_a_later_debit_for_something_else(file, post):
    close_march(file), recode("NEW"), fund("bio", {"A": 100})
    load(file(sacct(job(3, "2026-03-05T00:00", 5, cores=10, Account="bio"))))
    entry = {"cost_centre": CostCentre.objects.get(), "entry_date": date(2026, 3, 9), "group": "geo"}
    ManualEntry.objects.create(amount=7, reason="Course", **entry)
    must("correct", "--reason=Late")
    assert balances(post()) == {"OLD": 100, "NEW": 57, "REV": -157}
    (
        must("renamegroup", "geo", "earth"),
        must("waive", "1", "--reason=Fault"),
        must("correct", "--reason=Fault"),
    )
    assert balances(post()) == {"OLD": -100, "REV": 100}


def test_with_detail_no_part_is_refunded_more_than_its_own_amount(file, post):
    close_march(file), post(), recode("NEW")
    centre = CostCentre.objects.get()
    ManualEntry.objects.create(cost_centre=centre, entry_date=date(2026, 3, 9), amount=-5, reason="Goodwill")
    reprice("0.7")
    assert rows(post("--detail"), "kind", "account", "credit") == [
        ("adjustment", "REV", "0.00"),
        ("adjustment", "OLD", "30.00"),
        ("manual", "REV", "0.00"),
        ("manual", "OLD", "5.00"),
    ]


def test_the_first_closing_fixes_the_fiscal_year(file, post, settings):
    settings.FISCAL_YEAR_FIRST_MONTH = 7
    prepare(file), close("2026-03")
    settings.FISCAL_YEAR_FIRST_MONTH = 2
    for text in (must("statements", "--period=FY2026", "--format=journal", "--detail"), post("--detail")):
        assert set(rows(text, "fiscal_year", "fiscal_period", "usage_fiscal_year")) == {("2026", "9", "2026")}
    for command in (["closeperiod", "2026-04", "--force"], ["reconcile"]):
        status, *said = run(*command)
        assert status == 1 and "begins with month 7" in "".join(said)


def test_after_an_upgrade_that_knew_no_fiscal_year_the_next_closing_fixes_it(upgraded, post, settings):
    QuerySet(Closing).update(fiscal_first_month=None)
    settings.FISCAL_YEAR_FIRST_MONTH = 4
    close("2026-04")
    settings.FISCAL_YEAR_FIRST_MONTH = 1
    assert set(rows(post("--posted-through=none"), "fiscal_year", "fiscal_period")) == {
        ("2026", "12"),
        ("2027", "1"),
    }


@pytest.mark.parametrize("options", [(), ("--detail",)])
def test_a_discount_comes_off_the_revenue_that_it_reduces(file, post, options):
    prepare(file), Issuer.objects.update(storage_revenue_code="DISK")
    picture("2026-03-01", geo=10), picture("2026-03-31", geo=10)
    month = ("--from=2026-01-01", "--within=month")
    must("setrate", "--resource=storage", "--price=8", "--from=2026-01-01")
    must("setrate", "--resource=storage", "--price=5", "--above=4", *month)
    must("setrate", "--resource=core", "--price=0.5", "--above=60", *month)
    close("2026-03")
    # 60 core-hours at 1 and 40 at 0.50; 4 TB-months at 8 and 6 at 5.
    text = post(*options)
    assert balances(text) == {"OLD": 142, "REV": -80, "DISK": -62}
    if options:
        discounts = {row[1:] for row in rows(text, "kind", "account", "debit") if row[0] == "discount"}
        assert discounts == {("REV", "20.00"), ("DISK", "18.00"), ("OLD", "0.00")}
    Tier.objects.filter(resource="core").delete(), must("correct", "--reason=No tier")
    assert balances(post(*options)) == {"OLD": 20, "REV": -20} and disagreements() == []
