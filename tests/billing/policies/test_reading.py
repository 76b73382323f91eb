"""A policy file, as people save and type it, is read rightly or refused with the cause."""

from datetime import date
from decimal import Decimal

import pytest

from accounting.models import Allocation, Policy, Rate, StorageRate, Weight
from tests.billing.policies.support import applied, entry, errors
from tests.billing.support import rate

pytestmark = pytest.mark.django_db

CLEAN = '# Preise für 2026\n[[rates]]\nfrom = 2026-07-01\nresource = "gpu"\nqueue = "größer"\nprice = 0.014\n'


def test_each_way_to_save_or_type_a_rate_gives_the_same_one():
    typed = {
        "0.014": ['"0.014"', '"0,014"', "1.4e-2", "+0.01400000000000", "0.014  # a unit"],
        "2026-07-01": ['"2026-07-01"', '"1 Jul 2026"', '"2026/07/01"', "2026-07-01T00:00:00"],
        '"gpu"': ["'GPU'", '" Gpu "'],
        '"größer"': ['"größer "'],
        "[[rates]]": ["[[Rates]]", "  [[ rates ]] # ours"],
        "price": ["PRICE", '"price"'],
        "\n": ["\r\n", "\r", " \t\n\n"],
    }
    files = [CLEAN.replace(old, new) for old, spellings in typed.items() for new in spellings]
    files += [CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")]
    files += [("\ufeff" + CLEAN).encode("utf-16-be"), CLEAN.rstrip()]

    applied(CLEAN)

    assert list(Rate.objects.values_list("first_date", "resource", "queue", "price")) == [
        (date(2026, 7, 1), "gpu", "größer", Decimal("0.014"))
    ]
    assert [each for each in files if applied(each).merged.moves] == []


def test_each_slip_is_refused_with_its_line_and_its_cause():
    slips = [
        ("0.014", "0,014", 6, "decimal point"),
        ("0.014", "1,000", 6, "no groups"),
        ("0.014", '"1,000"', 6, "[[rates]] 1, price: '1,000' is ambiguous"),
        ("0.014", "$0.014", 6, "sign of the currency"),
        ("0.014", '"$0.014"', 6, "is not a number"),
        ("0.014", ".014", 6, "0 before the point"),
        ("0.014", "50%", 6, "A factor is a plain number"),
        ("0.014", '"50%"', 6, "is a percentage"),
        ("0.014", "true", 6, "This is true or false. Give a number."),
        ("0.014", "inf", 6, "finite"),
        ("0.014", "nan", 6, "finite"),
        ("0.014", "-1", 6, "greater than or equal to 0"),
        ("0.014", "0.000000001", 6, "8 decimal places"),
        ("0.014", "0.014" + "0" * 30 + "1", 6, "at most 28 digits"),
        ("0.014", "1e999999999", 6, "at most 28 digits"),
        ("0.014", "9" * 5000, 1, "too many digits"),
        ("0.014", '""', 6, "is not a number"),
        ("0.014", "", 6, "Give a value"),
        ("0.014", "[" * 5000 + "]" * 5000, 1, "nested deeper"),
        ("price", "a." * 5000 + "price", 6, "nested deeper"),
        ("price", "prcie", 6, "[[rates]] 1, prcie: There is no such key. The nearest is 'price'."),
        ("price = 0.014", "", 2, "price: This key is missing."),
        ("price = 0.014", "price: 0.014", 6, "`key = value`"),
        ("0.014", "0.014\nPrice = 1", 7, "this key twice"),
        ("0.014", "0.014\nfrom = 2027-01-01\n", 7, "heading of the next entry"),
        ("0.014", "0.014\nabove = 5", 7, "It is a key of [[tiers]]"),
        ("0.014", '0.014\ncurrency = "EUR"', 7, "belongs at the top"),
        ("0.014", '0.014\ngroup = "geo"', 7, "one group or payer"),
        ("0.014", "0.014\nto = 2026-06-30", 7, "to: This is before the first day."),
        ("0.014", "0.014\n[[rates.tiers]]\nabove = 1", 2, "tiers: There is no such key"),
        ("queue", "partition", 5, "The nearest is 'queue'."),
        ("queue", "rate_class", 5, "The nearest is 'class'."),
        ('"gpu"', "“gpu”", 4, "straight quotes"),
        ('"gpu"', "gpu", 4, "in quotes"),
        ('"gpu"', '"gpus"', 4, "The nearest is 'gpu'."),
        ('"gpu"', '"storage"', 4, "[[storage_rates]]"),
        ('"größer"', '["a", "b"]', 5, "This is a list."),
        ('"größer"', "41", 5, "This is a number."),
        ("from =", "from\xa0=", 3, "special space"),
        ("2026-07-01", "01/07/2026", 3, "Write a date as"),
        ("2026-07-01", '"01/07/2026"', 3, "from: '01/07/2026'"),
        ("2026-07-01", "2026-02-30", 3, "Write a date as"),
        ("2026-07-01", "2026", 3, "Give a date"),
        ("2026-07-01", "0026-07-01", 3, "The year must be"),
        ("2026-07-01", "2026-07-01T08:00:00", 3, "whole days"),
        ("2026-07-01", "2026-07-01T00:00:00+02:00", 3, "whole days"),
        ("[[rates]]", "[rates]", 2, "[[rates]], in double brackets"),
        ("[[rates]]", "[[rate]]", 2, "The nearest is 'rates'."),
        ("[[rates]]", "[[formulas]]", 2, "The nearest is 'weights'."),
        ("[[rates]]", "[[fees]]", 2, "no part of a price list"),
        ("[[rates]]", "[[issuer]]", 2, "[issuer], in single brackets"),
        ("# Preise für 2026", 'qos = "high"', 1, "above the first heading"),
        ("# Preise für 2026", 'currency = "EUR"', 1, "for EUR, but the site's HPCREPORT_CURRENCY is USD"),
        ("# Preise für 2026", "fiscal_year_first_month = 7", 1, "HPCREPORT_FISCAL_YEAR_FIRST_MONTH is 1"),
        ("# Preise", "#" * 2**20, 1, "limit of 1 MiB"),
        (CLEAN, "rates = [" + "{}," * 1001 + "]", 1, "limit of 1,000 entries"),
        (CLEAN, "# nothing\n", 1, "is empty"),
        (CLEAN, "PK\x03\x04\0\0", 1, "not plain text"),
        (CLEAN, CLEAN * 2, 8, "[[rates]] 2: Entry 1, at line 2, has the same"),
        (CLEAN, entry("policies", outcome='"timeout"', share=0.5), 4, 'Write "50%" or "0.5%".'),
        (CLEAN, entry("allocations", amount="6.500"), 3, "Write 6500 or 6.5."),
        (CLEAN, entry("allocations", amount=5, every_group="false"), 4, "one group or payer"),
        (CLEAN, entry("storage_rates", price=8, free=20), 4, "not a size with its unit"),
        (CLEAN, entry("storage_rates", price=8, on_day=1.5), 4, "not a whole number"),
        (CLEAN, entry("weights", gpu_types="{ a100 = true }"), 3, "gpu_types: a100:"),
        (CLEAN, entry("weights", gpu_types="[1]"), 3, "Give a table"),
        (CLEAN, entry("journal_layouts", name='"a"', columns="[[[[[[1]]]]]]"), 4, "nested deeper"),
    ]
    for old, new, line, cause in slips:
        found = errors(CLEAN.replace(old, new))
        assert len(found) == 1 and found[0].startswith(f"list.toml:{line}: ") and cause in found[0], found
    assert not Rate.history.exists()


def test_all_errors_come_at_once_in_the_order_of_their_lines():
    text = entry("tiers", price=1, above=5) + entry("rates", price='"x"', qeue='"a"')
    text += entry("rates", price=1, gpu_type='"a100"') + entry("rates", price=2)

    assert [each.split(": ")[:2] for each in errors(text)] == [
        ["list.toml:1", "[[tiers]] 1, within"],
        ["list.toml:7", "[[rates]] 1, price"],
        ["list.toml:8", "[[rates]] 1, qeue"],
        ["list.toml:12", "[[rates]] 2, gpu_type"],
    ]
    assert not Rate.objects.exists()


def test_shares_sizes_mappings_and_lists_are_stored_as_the_commands_store_them():
    applied(
        entry("policies", outcome='"Node Failure"', share='"0,5 %"')
        + entry("Storage-Rates", price=8, free='"1.5tib"', per='"TB year"', **{"on-day": '"15"'})
        + entry("weights", gpu_types="{ A100 = 0.10, v100 = 3 }")
        + entry("allocations", amount="1_000", unit='"storage-hours"', factors="{ flash = 10, tape = 0.25 }")
        + entry("allocations", amount=1, every='"Monthly"', except_='["b*", "a*"]')
    )

    assert Policy.objects.get().share == Decimal("0.5")
    assert StorageRate.objects.values_list("free", "per", "on_day").get() == (3 * 2**39, "tb-year", 15)
    assert Weight.objects.get().gpu_types == {"a100": "0.1", "v100": "3"}
    assert list(Allocation.objects.values_list("every_group", "amount", "factors", "every", "excepting")) == [
        (True, 1000, "flash=10, tape=0.25", "", ""),
        (True, 1, "", "month", "a*, b*"),
    ]


def test_a_file_without_rules_prunes_nothing():
    rate(1)

    assert "is empty" in errors("", prune=True)[0]
    assert "would remove the whole price list" in errors('currency = "usd"', prune=True)[0]
    assert Rate.objects.exists()
