"""A ledger gets the journal in its own layout, or a refusal that says why not."""

import hashlib
import re
from datetime import date, timedelta

import pytest
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone

from accounting.billing.exports import laid_out
from accounting.billing.reconciling import disagreements
from accounting.models import CostCentre, Issuer, JournalBatch, JournalLayout
from tests.billing.issued import must, run
from tests.billing.ledger import prepare, reprice, sign_in
from tests.billing.support import close, fund
from tests.support.databases import built_once

ADMIN, API = "/admin/accounting/journalbatch/", "/api/v1/journal-batches/"
AMOUNT, ACCOUNT = {"name": "Amount", "field": "amount"}, {"name": "Account", "field": "account"}
PARTS = [{"name": "Fund", "field": "account", "part": 1}, {"name": "Unit", "field": "account", "part": 2}]
GRANT = {"name": "Grant", "field": "account", "part": 3, "optional": True}
PLACES = [ACCOUNT | {"name": "Fund", "characters": "1-2"}, ACCOUNT | {"name": "Unit", "characters": "4-6"}]


def layout(*columns, **fields):
    given = {"name": "ledger", "first_date": date(2026, 1, 1), "columns": list(columns or [*PARTS, AMOUNT])}
    return JournalLayout(**given | fields)


@built_once
def close_march(file, code_of_b="20-008"):
    """A owes 60.00 and B 40.00."""
    prepare(file), fund("geo", {"A": 60, "B": 40})
    CostCentre.objects.filter(code="A").update(ledger_code="10-007", name='=SUM(1);"x"')
    CostCentre.objects.filter(code="B").update(ledger_code=code_of_b)
    Issuer.objects.update(revenue_code="90-400"), close("2026-03")


def crlf(*rows):
    return "".join(f"{row}\r\n" for row in rows)


PLAIN = crlf("Fund,Unit,Amount", "10,007,60.00", "90,400,-60.00", "20,008,40.00", "90,400,-40.00")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.csv"


@pytest.fixture
def post(path, db):
    def post(*options):
        must("postjournal", "--output", path, *options)
        return path.read_bytes().decode()

    return post


@pytest.mark.both
def test_a_batch_has_the_layout_of_its_day_and_comes_again_as_it_was(file, post):
    close_march(file)
    fields = [{"name": each, "field": each} for each in ("row", "date", "cost_centre_name")]
    first = [{"text": "H"}, *({"field": each} for each in ("batch", "control_total", "row_count", "date"))]
    form = {"separator": ";", "decimal_mark": ",", "date_format": "dd.mm.yyyy", "first_row": first}
    layout(ACCOUNT, AMOUNT, first_date=date(2025, 1, 1)).save()
    layout(*fields, {"name": "Source", "text": "{0.pk}"}, *PARTS, GRANT, AMOUNT, **form).save()
    layout(ACCOUNT, AMOUNT, first_date=timezone.localdate() + timedelta(2)).save()
    name = '"\'=SUM(1);""x"""'
    batch = crlf(
        "H;1;100,00;4;31.03.2026",
        "row;date;cost_centre_name;Source;Fund;Unit;Grant;Amount",
        f"1;31.03.2026;{name};{{0.pk}};10;007;;60,00",
        f"2;31.03.2026;{name};{{0.pk}};90;400;;-60,00",
        "3;31.03.2026;;{0.pk};20;008;;40,00",
        "4;31.03.2026;;{0.pk};90;400;;-40,00",
    )
    assert must("postjournal", "--layout=ledger", "--dry-run") == batch.replace("H;1", "H;")
    assert post("--layout=ledger") == batch and post() == crlf(batch.splitlines()[1])

    sides = [{"name": each, "field": each} for each in ("debit", "credit", "date", "usage_period")]
    changed = {"separator": "tab", "date_format": "DD-MON-YY", "headings": False}
    layout(*PLACES, *sides, first_date=date(2026, 2, 1), **changed).save(), reprice("0.5")
    assert post().splitlines()[:2] == [
        "90\t400\t30.00\t0.00\t31-MAR-26\t2026-03",
        "10\t007\t0.00\t30.00\t31-MAR-26\t2026-03",
    ]
    JournalLayout.objects.all().delete()
    assert post("--batch=1") == batch and JournalBatch.objects.get(pk=2).has_detail and disagreements() == []
    QuerySet(JournalBatch).filter(pk=2).update(layout="standard")
    assert disagreements() == ["Batch 2 has been changed."]


