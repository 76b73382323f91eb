"""The published price list, from plain rules. Every expected price is worked out by hand."""

import json
import random
from dataclasses import replace
from decimal import Decimal

import pytest

from accounting.billing.models.prices import PolicyValue
from accounting.billing.models.storage import SpaceValue, StorageRateValue
from accounting.billing.models.tiers import SurchargeValue, TierValue
from accounting.billing.publishing.lists import published
from accounting.billing.publishing.pdf import as_pdf
from accounting.common.periods import Period
from accounting.usage.sums.formulas import WeightValue
from tests.billing.plain import allocation, day, fund, minor, pricing, rate, rules, used
from tests.support.pdf import pages

TB, JANUARY, MARCH = 10**12, day("01-01"), day("03-01")
HALF_MORE = SurchargeValue(1, "external", Decimal("1.5"), JANUARY, None)


def dated(row, first="01-01", last=None):
    return replace(row, first_date=day(first), last_date=day(last))


def tier(price, above, *, rate_class=""):
    terms = (Decimal(price), Decimal(above), "money", "fiscal-year")
    return TierValue(above, "unit", *terms, JANUARY, None, None, "", "", "", "", rate_class)


def stored(price, filesystem="", *, rate_class="", free=None):
    return StorageRateValue(
        1, Decimal(price), "tb-month", JANUARY, None, filesystem, rate_class, "use", None, free
    )


def weight(**fields):
    empty = WeightValue(None, "", "", JANUARY, None, None, None, {}, None, "sum", 0, Decimal(1))
    return replace(empty, **fields)


def listed(*classes, **rows):
    return published(rules(**rows), MARCH, classes or ["internal"]).as_data()


def tables(data):
    found = (table for section in data["sections"] for table in section["tables"])
    return {table["title"]: [tuple(row.values()) for row in table["rows"]] for table in found}


def changes(found):
    later = (title for title in found if title.startswith("From "))
    return [(title.removeprefix("From "), *row) for title in later for row in found[title]]


def said(data, title):
    return " ".join(next(each["sentences"] for each in data["sections"] if each["title"] == title))


def test_a_site_without_prices_says_so_and_has_no_sections():
    data = listed()
    assert data["sections"] == []
    assert data["introduction"][0] == "No prices are set for 2026-03-01 for the class internal."


def test_a_surcharge_reaches_tiers_and_storage_but_not_the_own_rates_of_a_class():
    data = listed(
        "external",
        rates=[rate("0.014", "unit"), rate("2", "gpu", rate_class="external")],
        tiers=[tier("0.008", 6500)],
        storage_rates=[stored(8, free=20 * TB)],
        surcharges=[HALF_MORE],
    )
    assert tables(data) == {
        "Compute prices": [
            ("Any job", "", "GPU-hour", "2.000"),
            ("Any job", "up to 6,500 USD spent in a fiscal year", "service unit", "0.021"),
            ("Any job", "above 6,500 USD spent in a fiscal year", "service unit", "0.012"),
        ],
        "Storage prices": [("Any", "20 TB", "TB-month of use", "12.00")],
    }
    assert "pays 1.5 times" in said(data, "Surcharge")


def test_nothing_of_another_class_shows_today_or_among_the_changes():
    own = {"rates": [rate("1", "unit"), dated(rate("2", "unit"), "07-01")], "storage_rates": [stored(8)]}
    theirs = [rate("77", "unit", queue="secret", rate_class="external"), rate("7", rate_class="external")]
    both = listed(
        rates=[*own["rates"], *theirs, dated(theirs[0], "05-01", "09-30")],
        storage_rates=[*own["storage_rates"], stored(77, "vault", rate_class="external")],
        tiers=[tier("66", 10, rate_class="external")],
        surcharges=[dated(HALF_MORE, "02-01", "10-31")],
        allocations=[allocation(55, "geo"), allocation(55, centre="a", unit="money", first="06-01")],
    )
    assert both == listed(**own)


def test_a_general_rate_that_a_class_never_pays_is_left_out_and_a_gap_is_no_price():
    general = [rate("1"), rate("0.5", queue="slow"), rate("9", queue="big")]
    data = listed("external", rates=[*general, rate("2", rate_class="external")])
    assert tables(data) == {"Compute prices": [("Any job", "core-hour", "2.00")]}
    assert "Jobs in queue big: core-hours: there is no price yet." in said(data, "Compute")


def test_an_ended_discount_shows_the_price_that_returns():
    rates = [
        rate("1"),
        dated(rate("0.8"), "02-01", "03-31"),
        dated(rate("0.1", queue="new"), "02-01", "05-31"),
        dated(rate("3", "gpu"), "01-01", "06-30"),
        dated(rate("1"), "08-01"),
    ]
    assert changes(tables(listed(rates=rates))) == [
        ("2026-04-01", "Any job: core-hours", "0.80 USD per core-hour", "1.00 USD per core-hour"),
        ("2026-06-01", "Jobs in queue new: core-hours", "0.10 USD per core-hour", "1.00 USD per core-hour"),
        ("2026-07-01", "Any job: GPU-hours", "3.00 USD per GPU-hour", "no price"),
    ]


