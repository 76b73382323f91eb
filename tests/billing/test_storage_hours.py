"""Allocations of storage-hours. Every figure here is worked out by hand."""

import json
from datetime import UTC, date, datetime

import pytest
from django.core import mail

from accounting.billing.reconciling import disagreements
from accounting.billing.rules.checks import units_in_use
from accounting.billing.tracing import trace
from accounting.models import Issuer, LimitedGroup, StatementLine
from accounting.slurm.notices import stops
from tests.billing.centre import allocate, close, funded, lines, ran, setrate, totals, used
from tests.billing.issued import must, run
from tests.storage.support import TB, picture

pytestmark = pytest.mark.django_db


def hours(amount, *options, first="2026-01-01"):
    return allocate(amount, "--unit=storage-hours", *options, first=first)


def rows(on, *names):
    """Some columns of the balances, which must be the same for each group by itself."""
    found = json.loads(must("balance", f"--on=2026-{on}", "--format=json"))["rows"]
    for group in {row["group"] for row in found} - {None}:
        own = json.loads(must("balance", f"--on=2026-{on}", "--format=json", f"--group={group}"))["rows"]
        assert own == [row for row in found if row["group"] == group]
    return [tuple(row[name] for name in names) for row in found]


def test_they_need_no_rate_and_weigh_each_file_system(file):
    # A day draws 24 × (2 + 10 × 0.5) = 168, also March 29, on which the clocks change.
    for day in ("2026-03-01", "2026-04-01"):
        picture(day, geo=2, bio=1), picture(day, "flash", geo=0.5), picture(day, "home", geo=9)
    said = hours(8000, "geo", "--factor=flash=10", "--factor", "home=0", first="2026-03-01")
    assert said == "8000 TB-hours (flash=10, home=0) for geo, from 2026-03-01.\n"
    names = ("unit", "used", "left", "beyond", "runs_out_date", "is_complete")
    assert rows("03-31", *names) == [("storage-hours", "5208", "2792", "0", "2026-04-17", True)]
    assert rows("04-19", "used", "beyond") == [("8000", "400")]


def test_they_renew_for_every_group_above_its_free_space():
    picture("2026-01-01", geo=3, bio=1), picture("2026-02-01", geo=3, bio=1)
    setrate("storage", 0, "--free=0.5TB"), allocate("1TB", "geo", "--unit=storage", first="2026-02-01")
    hours(1000, "--every-group", "--every=month")
    assert rows("02-10", "group", "used", "beyond", "lapsed") == [
        ("bio", "372", "0", "628"),
        ("bio", "120", "0", "0"),
        ("geo", "1000", "860", "0"),
        ("geo", "360", "0", "0"),
    ]


def test_they_are_never_service_units(file):
    ran(file, used("01-05", 100)), picture("2026-01-01", geo=1), hours(1000, "geo")
    LimitedGroup.objects.create(group="geo")
    assert not units_in_use() and "geo" in stops(["geo"], today=date(2026, 1, 31))
    allocate(500, "geo")
    assert rows("01-31", "unit", "used") == [("storage-hours", "744"), ("su", "100")]


@pytest.mark.both
def test_what_they_cover_is_credited_and_a_late_picture_moves_later_months(file):
    """A TB costs 1.00 a day in January. 2 TB above the allowance use the 1,800 up in 37½ days."""
    ran(file, used("01-05", 100)), funded(file, "geo,A,75", "geo,B,25")
    picture("2026-01-01", geo=3), picture("2026-02-01", geo=3)
    setrate("core", 1), setrate("storage", 31, "--free=1TB"), hours(1800, "geo")
    assert lines(close("01"), "kind", "source", "quantity", "amount")["B"] == [
        ("usage", "compute", "25", "25.00"),
        ("usage", "storage", "0.5", "15.50"),
        ("credit", "storage", "-0.5", "-15.50"),
    ]
    # February's 62.00, less 6½ of its 28 days, are 47.61.
    february = close("02")
    assert totals(february) == {"A": "35.71", "B": "11.90"}
    assert [(each["opening"], each["closing"]) for each in february["statements"][0]["balances"]] == [
        ("312", "0")
    ]
    assert [each.facts["date"].day for each in trace(StatementLine.objects.filter(kind="credit").last())] == [
        *range(1, 8)
    ]
    assert rows("02-28", "used", "beyond") == [("1800", "1032")]
    # January 17 on is within the allowance, which leaves 1,032 for 21½ days of February: 14.39 are due.
    picture("2026-01-17", geo=1), picture("2026-03-01", geo=1)
    assert rows("02-28", "used", "beyond") == [("1800", "312")]
    assert sum(map(float, totals(close("03", "--force")).values())) == pytest.approx(14.39 - 47.61)
    assert disagreements() == []


