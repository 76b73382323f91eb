import json

import pypdfium2
import pytest
from django.utils import timezone

from accounting.models import Closing, Delivery, Funding, MonthLock, Rate
from tests.billing.issued import close_two_months, prepare_march, run
from tests.billing.support import LATER

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def later(monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: LATER)


def statements(*options):
    return json.loads(run("statements", "--format", "json", *options)[1])["statements"]


def test_a_dry_run_stores_nothing_and_closing_twice_is_harmless(file):
    prepare_march(file)
    status, out, _ = run("closeperiod", "2026-03", "--dry-run")
    assert status == 0 and "total 0.60 USD" in out and not Closing.objects.exists()
    assert "usage 30.00 = billed 30.00 + waived 0.00 + unpriced 0.00 + unassigned 0.00" in out
    status, _, err = run("statements", "--period", "2026-03")
    assert status == 1 and "2026-03 is not closed" in err
    assert "Statements: 2, for 1.00 USD" in run("closeperiod", "2026-03")[1]
    status, out, _ = run("closeperiod", "2026-03")
    assert status == 0 and "already closed" in out and not Delivery.objects.exists()
    first, _ = statements("--period", "2026-03")
    assert (first["cost_centre"], first["currency"], first["total"]) == ("0042", "USD", "0.60")
    line = {"kind": "usage", "usage_period": "2026-03", "group": "geo", "resource": "core"}
    assert (
        first["lines"][0].items() >= (line | {"quantity": "18", "price": "0.0333", "amount": "0.60"}).items()
    )
    assert run("closeperiod", "2026-04")[0] == 0 and statements("--period", "2026-04") == []


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_a_refusal_names_its_cause_and_force_overrides_it(file, options):
    prepare_march(file)
    Funding.objects.all().delete()
    status, out, err = run("closeperiod", "2026-03", "--json", *options)
    (cause,) = json.loads(out)["refusals"]
    assert status == 1 and "geo" in cause and cause in err and not Closing.objects.exists()
    status, out, _ = run("closeperiod", "2026-03", "--json", "--force", *options)
    assert (status, json.loads(out)["overridden"]) == (0, [cause])


def test_a_dry_run_shows_locked_differences(file):
    prepare_march(file)
    run("closeperiod", "2026-03")
    MonthLock.objects.create(closing=Closing.objects.get())
    Rate.objects.update(price=1)
    locked = run("closeperiod", "2026-04", "--dry-run")[1].partition("locked months")[2]
    assert "17.40" in locked and "11.60" in locked


def test_periods_cost_centres_and_files(file, tmp_path):
    close_two_months(file)
    assert [each["total"] for each in statements("--period", "2026", "--cost-centre", "B")] == [
        "0.40",
        "-0.20",
    ]
    assert len(statements("--period", "2026-Q1")) == 2
    run("statements", "--period", "2026", "--output", tmp_path / "all.PDF")
    assert len(pypdfium2.PdfDocument(tmp_path / "all.PDF")) == 4
    run("statements", "--period", "2026-03", "--format", "pdf", "--output", tmp_path / "each")
    assert {path.name for path in (tmp_path / "each").iterdir()} == {"S-000001-0042.pdf", "S-000002-B.pdf"}
    for options, cause in {
        ("--period", "March"): "--period",
        ("--period", "2026", "--cost-centre", "42"): "no cost centre",
        ("--period", "2026", "--format", "xlsx"): "needs --output",
        ("--period", "2026", "--output", tmp_path / "no" / "a.csv"): "No such file",
    }.items():
        status, _, err = run("statements", *options)
        assert status == 1 and cause in err
