"""What the exports and pages make of each kind of line, and of each charged quantity."""

import io
from datetime import date

import openpyxl
import pytest

from accounting.billing.exports import drafts_of, export
from accounting.models import CostCentre, Rate, Statement, StatementLine
from tests.billing.issued import must
from tests.billing.ledger import balances, close_march, prepare, reprice, rows
from tests.billing.support import close, fund, job, rate, weigh
from tests.imports.support import load, sacct
from tests.support.databases import built_once
from tests.support.pdf import pages

pytestmark = pytest.mark.django_db


def content(format, *numbers):
    found = export(drafts_of(Statement.objects.filter(pk__in=numbers)), format=format, name="x").content
    return " ".join(pages(found)) if "pdf" in format else found if format == "xlsx" else found.decode()


@built_once
def prepay(file):
    """A prepays 150, uses 100 and 40, and lets 10 lapse. Then 30 and 12 are refunded, and so paid back."""
    prepare(file)
    must("allocate", "--cost-centre=A", "--prepaid", "--amount=150", "--from=2026-03-01", "--to=2026-04-30")
    close("2026-03"), close("2026-04")
    CostCentre.objects.update(ledger_code="NEW"), reprice("0.7")


def test_a_prepayment_in_the_journal_and_in_focus(file):
    prepay(file)
    assert [balances(content("journal", number)) for number in (1, 2, 3)] == [
        {"OLD": 150, "DEF": -50, "REV": -100},
        {"DEF": 50, "REV": -50},
        {"OLD": -42, "REV": 42},
    ]
    focus = content("focus", 1, 2, 3)
    assert rows(focus, "ChargeCategory", "ChargeClass", "BilledCost", "EffectiveCost", "PricingQuantity") == [
        ("Usage", "", "0.00", "100.00", "100"),
        ("Purchase", "", "150.00", "0.00", "1"),
        ("Usage", "", "0.00", "40.00", "40"),
        ("Usage", "", "0.00", "10.00", "1"),
        ("Usage", "Correction", "0.00", "-30.00", ""),
        ("Usage", "Correction", "0.00", "-12.00", ""),
        ("Purchase", "Correction", "-42.00", "0.00", ""),
    ]
    priced = rows(focus, "SkuId", "SkuPriceId", "PricingUnit", "ListUnitPrice", "ContractedUnitPrice")
    assert all(map(all, priced[:4]))


def test_a_prepayment_and_its_refund_in_words(file, admin_client):
    prepay(file)
    assert "Covered by prepayments -100.00" in content("pdf", 1) and "Ended prepayments 10.00" in content(
        "pdf", 2
    )
    refund = "42.00 USD goes back to the ledger code OLD"
    page = admin_client.get("/admin/accounting/statement/3/change/").text
    assert refund in content("pdf", 3) and refund in content("table", 3) and refund in page
    assert rows(content("csv", 1), "amount", "prepaid") == [
        ("100.00", ""),
        ("-100.00", "yes"),
        ("150.00", "yes"),
    ]
    assert ("-42.00", "OLD") in rows(content("csv", 3), "amount", "refunded_to")
    sheet = openpyxl.load_workbook(io.BytesIO(content("xlsx", 3)))["Refunds to earlier codes"]
    assert list(sheet.values)[1:] == [("S-000003", "A", "2026-03", "OLD", 42)]
    for line in StatementLine.objects.exclude(source="compute", prepaid=False):
        page = admin_client.get(f"/admin/accounting/statementline/{line.pk}/change/").text
        assert "a prepayment" in page.lower() and "their entry" not in page


@pytest.mark.parametrize("decision", ["--write-off", "--move-to=B"])
def test_late_charges_that_are_taken_off_again(file, admin_client, decision):
    close_march(file), CostCentre.objects.update(last_date=date(2026, 3, 31))
    CostCentre.objects.create(code="B"), reprice("1.2", "--cost-centre=A", decision)
    moved = [("B", "Adjustment", "20.00")] * ("B" in decision)
    assert rows(content("focus", 2, 3), "BillingAccountId", "ChargeCategory", "EffectiveCost") == [
        ("A", "Usage", "20.00"),
        ("A", "Adjustment", "-20.00"),
        *moved,
    ]
    assert "Moved or written off -20.00" in content("pdf", 2)
    line = StatementLine.objects.filter(kind="transfer").last()
    assert "long after" in admin_client.get(f"/admin/accounting/statementline/{line.pk}/change/").text


def test_usage_by_user_shows_the_quantities_that_were_charged(file):
    held = {"AllocTRES": "cpu=2,mem=8G,node=1", "NNodes": 1}
    ada, bob = (
        job(1, "2026-03-02T00:00", 10, 2, User="ada", **held),
        job(2, "2026-03-03T00:00", 5, 2, User="bob", **held),
    )
    load(file(sacct(ada, bob)))
    weigh(core=3), fund("geo", {"A": 50, "B": 50}), rate("0.1", resource="unit"), close("2026-03")
    assert "User Service units USD geo ada 30.00 3.00 geo bob 15.00 1.50" in content("pdf-detail", 1)

    Rate.objects.update(last_date=date(2026, 3, 31))
    rate("0.01", "2026-04-01", resource="memory"), rate(2, "2026-04-01", resource="node")
    load(file(sacct(*(job(n, "2026-04-02T00:00", 1, 2, User=f"u{n}", **held) for n in (3, 4, 5)))))
    fund("geo", {"A": "33.3333", "B": "66.6667"}, "2026-04-01"), close("2026-04")
    # A third of 24 GiB-hours and of 3 node-hours, for 0.08 and 2.00.
    assert (
        "GiB-hours Node-hours USD geo u3 2.67 0.34 0.70 geo u4 2.67 0.33 0.69 geo u5 2.66 0.33 0.69"
    ) in content("pdf-detail", 3)