def test_a_billed_quota_draws_and_a_file_system_that_is_left_out_stays_due(file):
    funded(file, "geo,A"), picture("2026-01-01", geo={"used": 0, "quota": 2 * TB})
    picture("2026-01-01", "home", geo={"used": TB, "quota": TB})
    setrate("storage", 31, "--basis=quota"), hours(480, "geo", "--factor=home=0")
    assert totals(close("01")) == {"A": "73.00"}


def test_money_that_goes_first_spares_them_on_the_days_that_it_pays_for(file):
    """Storage has a price from the 11th. The gift pays for 5 days, so 26 of the 31 draw."""
    funded(file, "geo,A"), picture("2026-01-01", geo=1), setrate("storage", 31, first="2026-01-11")
    hours(1000, "geo"), allocate(5, "geo", "--unit=money", "--covers=storage", "--priority=-1")
    assert rows("01-31", "used") == [("5.00",), ("624",)]
    assert totals(close("01")) == {"A": "0.00"}


def test_missing_pictures_make_a_balance_a_bound_until_they_are_loaded(admin_client, monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 2, 20, 12, tzinfo=UTC))
    hours(1000, "geo", "--email=pi@example.org")
    _, out, error = run("balance")
    assert "at least 0.00" in out and "No picture of storage covers 2026-01-01 to 2026-02-20." in error
    picture("2026-01-01", geo=1)
    assert rows("02-04", "used", "is_complete") == [("840", True)]
    assert rows("02-20", "used", "is_complete") == [("840", False)]
    gap = "No picture of scratch covers 2026-02-05 to 2026-02-20."
    for path in ("group/?name=geo&tab=allocations", "accounting/allocation/balances/"):
        page = admin_client.get(f"/admin/{path}").text
        assert gap in page and "at most 160.00" in page and "TB-hours" in page
    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    must("checkbudgets")
    assert gap in mail.outbox[0].body and "at least 840.00 TB-hours" in mail.outbox[0].body
    picture("2026-02-02", geo=0)
    assert rows("02-20", "used", "is_complete") == [("768", True)]


def test_an_owners_stale_figure_and_a_factor_without_pictures_are_gaps_too():
    picture("2026-01-01", geo=1, bio=1), picture("2026-02-01", whole=False, bio=1)
    hours(9000, "--every-group")
    assert rows("02-10", "group", "is_complete") == [("bio", True), ("geo", False)]
    hours(50, "bio", "--factor=scrach=2", "--force")
    warned = run("balance", "--on=2026-02-10", "--group=bio")[2]
    assert (
        "'scrach' has a factor, but no pictures. The nearest is 'scratch'." in warned and "geo" not in warned
    )


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        *(
            ([f"--factor={text}"], "--factor: ")
            for text in ("flash", "flash=-1", "flash=0,5", "=2", "a=1 b=2", "a=NaN")
        ),
        (["--factor=a=1", "--factor=a=2"], "two factors"),
        (["--factor=a=1", "--unit=su"], "Only storage-hours have factors"),
        (["--queue=gpu"], "--queue: Storage-hours cover only storage"),
        (["--covers=compute"], "--covers: Storage-hours cover only storage"),
        (["--filesystem=a"], "does not go with"),
    ],
)
def test_terms_that_would_mean_nothing_are_refused(options, problem):
    status, _, error = run(
        "allocate", "geo", "--unit=storage-hours", "--amount=1", "--from=2026-01-01", *options
    )
    assert status and problem in error
