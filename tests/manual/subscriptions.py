"""A test that runs only in the copy to which `test_contributing.py` has added subscriptions."""

import csv
import io
from datetime import date

import pytest

from accounting.billing import budgets
from accounting.billing.exports import FORMATS, drafts_of, export
from accounting.billing.planning import whatif
from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import trace
from accounting.common.periods import Period
from accounting.models import Budget, CostCentre, Statement, StatementLine, Subscription
from tests.billing.issued import run
from tests.billing.support import LATER, allocate, billed, close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.pdf import pages

pytestmark = pytest.mark.django_db


def test_a_subscription_is_split_credited_adjusted_traced_reconciled_and_exported(file, admin_client):
    load(file(sacct(job(1, "2026-03-02T00:00", 10))))
    rate(1), fund("geo", {"a": 60, "b": 40})
    allocate(50, cost_centre=CostCentre.objects.get(code="b"), unit="money")
    subscription = Subscription.objects.create(
        group="geo", description="A node", amount=310, first_date=date(2026, 3, 22)
    )
    close("2026-03")
    # Ten days are 100.00. b's 50.00 cover only its 4.00 of compute.
    assert billed("code", "source") == {
        ("a", "compute"): "6.00",
        ("a", "subscription"): "60.00",
        ("b", "subscription"): "40.00",
    }

    subscription.first_date = date(2026, 3, 12)
    subscription.save()
    close("2026-04")
    assert billed("code", "kind", month="2026-04") == {
        ("a", "usage"): "186.00",
        ("b", "usage"): "124.00",
        ("a", "adjustment"): "60.00",
        ("b", "adjustment"): "40.00",
    }
    assert {tuple(line.causes) for line in StatementLine.objects.filter(kind="adjustment")} == {
        ("subscription",)
    }
    for line in StatementLine.objects.all():
        assert sum(part.amount for part in trace(line)) == line.amount
        page = admin_client.get(f"/admin/accounting/statementline/{line.pk}/change/")
        assert ("Behind this line" in page.text) == (line.source == "subscription")
    assert disagreements() == []

    budget = Budget.objects.create(group="geo", first_date="2026-01-01", last_date="2026-04-15", limit=999)
    budget.refresh_from_db()
    assert budgets.statuses([budget], now=LATER)[0].spent == 10 + 200 - 4 + 155
    totals = whatif.compare(period=Period.parse("2026-03"), drafts=[], today=LATER.date()).totals
    assert totals["billed"] == totals["current"] == 206

    drafts = drafts_of(Statement.objects.all())
    files = {format: export(drafts, format=format, name="all").content for format in FORMATS}
    focus = csv.DictReader(io.StringIO(files["focus"].decode("utf-8-sig")))
    assert {row["ChargeCategory"] for row in focus} == {"Usage", "Purchase", "Credit"}
    assert b"Computing 2026-03, adjustment" in files["journal-detail"]
    assert "Subscriptions 60.00" in " ".join(pages(files["pdf"])[0].split())

    Subscription.objects.create(group="bio", description="Support", amount=5, first_date=date(2026, 5, 1))
    assert "no cost centre funds them: Support of group bio" in run("closeperiod", "2026-05")[2]