def test_a_batch_from_before_layouts_keeps_its_checksum(file, post):
    close_march(file)
    text = post()
    sealed = ["1", "1", "2", "False", "USD", "10000", text, "2"]
    QuerySet(JournalBatch).update(format=2, digest=hashlib.sha256(ascii(sealed).encode()).hexdigest())
    assert post("--batch=1") == text and disagreements() == []


def test_no_batch_gets_another_layout_unasked(file, post, path):
    close_march(file), layout().save(), layout(name="next", first_date=date(8000, 1, 1)).save()
    assert "in the layout standard" in run("postjournal", "--dry-run")[2]
    assert post("--layout=ledger") == PLAIN
    reprice("2")
    for name, why in (("leger", "The nearest is 'ledger'"), ("next", "only on 8000-01-01"), ("", "Known:")):
        path.write_text(PLAIN)
        assert why in run("postjournal", "--output", path, f"--layout={name}")[2] and not path.read_text()
    assert post() == PLAIN
    reprice("3"), JournalLayout.objects.all().delete()
    assert "'ledger' is gone" in run("postjournal", "--output", path)[2]
    assert post("--layout=standard").startswith("date,") and JournalBatch.objects.count() == 3
    assert run("postjournal", "--batch=1", "--layout=standard")[0] == 1


def test_a_code_that_does_not_fit_posts_nothing_until_it_is_corrected(file, post, path):
    close_march(file, "20"), layout().save()
    posting = ("postjournal", "--output", path, "--layout=ledger")
    status, _, error = run(*posting, "--current-codes")
    assert status == 1 and "cost centre B has the code '20' in S-000002, which lacks part 2" in error
    CostCentre.objects.filter(code="B").update(ledger_code="20-008")
    CostCentre.objects.filter(code="A").update(ledger_code="11-111")
    assert "--current-codes" in run(*posting)[2] and not JournalBatch.objects.exists()
    assert path.read_text() == "Fund,Unit,Amount\n"
    # A's code fitted, so it keeps the one on its statement.
    assert post("--layout=ledger", "--current-codes") == PLAIN


def test_an_issuers_code_must_fit_as_well(file, post):
    prepare(file), CostCentre.objects.update(ledger_code="10-007"), close("2026-03"), layout().save()
    assert "The issuer has the code 'REV'" in run("postjournal", "--layout=ledger", "--dry-run")[2]
    Issuer.objects.update(revenue_code="90-400")
    assert post("--layout=ledger", "--current-codes").endswith("90,400,-100.00\r\n")


@pytest.mark.parametrize(
    ("columns", "code", "outcome"),
    [
        (PARTS, "10 - 007", "10,007"),
        (PARTS, "10-", "lacks part 2 for the column Unit"),
        (PARTS, "10-007-G1", "has 3 parts, where the layout takes 2"),
        ([*PARTS, GRANT], "10-007-G1", "10,007,G1"),
        ([PARTS[1], ACCOUNT], "10-007-G1", "007,10-007-G1"),
        (PARTS, "10-=1+1", "10,'=1+1"),
        (PLACES, "10.007", "10,007"),
        (PLACES, "10.07", "lacks characters 4-6"),
        (PLACES, "10.0071", "'1' as character 7"),
        (PLACES, "100.07", "'0' as character 3"),
        ([PLACES[0], PLACES[1] | {"optional": True}], "10", "10,"),
        ([PLACES[0], PLACES[1] | {"optional": True}], "10.0", "lacks characters 4-6"),
    ],
)
def test_a_code_is_cut_with_nothing_missing_or_left_over(columns, code, outcome):
    posting = {"account": code, "current_account": code, "holder": "A", "statement": "S", "date": date.min}
    try:
        found = laid_out.text(
            layout(*columns, headings=False),
            [posting | {"debit": 1, "credit": 0}],
            number=1,
            current_codes=True,
        )
    except laid_out.UnfitCodes as error:
        assert " " in outcome and outcome in error.faults[0]
    else:
        assert found == crlf(outcome)


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"columns": [ACCOUNT, AMOUNT | {"field": "ammount"}]}, r"Column 2 \(Amount\).*nearest is 'amount'"),
        ({"columns": [ACCOUNT, AMOUNT | {"field": "statement.pk"}]}, "no field 'statement.pk'"),
        ({"columns": [ACCOUNT | {"prat": 1}, AMOUNT]}, "no key 'prat'. The nearest is 'part'"),
        ({"columns": [ACCOUNT, AMOUNT | {"field": "debit"}]}, "both `debit` and `credit`"),
        ({"columns": [AMOUNT, GRANT]}, "needs a column with the field `account`"),
        ({"columns": [AMOUNT, PARTS[1]]}, "No column takes part 1"),
        ({"columns": [AMOUNT, PARTS[0], PLACES[1]]}, "either by"),
        ({"columns": [ACCOUNT, AMOUNT, AMOUNT]}, "2 columns have the name"),
        ({"columns": [ACCOUNT, {"field": "amount"}]}, "Column 2 has no name"),
        ({"columns": [ACCOUNT, AMOUNT | {"text": "1"}]}, "either a `field` or"),
        ({"columns": [ACCOUNT, AMOUNT | {"characters": "1-4"}]}, "only for account"),
        ({"columns": [ACCOUNT | {"characters": "0-4"}, AMOUNT]}, "counted from 1"),
        ({"columns": [ACCOUNT | {"part": 0}, AMOUNT]}, "count from 1"),
        ({"columns": [ACCOUNT, AMOUNT, {"name": "Book", "text": 7}]}, "text in quotes"),
        ({"columns": ["account", "amount"]}, "a list of tables"),
        ({"first_row": [{"text": "@H"}]}, "formula"),
        ({"first_row": [{"field": "total"}]}, "Cell 1: There is no field 'total'"),
        *(({"date_format": each}, "Give the day as DD") for each in ("%d/%m/%Y", "MM/YYYY", "DD/MM/YYY")),
        ({"name": "Standard"}, "own layout"),
    ],
)
def test_a_mistaken_layout_is_refused(fields, fault):
    with pytest.raises(ValidationError) as refusal:
        layout(**fields).clean_fields()
    assert any(re.search(fault, each) for each in refusal.value.messages)


