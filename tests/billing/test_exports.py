import csv
import io
from collections import Counter
from datetime import date
from decimal import Decimal

import openpyxl
import pytest

from accounting.billing.closing.months import parse_month, preview
from accounting.billing.exports import FORMATS, drafts_of, export
from accounting.models import CostCentre, ManualEntry, Statement
from tests.billing.issued import NAME, close_two_months, prepare_march
from tests.billing.support import LATER, close, job
from tests.imports.support import load, sacct
from tests.support.pdf import pages

pytestmark = pytest.mark.django_db

NEVER_NULL = """BilledCost BillingAccountId BillingCurrency BillingPeriodEnd BillingPeriodStart ChargeCategory
ChargePeriodEnd ChargePeriodStart ContractedCost EffectiveCost InvoiceIssuerName ListCost ProviderName
PublisherName ServiceCategory ServiceName"""
NULLABLE = "BillingAccountName ChargeClass ChargeDescription PricingQuantity PricingUnit"


def content(format):
    return export(drafts_of(Statement.objects.all()), format=format, name="all").content


def rows(format, *keys):
    found = list(csv.DictReader(io.StringIO(content(format).decode())))
    return [tuple(row[key] for key in keys) for row in found] if keys else found


def test_csv_keeps_text_as_text_and_credits_as_numbers(file):
    close_two_months(file)
    assert rows("csv", "cost_centre", "name", "description", "amount")[2:] == [
        ("0042", f"'{NAME}", "core-hour", "-0.30"),
        ("0042", f"'{NAME}", "'@Training", "5.00"),
        ("B", "", "core-hour", "-0.20"),
    ]


def test_xlsx_keeps_text_as_text_and_credits_as_numbers(file):
    close_two_months(file)
    book = openpyxl.load_workbook(io.BytesIO(content("xlsx")))
    lines = {column[0]: column[1:] for column in zip(*book["Lines"].values, strict=True)}
    assert (lines["cost_centre"][0], lines["name"][0]) == ("0042", NAME)
    assert lines["amount"] == (0.6, 0.4, -0.3, 5, -0.2)
    assert [row[-2:] for row in book["Statements"].values] == [
        ("total", "corrects"),
        (0.6, None),
        (0.4, None),
        (4.7, "S-000001"),
        (-0.2, "S-000002"),
    ]
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}


def test_the_journal_balances_and_a_credit_swaps_sides(file, settings):
    settings.FISCAL_YEAR_FIRST_MONTH = 4
    # The copy that other tests share was closed in a calendar year.
    close_two_months.__wrapped__(file)
    assert rows("journal", "date", "fiscal_year", "fiscal_period", "account", "debit", "credit") == [
        ("2026-03-31", "2026", "12", "0042", "0.60", "0.00"),
        ("2026-03-31", "2026", "12", "0800", "0.00", "0.60"),
        ("2026-03-31", "2026", "12", "0555", "0.40", "0.00"),
        ("2026-03-31", "2026", "12", "0800", "0.00", "0.40"),
        ("2026-04-30", "2027", "1", "0042", "4.70", "0.00"),
        ("2026-04-30", "2027", "1", "0800", "0.00", "4.70"),
        ("2026-04-30", "2027", "1", "0800", "0.20", "0.00"),
        ("2026-04-30", "2027", "1", "0555", "0.00", "0.20"),
    ]


def test_focus_follows_the_specification(file):
    close_two_months(file)
    load(file(sacct(job(2, "2026-03-05T00:00", 20, cores=100))))
    close("2026-05")
    totals = Counter()
    for row in rows("focus"):
        assert all(row[name] for name in NEVER_NULL.split()) and row.keys() >= set(NULLABLE.split())
        priced = "PricingQuantity PricingUnit ConsumedQuantity ConsumedUnit ListUnitPrice SkuPriceId"
        (is_priced,) = {bool(row[name]) for name in priced.split()}
        assert is_priced or row["ChargeCategory"] != "Usage" or row["ChargeClass"] == "Correction"
        for basis in ("List", "Contracted"):
            price, quantity = row[f"{basis}UnitPrice"], row["PricingQuantity"]
            cost = Decimal(price) * Decimal(quantity) if is_priced else Decimal(row["BilledCost"])
            assert Decimal(row[f"{basis}Cost"]) == cost
        totals[row["InvoiceId"]] += Decimal(row["BilledCost"])
    assert totals == {statement.number: statement.total for statement in Statement.objects.all()}
    march, april, may = "2026-02-28T23:00:00Z", "2026-03-31T22:00:00Z", "2026-04-30T22:00:00Z"
    keys = "ChargeCategory ChargeClass ChargePeriodStart ChargePeriodEnd BillingPeriodStart PricingQuantity"
    found = rows("focus", *keys.split())
    assert [found[index] for index in (0, 2, 3, 5)] == [
        ("Usage", "", march, april, march, "18"),
        ("Usage", "Correction", march, april, april, ""),
        ("Adjustment", "", april, may, april, ""),
        ("Usage", "Correction", march, april, may, "1200"),
    ]


def test_a_pdf_shows_names_as_typed_and_counts_each_statements_pages(file):
    prepare_march(file)
    CostCentre.objects.filter(code="B").update(name="א\x1b")
    centre = CostCentre.objects.get(code="0042")
    for number in range(60):
        ManualEntry.objects.create(
            cost_centre=centre, entry_date=date(2026, 3, 1), amount=1, reason=f"r{number}."
        )
    drafts = preview(month=parse_month("2026-03"), now=LATER).drafts
    assert all("DRAFT" in page for page in pages(export(drafts, format="pdf", name="x").content))
    close("2026-03")
    *first, other = pages(content("pdf"))
    assert all(part in first[0] for part in (*NAME.split(), "PO-7", "Example Computing", "60.60 USD"))
    assert len(first) > 1 and "DRAFT" not in first[0]
    for number, page in enumerate(first, 1):
        assert f"Page {number} of {len(first)}" in page and "Group and cluster" in page
    assert all(" ".join(first).count(f"r{number}.") == 1 for number in range(60))
    assert "Page 1 of 1" in other and all(part in other for part in ("א", "U+001B"))


def test_text_taller_than_a_page_carries_on(file):
    prepare_march(file)
    CostCentre.objects.update(address="street\n" * 100, name="W" * 200)
    centre = CostCentre.objects.get(code="B")
    ManualEntry.objects.create(
        cost_centre=centre, entry_date=date(2026, 3, 1), amount=1, reason="why " * 2000
    )
    close("2026-03")
    text = " ".join(pages(content("pdf")))
    assert (text.count("street"), text.count("why")) == (200, 2000)


@pytest.mark.parametrize("format", FORMATS)
def test_no_statements_still_make_a_file_with_a_safe_name(format):
    made = export([], format=format, name='../"a\r\nb')
    assert made.content and made.file_name.startswith("a_b")