def test_classes_share_what_is_alike_and_have_their_own_where_they_differ():
    later = dated(HALF_MORE, "06-01")
    found = tables(
        listed(
            "internal",
            "external",
            "",
            rates=[rate("2")],
            storage_rates=[stored(8), stored(9, rate_class="external")],
            surcharges=[later],
        )
    )
    assert list(found) == [
        "Compute prices",
        "Storage prices for the class external",
        "Storage prices for the classes internal and any other",
        "From 2026-06-01",
    ]
    assert found["From 2026-06-01"] == [
        ("Any job: core-hours, for the class external", "2.00 USD per core-hour", "3.00 USD per core-hour"),
        ("The factor on the general prices, for the class external", "none", "× 1.5"),
    ]


def test_formulas_and_factors_stand_apart_since_factors_multiply():
    half, one = Decimal("0.5"), Decimal(1)
    weights = [
        weight(queue="small", core=one, memory=half, memory_step="2GB", combine="max", factor=Decimal(3)),
        weight(min_nodes=128, factor=half),
        weight(min_nodes=1024),
        weight(qos="old", factor=half),
        weight(qos="old", first_date=day("02-01")),
        weight(core=Decimal(2), first_date=day("09-01")),
    ]
    found = tables(listed(weights=weights))
    (general, small) = found["Formulas"]
    assert general == ("Any job", "1 × cores")
    assert small[1].startswith("max(1 × cores, 0.5 × GiB), with memory rounded up")
    assert found["Factors"] == [
        ("Jobs of at least 128 nodes", "× 0.5"),
        ("Jobs of at least 1,024 nodes", "× 1"),
        ("Jobs in queue small", "× 3"),
    ]
    assert [row[2:] for row in changes(found)] == [("1 × cores", "2 × cores")]


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({}, "“node failure” is charged nothing. Any other job is charged in full"),
        ({"failed": 50}, "“failed” is charged 50% of its usage."),
        ({"node_failure": 100}, "Every job is charged in full"),
    ],
)
def test_the_shares_of_failed_jobs(shares, expected):
    policies = [PolicyValue(1, outcome, Decimal(share), JANUARY) for outcome, share in shares.items()]
    assert expected in said(listed(rates=[rate("1")], policies=policies), "Jobs that fail")


def test_what_every_group_gets_free_and_when_that_ends():
    monthly = replace(allocation(68, unit="money", every="month", last="06-30"), matching="gts-*")
    monthly = replace(monthly, excepting="gts-bio, gts-geo")
    hours = replace(allocation(5000, unit="storage-hours", every="half-year"), factors="flash=10", priority=1)
    space = SpaceValue(1, "", True, TB, "home", JANUARY, None, None, "", "")
    own = replace(space, group="geo", every_group=False)
    found = tables(listed(allocations=[hours, monthly], storage_allocations=[space, own]))
    assert [row[:3] for row in found["Free allocations"]] == [
        ("Every group matching gts-* except some names", "68.00 USD every month", "compute"),
        ("Every group", "5,000 TB-hours every half-year", "storage, where flash counts × 10"),
        ("Every group", "1 TB", "space on home"),
    ]
    ((first, _, before, after),) = changes(found)
    assert (first, before, after) == ("2026-07-01", "68.00 USD every month", "nothing")


def test_the_pdf_has_every_sentence_and_cell_as_text():
    given = rules(rates=[rate("0.014", "unit", queue="<b>q&a")], storage_rates=[stored(8)])
    prices = published(given, MARCH, ["internal"])
    text, data = " ".join(pages(as_pdf(prices, None))), json.loads(json.dumps(prices.as_data()))
    cells = [cell for rows in tables(data).values() for row in rows for cell in row]
    sentences = [each for section in data["sections"] for each in section["sentences"]]
    assert "Jobs in queue <b>q&a" in cells
    assert [each for each in cells + sentences if each not in text] == []


def test_a_row_that_is_longer_than_a_page_goes_on_to_the_next():
    long = replace(allocation(5), reason="word " * 900)
    assert (
        " ".join(pages(as_pdf(published(rules(allocations=[long]), MARCH, [""]), None))).count("word") == 900
    )


def test_the_order_among_equally_specific_prices_is_given_only_where_it_matters():
    queues = [rate("1"), rate("2", queue="big"), rate("3", queue="gpu")]
    assert "most specific" in (text := said(listed(rates=queues), "Compute"))
    assert "QOS" not in text
    assert "QOS, queue" in said(listed(rates=[*queues, rate("4", qos="high")]), "Compute")


@pytest.mark.parametrize("seed", range(20))
def test_each_listed_price_is_what_a_job_of_its_row_is_billed(seed):
    pick = random.Random(seed)
    scopes = pick.sample([(q, s, c) for q in ("", "a", "b") for s in ("", "x") for c in ("", "external")], 5)
    rows = {
        "rates": [rate(pick.randint(1, 9), queue=q, qos=s, rate_class=c) for q, s, c in scopes],
        "surcharges": [HALF_MORE],
    }
    for jobs, _, price in tables(listed("external", **rows))["Compute prices"]:
        place = {"queue": jobs.partition("queue ")[2][:1], "qos": jobs.partition("QOS ")[2]}
        priced = pricing([used("03-01", 1, **place)], funding=fund("geo", x=100), **rows)
        assert minor(priced.month(Period.parse("2026-03")).lines, "code") == {"x": Decimal(price) * 100}