@pytest.mark.django_db
def test_finance_types_a_layout_and_posts_in_it_in_the_admin(file, client):
    close_march(file, "20"), sign_in(client, "Finance")
    pages = "/admin/accounting/journallayout/"
    form = {"name": "ledger", "first_date": "2026-01-01", "code_separator": "-", "headings": "on"}
    form |= {
        "separator": ",",
        "decimal_mark": ".",
        "date_format": "YYYYMMDD",
        "first_row": "“a=b”\ncontrol_total",
    }
    typed = "Fund = account part 1\r\n\r\n Unit=account  part 2\r\nAmount = amount"
    for slip, why in (("amont", "The nearest is &#x27;amount"), ("amount 2", "is not understood")):
        assert why in client.post(pages + "add/", form | {"columns": typed.replace("amount", slip)}).text
    assert client.post(pages + "add/", form | {"columns": typed}).status_code == 302
    stored = JournalLayout.objects.get()
    assert stored.columns == [*PARTS, AMOUNT]
    assert "Unit = account part 2\nAmount = amount" in client.get(f"{pages}{stored.pk}/change/").text

    page = client.get(ADMIN + "next/?layout=ledger").text
    assert "cost centre B has the code" in page and "Post as" not in page
    assert (
        "Nothing was posted"
        in client.post(ADMIN + "post/", {"through": 2, "layout": "ledger"}, follow=True).text
    )
    CostCentre.objects.filter(code="B").update(ledger_code="20-008")
    assert "current_codes=on" in client.get(ADMIN + "next/?layout=ledger").text
    assert "20,008,40.00" in client.get(ADMIN + "next/?layout=ledger&current_codes=on").text
    page = client.post(
        ADMIN + "post/", {"through": 2, "layout": "ledger", "current_codes": "on"}, follow=True
    )
    assert "20,008,40.00" in page.text and client.get(ADMIN + "1/download/").text == "a=b,100.00\r\n" + PLAIN
    reprice("2")
    assert "Post as batch 2 in the layout ledger" in client.get(ADMIN + "next/").text


@pytest.mark.django_db
def test_a_program_adds_a_layout_and_posts_in_it(file, client):
    def send(address, **body):
        return client.post(address, body, "application/json")

    close_march(file), sign_in(client, "Finance")
    given = {"name": "ledger", "first_date": "2026-01-01"}
    assert "`amount`" in send("/api/v1/journal-layouts/", columns=PARTS, **given).json()["columns"][0]
    assert send("/api/v1/journal-layouts/", columns=[*PARTS, AMOUNT], **given).status_code == 201
    assert send("/api/v1/journal-layouts/", columns=[*PARTS, AMOUNT], **given).status_code == 400
    refusal = send(API, layout="leger")
    assert refusal.status_code == 409 and "nearest is 'ledger'" in refusal.text
    assert send(API + "?dry_run=true", layout="ledger").json()["journal"] == PLAIN
    assert send(API, layout="ledger").json()["batch"]["layout"] == "ledger"
    assert client.get(API + "1/download/").text == PLAIN
