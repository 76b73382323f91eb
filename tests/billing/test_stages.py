"""The stages of a month's pricing, on plain values and with no database."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import pytest

from accounting.billing import funding
from accounting.billing.charges.base import Charged, Source
from accounting.billing.lines import NOBODY, Charge, LineKey
from accounting.billing.models.prices import EntryValue, PolicyValue
from accounting.billing.pricing import credits
from accounting.billing.pricing.summaries import PRICING_VERSION, Summary
from accounting.common.periods import Period
from tests.billing.plain import CENTRES, MARCH, allocation, day, fund, minor, pricing, rate, rules, used

APRIL = Period.parse("2026-04")
JOBS = [
    *(used(on, 100) for on in ("03-02", "03-03", "03-04", "04-02")),
    used("03-03", 50, "bio", queue="gpu"),
]
# By version, what the month below comes to. Never edit an entry: closed months that were settled under
# that version would not be priced again. Raise `PRICING_VERSION`, and add one.
KNOWN_AMOUNTS = {
    2: {
        # 100 − 10 waived + half of 100 failed are 140 core-hours and units. a has 84 of them, and x 56.
        ("a", "core", False): 840,
        ("x", "core", False): 1680,
        ("a", "gpu", False): 270,
        ("x", "gpu", False): 180,
        ("a", "unit", False): 168,
        ("x", "unit", False): 112,
        # The award is 100 units. x's 15.00 pay its 12.60 of March 2, and 2.40 of 6.00 + 0.32 on March 3.
        ("a", "unit", True): -120,
        ("x", "unit", True): -80 - 12,
        ("x", "core", True): -1080 - 228,
        ("x", "gpu", True): -180,
        # Half a cent goes up, and the tie between two payers to the earlier code.
        ("b", "node", False): 1,
    },
    3: {
        ("a", "core", False): 840,
        ("x", "core", False): 1680,
        ("a", "gpu", False): 270,
        ("x", "gpu", False): 180,
        ("a", "unit", False): 168,
        ("x", "unit", False): 112,
        # The award's 100 units now pay for their cores too: 60 × 0.10, and 40 × 0.30.
        ("a", "unit", True): -120,
        ("a", "core", True): -600,
        # x's 15.00 pay the 6.92 that it has left.
        ("x", "unit", True): -112,
        ("x", "core", True): -1680,
        ("x", "gpu", True): -180,
        ("b", "node", False): 1,
    },
}


def charge(amount, first="03-01", end="04-01", **fields):
    key = LineKey("any", MARCH.first_date, "geo", item_id=1)
    return Charge(key, "A node", Fraction(amount), Period(day(first), day(end)), **fields)


def lines_of(charges, shares):
    payers = funding.Payers(rules(funding=shares))
    return funding.rounded(funding.split(charges, payers), payers, "USD")


def test_pricing_changes_only_with_its_version():
    usage = [
        used("03-02", 100, gpu=10),
        used("03-03", 100, outcome="failed"),
        used("03-04", 50, outcome="node_failure"),
        used("03-05", 0, "bio", queue="whole", node=1),
    ]
    priced = pricing(
        usage,
        waived=[used("03-02", 10)],
        rates=[
            *(rate("0.1"), rate("0.3", rate_class="external")),
            *(rate("0.45", "gpu"), rate("0.02", "unit"), rate("0.005", "node", queue="whole")),
        ],
        policies=[PolicyValue(1, "failed", Decimal(50), day("01-01"))],
        funding=fund("geo", a=60, x=40) + fund("bio", c=50, b=50),
        allocations=[award := allocation(100, "geo"), prepaid := allocation(15, centre="x", unit="money")],
    ).month(MARCH)

    assert minor(priced.lines, "code", "resource", "credit") == KNOWN_AMOUNTS[PRICING_VERSION]
    # Settled months hold their summaries in the database, so these names are part of the version too.
    summary = Summary.of(priced)
    assert summary.amounts == {"ggeo": 558, "gbio": 1, "c3": 558, "c4": 0, "c2": 1, "c1": 0}
    assert summary.drawn == {f"{award.pk} 2026-01-01 geo": "100", f"{prepaid.pk} 2026-01-01 ": "173/25"}
    assert (summary.core_seconds["ggeo"], summary.units["c4"]) == (str(250 * 3600), str(100 * 3_600_000))


def test_the_most_specific_rate_wins_and_a_class_goes_first():
    places = {"g1": "ax", "g2": "bx", "g3": "by", "g4": "by"}
    priced = pricing(
        [used("03-02", 1, group, queue=queue, qos=qos) for group, (queue, qos) in places.items()],
        rates=[
            *(rate(1), rate(2, cluster_id=1), rate(3, queue="b")),
            *(rate(4, queue="b", qos="y"), rate(5, rate_class="external")),
        ],
        funding=[*fund("g1", a=100), *fund("g2", a=100), *fund("g3", a=100), *fund("g4", x=100)],
    ).month(MARCH)
    assert minor(priced.lines, "group") == {"g1": 200, "g2": 300, "g3": 400, "g4": 500}


@pytest.mark.parametrize(
    ("currency", "price", "amounts"),
    [
        ("USD", "0.995", {"a": 33, "b": 33, "c": 34}),
        ("JPY", "100.5", {"a": 34, "b": 33, "c": 34}),
        ("KWD", "0.0015", {"a": 1, "c": 1}),
    ],
)
def test_a_charge_is_rounded_once_and_split_by_largest_remainder(currency, price, amounts):
    shares = fund("geo", a="33.33", b="33.33", c="33.34")
    priced = pricing([used("03-02", 1)], rates=[rate(price)], funding=shares, currency=currency).month(MARCH)
    assert minor(priced.lines, "code") == amounts


def test_a_charge_is_split_by_the_funding_of_each_of_its_days():
    shares = fund("geo", a=100) + fund("geo", "03-21", a=25, b=50)
    parts = list(funding.split([charge(42, "03-11")], funding.Payers(rules(funding=shares))))

    assert [(each.key.cost_centre_id, each.amount) for each in parts] == [
        (CENTRES["a"], 20),
        (CENTRES["b"], 11),
        (CENTRES["a"], Fraction("5.5")),
        (NOBODY, Fraction("5.5")),
    ]
    assert list(funding.gaps(parts[-1:])) == [
        "Charges are unassigned, as no cost centre funds them: A node of group geo."
    ]
    assert minor(lines_of([charge(42, "03-11")], shares), "code", "share", "rate_first_date") == {
        ("a", 100, day("03-11")): 2000,
        ("a", 25, day("03-21")): 550,
        ("b", 50, day("03-21")): 1100,
    }


def test_stretches_with_one_key_make_one_line_and_are_rounded_together():
    stretches = [
        charge("0.004", "03-02", "03-05", quantity=Fraction(1)),
        charge("0.004", "03-09", "03-12", quantity=Fraction(2)),
    ]
    (line,) = lines_of(stretches, fund("geo", a=100)).values()
    assert (line.amount_minor, line.micro_hours) == (1, 3_000_000)
    assert (line.rate_first_date, line.rate_last_date) == (day("03-02"), day("03-11"))


def test_a_payer_takes_only_the_charge_of_its_class():
    internal = charge(10, rate_classes=frozenset({"", "internal"}))
    external = charge(30, rate_classes=frozenset({"external"}))
    charges = [internal, external._replace(key=external.key._replace(rate_id=2))]
    assert minor(lines_of(charges, fund("geo", a=60, x=40)), "code") == {"a": 600, "x": 1200}


def test_a_prepayment_covers_a_charge_of_any_source_day_by_day_and_what_is_given_does_not():
    pots = [allocation(1000, "geo"), allocation(1000, "geo", unit="money")]
    pots.append(replace(allocation(1000, centre="a", unit="money", first="03-22"), prepaid=True))
    given = rules(funding=fund("geo", a=50, b=50), allocations=pots)
    payers, charged = funding.Payers(given), Charged([charge(62)])
    funded = list(funding.split(charged.charges, payers))

    lines, draws = credits.credit(
        funding.rounded(funded, payers, "USD"),
        charged.accruals(funded, MARCH),
        rules=given,
        days=MARCH,
        before={},
    )
    assert minor(lines, "code", "allocation_id") == {("a", pots[-1].pk): -1000}
    assert [draw.used for draw in draws] == [0, 0, 10]


def test_by_default_a_line_traces_to_its_charges_by_their_days():
    class Nodes(Source):
        first_date = MARCH.first_date

        def charges(self, days, *, by_day=False):
            return Charged([charge(10, "03-01", "03-11"), charge(30, "03-01", "03-11"), charge(8, "03-28")])

    source = Nodes(rules(funding=fund("geo", a=25, b=75)))
    key = charge(0).key._replace(cost_centre_id=CENTRES["a"], first_date=MARCH.first_date)

    def amounts(billed):
        return [(part.facts["to"], part.amount) for part in source.trace(key, billed).values()]

    assert amounts(lambda origin, on: 1) == [(day("03-10"), 10), (day("03-31"), 2)]
    assert amounts(lambda origin, on: -1 if on.day <= 3 else 0) == [(day("03-10"), -3), (day("03-31"), 0)]


def test_a_manual_entry_is_among_its_months_lines_and_no_allocation_covers_it():
    entries = [
        EntryValue(1, CENTRES["a"], "geo", day("03-31"), Decimal(7), "A course"),
        EntryValue(2, CENTRES["b"], "", day("04-01"), Decimal(-3), "Goodwill"),
    ]
    both = pricing(
        JOBS[:1],
        rates=[rate(1)],
        funding=fund("geo", a=100),
        manual_entries=entries,
        allocations=[allocation(1000, centre="a", unit="money")],
    )
    priced = both.month(MARCH)

    assert minor(priced.lines, "source") == {"manual": 700}
    assert minor(priced.regular, "credit") == {False: 10000, True: -10000}
    assert priced.proof.credits == {"charged_minor": 10000, "credited_minor": 10000}
    assert minor(both.one_offs(Period.parse("2026")), "code") == {"a": 700, "b": -300}


def test_the_one_that_ends_soonest_goes_first_then_the_narrower_then_the_older():
    later = allocation(1000, "bio", last="12-31")
    older, newer = (allocation(20, "bio", last="06-30") for _ in range(2))
    narrow = allocation(25, "bio", last="06-30", queue="gpu")
    elsewhere = allocation(25, "bio", last="04-30", queue="cpu")
    draws = pricing(JOBS, allocations=[later, newer, older, narrow, elsewhere]).month(MARCH).draws
    assert [(draw.pot.allocation, draw.used) for draw in draws] == [
        (elsewhere, 0),
        (narrow, 25),
        (older, 20),
        (newer, 5),
        (later, 0),
    ]


def test_a_later_month_gets_what_the_earlier_ones_left():
    (draw,) = pricing(JOBS, allocations=[allocation(380, "geo")]).month(APRIL).draws
    assert (draw.opening, draw.used, draw.ran_out) == (80, 80, True)


@pytest.mark.parametrize("amount", ["0.01", "10.00", "11.12", "1000"])
def test_credits_never_pass_the_allocation_or_the_charge(amount):
    months = pricing(
        JOBS[:4],
        rates=[rate("0.03333")],
        funding=fund("geo", a="33.3333", b="33.3333", c="33.3334"),
        allocations=[allocation(amount, "geo", unit="money")],
    ).period(Period(MARCH.first_date, APRIL.end_date))

    sums = minor(months[0].lines | months[1].lines, "credit")
    assert sums == {False: 1000 + 333, True: -min(Decimal(amount) * 100, 1333)}
    assert all(min(minor(each.lines, "code").values(), default=0) >= 0 for each in months)
    assert all(each.proof.holds() for each in months)


def test_shares_over_100_percent_fail_the_proof_though_another_group_is_unassigned():
    priced = pricing(JOBS, rates=[rate(1)], funding=fund("geo", a=55, b=50)).month(MARCH)
    assert priced.proof.parts()["unassigned"] == (50 - 15) * 3600
    assert not priced.proof.holds()
