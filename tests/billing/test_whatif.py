import csv
import io

import pytest
from django.core.management import CommandError, call_command

from accounting.models import CostCentre, ManualEntry, Rate
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db

PAGE = "/admin/accounting/rate/what-if/"


@pytest.fixture(autouse=True)
@built_once
def quarter(file):
    """January was billed at 1.00, with one late hour adjusted in February. Today's rate for it is 2.00."""
    jobs = [job(1, "2026-01-02T00:00", 10), job(2, "2026-01-20T00:00", 4, Account="bio", Partition="long")]
    load(file(sacct(*jobs, job(3, "2026-03-02T00:00", 5))))
    rate(1), rate(3, "2026-03-01"), fund("geo", {"a": 50, "b": 50}), fund("bio", {"b": 100})
    centre = CostCentre.objects.first()
    ManualEntry.objects.create(
        cost_centre=centre, group="geo", entry_date="2026-01-05", amount=99, reason="x"
    )
    close("2026-01")
    load(file(sacct(job(4, "2026-01-25T00:00", 1))))
    close("2026-02")
    Rate.objects.filter(price=1).update(price=2)


def what_if(*arguments):
    out, err = io.StringIO(), io.StringIO()
    call_command("whatif", *arguments, stdout=out, stderr=err)
    return out.getvalue(), err.getvalue()


def amounts(text):
    return {row[0]: row[2:] for row in list(csv.reader(io.StringIO(text)))[1:]}


def test_drafts_are_compared_with_bills_and_todays_rates_by_page_and_command(admin_client):
    before = list(Rate.objects.values()), Rate.history.count()
    drafts = ["--rate", "core=0.5", "--rate", "core=10,queue=long,cluster=default"]
    boxes = {"price": ["0.5", "10", ""], "resource": ["core"] * 3, "queue": ["", "long", ""]}
    boxes |= {"cluster": ["", "default", ""], "period": "2026-Q1"}

    out, err = what_if("--period", "2026-01", "--until", "2026-03", *drafts, "--format", "csv")

    assert amounts(out) == {
        "bio": ["4.00", "8.00", "40.00", "36.00", "32.00"],
        # 11 hours were billed. March's 5 count only against today's rates.
        "geo": ["11.00", "37.00", "8.00", "-5.50", "-29.00"],
    }
    assert "Not closed, and so not in the comparison with bills: 2026-03." in err
    assert admin_client.get(PAGE, boxes | {"format": "csv"}).text == out
    totals = admin_client.get(PAGE, boxes).context["table"]["totals"]
    assert totals == ["20.00", "15.00", "45.00", "48.00", "30.50", "3.00"]
    assert (list(Rate.objects.values()), Rate.history.count()) == before


def test_a_draft_leaves_other_scopes_alone_and_an_open_month_has_no_bill():
    out, _ = what_if("--period", "2026-03", "--rate", "core=9,queue=long", "--format", "csv")

    assert amounts(out) == {"geo": ["", "15.00", "15.00", "", "0.00"]}


def test_usage_that_no_draft_prices_is_named():
    Rate.objects.all().delete()

    out, err = what_if("--period", "2026-01", "--rate", "core=1,queue=long")

    assert out.split()[-7:] == ["Total", "15.00", "15.00", "–", "4.00", "-11.00", "–"]
    assert "unpriced, as no rate applies to it: 11.00 core-hours" in err


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--period 2026 --rate core=-1", "price: Ensure"),
        ("--period 2026 --rate core=NaN", "price: Enter a number"),
        ("--period 2026 --rate disk=1", "resource: Select"),
        ("--period 2026 --rate core=1,5", "'5' is not NAME=VALUE"),
        ("--period 2026 --rate core=1,cluster=none", "cluster: Select"),
        ("--period 2026 --rate core=1,gpu-type=a100", "Only a rate per GPU-hour"),
        ("--period 2026 --rate core=1 --rate core=2", "same scope"),
        ("--period soon", "not a period"),
        ("--period 2026-03 --until 2026-01", "ends before"),
        ("--period 9000", "not begun"),
        ("--period 1900 --until 2026", "at most 10 years"),
    ],
)
def test_a_bad_question_gets_its_reason(arguments, reason):
    with pytest.raises(CommandError, match=reason):
        what_if(*arguments.split())


@pytest.mark.parametrize(
    "query", ["period=soon", "period=2026&queue=long&resource=core", "price=1&resource=core"]
)
def test_the_page_refuses_a_bad_question(admin_client, query):
    response = admin_client.get(f"{PAGE}?{query}")

    assert (response.status_code, "errornote" in response.text) == (400, True)
