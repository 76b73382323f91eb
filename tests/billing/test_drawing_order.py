"""Priorities and half-years."""

import json
import random
from collections import Counter
from dataclasses import replace
from datetime import date
from fractions import Fraction

import pytest

from accounting.billing.pricing.pots import spans
from accounting.common.periods import Period
from tests.billing import centre, plain
from tests.billing.issued import must, run
from tests.billing.plain import CENTRES, MARCH, allocation, fund, minor, pricing, rate, used

SHARES = {"geo": {"a": 60, "x": 40}, "bio": {"a": 100}}
PRICES = {"a": 2, "x": 5}


def at(priority, given):
    return replace(given, priority=priority)


def test_a_priority_goes_before_the_earlier_end():
    owned, granted = at(-1, allocation(100, "geo")), allocation(50, "geo", last="12-31")
    bought = at(1, allocation(500, "geo", last="03-31"))
    priced = pricing([used("03-02", 170)], allocations=[bought, granted, owned]).month(MARCH)
    assert [(each.pot.allocation, each.used) for each in priced.draws] == [
        (owned, 100),
        (granted, 50),
        (bought, 20),
    ]


def test_money_that_goes_first_spares_the_units_of_what_it_pays_for():
    # 60.00 pay for 30 of the 100 hours, and the units for 50. The other 20 are due.
    given = [allocation(50, "geo"), at(-1, allocation(60, "geo", unit="money"))]
    rules = {"rates": [rate(2)], "funding": fund("geo", a=100), "allocations": given}
    priced = pricing([used("03-02", 100)], **rules).month(MARCH)
    assert [(each.used, each.beyond) for each in priced.draws] == [(60, 0), (50, 20)]
    assert minor(priced.lines, "allocation_id") == {None: 20000, given[0].pk: -10000, given[1].pk: -6000}


def drawn_by_hand(usage, allocations):
    """Go day by day and payer by payer. Return what each pot gave, and the hours that stay open."""
    given, still_open = Counter(), Counter()
    for number in range(1, 32):
        hours = Counter()
        for owner, use in (each for each in usage if each[1].day.day == number):
            for code, percent in SHARES[owner.account].items():
                hours[owner.account, owner.queue, code] += Fraction(use.amounts[0] * percent, 360_000)
        for pot in sorted(allocations, key=lambda each: each.priority):
            if pot.first_date.day <= number <= pot.last_date.day:
                costs = {
                    (group, queue, code): PRICES[code] if pot.unit == "money" else 1
                    for group, queue, code in hours
                    if pot.queue in ("", queue)
                    and (pot.group == group or pot.cost_centre_id == CENTRES[code])
                }
                wanted = sum(hours[each] * cost for each, cost in costs.items())
                given[pot.pk] += (taken := min(wanted, Fraction(pot.amount) - given[pot.pk]))
                for each in costs if wanted else ():
                    hours[each] *= 1 - taken / wanted
        still_open.update({(number, *each): left for each, left in hours.items()})
    return given, still_open


@pytest.mark.parametrize("seed", range(60))
def test_any_order_of_units_and_money_draws_as_a_count_by_hand_does(seed):
    chance = random.Random(seed)
    usage = [
        used(
            f"03-{chance.randint(1, 12):02}", chance.randint(1, 90), chance.choice(list(SHARES)), queue=queue
        )
        for queue in ["cpu", "big"] * 8
    ]
    allocations = []
    for priority in chance.sample(range(-9, 9), 6):
        kinds = [{"group": "geo"}, {"group": "bio"}, {"group": "geo", "unit": "money"}]
        holder = chance.choice([*kinds, *kinds, *({"centre": code, "unit": "money"} for code in PRICES)])
        days = {"first": f"03-0{chance.randint(1, 5)}", "last": f"03-{chance.randint(6, 14):02}"}
        own = allocation(chance.randint(5, 300), queue=chance.choice(["", "", "big"]), **holder, **days)
        allocations.append(at(priority, own))
    priced = pricing(
        usage,
        rates=[rate(PRICES["a"]), rate(PRICES["x"], rate_class="external")],
        funding=[row for group, shares in SHARES.items() for row in fund(group, **shares)],
        allocations=allocations,
    ).month(MARCH)
    given, still_open = drawn_by_hand(usage, allocations)
    for draw in priced.draws:
        assert abs(draw.used - given[draw.pot.allocation.pk]) <= (
            Fraction(3, 100) if draw.pot.is_money else 0
        )
    due = sum(left * PRICES[code] for (*_, code), left in still_open.items())
    assert abs(sum(line.amount_minor for line in priced.lines.values()) - due * 100) <= 3
    beyond = Counter()
    for (number, group, queue, code), left in still_open.items():
        fitting = [
            each
            for each in allocations
            if each.group == group
            and each.queue in ("", queue)
            and each.first_date.day <= number <= each.last_date.day
        ]
        if last := max(fitting, key=lambda each: each.priority, default=None):
            beyond[last.pk] += left * (PRICES[code] if last.unit == "money" else 1)
    assert (
        +Counter({each.pot.allocation.pk: each.beyond for each in priced.draws if each.pot.group}) == +beyond
    )
    assert priced.proof.holds()


def test_half_years_count_from_the_first_day_and_keep_it_after_a_short_month():
    given = plain.allocation(1, "geo", first="08-31", every="half-year")
    found = spans(given, Period(date(2027, 3, 1), date(2028, 3, 1)))
    assert [str(each.first_date) for each in found] == ["2027-02-28", "2027-08-31", "2028-02-29"]


@pytest.mark.django_db
def test_a_groups_own_balance_counts_what_others_took_from_money_that_goes_first(file):
    """Each uses 10.00 a day. The cost centre's 500.00 last 25 days, and geo's 100 units 10 more."""
    days = [f"03-{number:02}" for number in range(1, 29)]
    centre.ran(file, *(centre.used(day, 10, group) for day in days for group in ("geo", "bio")))
    centre.funded(file, "geo,A", "bio,A"), centre.setrate("core", 1)
    centre.allocate(100, "geo", "--every=half-year", first="2026-03-01")
    assert "at priority -1" in centre.allocate(500, "--cost-centre=A", "--priority", "-1", first="2026-03-01")
    for on, drawn in (("2026-03-10", "0"), ("2026-03-28", "30")):
        site, own = (
            json.loads(must("balance", f"--on={on}", "--format=json", *more))["rows"]
            for more in ([], ["--group=geo"])
        )
        assert own == [row for row in site if row["group"] == "geo"]
        assert [(row["used"], row["to"], row["runs_out_date"]) for row in own] == [
            (drawn, "2026-08-31", "2026-04-04")
        ]
    for wrong in ("first", "1.5", "10000"):
        assert (
            "--priority: "
            in run("allocate", "geo", "--amount=1", "--from=2026-01-01", f"--priority={wrong}")[2]
        )
