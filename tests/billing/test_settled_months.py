"""Months in which nothing has changed are not priced again, and that changes no statement or figure."""

import io
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime
from random import Random

import pytest
from django.core.cache import caches
from django.core.management import call_command
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from accounting.admin.group.frame import Frame
from accounting.admin.group.left import gauges
from accounting.billing import budgets
from accounting.billing.allocations.balances import balances
from accounting.billing.charges.compute import Compute
from accounting.billing.closing import months
from accounting.billing.costing import priced_report
from accounting.billing.models import SettledMonth
from accounting.billing.pricing.present import Present
from accounting.billing.reconciling import disagreements
from accounting.common.periods import Period
from accounting.models import (
    Account,
    Allocation,
    Budget,
    Capacity,
    Closing,
    CostCentre,
    GroupAlias,
    MonthLock,
    OrgUnit,
    Placement,
    Policy,
    Run,
    StorageRate,
    Tier,
    Waiver,
)
from accounting.reporting.costs.forecast import forecast
from accounting.reporting.storage.loaded import LoadedStorage
from accounting.reporting.storage.query import storage_report
from accounting.reporting.waste import runs_table, waste_report
from accounting.usage.reports.query import UsageQuery, usage_report
from scheduler.models import Cluster
from tests.billing.support import LATER, allocate, close, fund, job, rate, weigh
from tests.imports.support import load, sacct
from tests.storage.support import picture

pytestmark = [pytest.mark.django_db, pytest.mark.full]
NOW = datetime(2026, 12, 1, tzinfo=UTC)


@pytest.fixture
def centre(file):
    rate("1", resource="unit"), fund("geo", {"A": 60, "B": 40}), fund("bio", {"B": 100})
    allocate(25, group="geo")
    rows = [
        job(n, f"2026-{n // 2:02}-10T10:00", 5, 2, Account=("geo", "bio")[n % 2], TotalCPU=f"{n}:00")
        for n in range(2, 20)
    ]
    load(file(sacct(*rows)))
    Budget.objects.create(group="geo", first_date="2026-01-01", last_date="2026-12-31", limit=1000)


def shown(request):
    """Return all that pages and reports take from remembered results."""
    now, days = datetime(2026, 5, 20, tzinfo=UTC), Period(date(2026, 1, 1), date(2026, 6, 1))
    today = now.date()
    query = UsageQuery(measures=("cost", "units")).during(days)
    reports = [
        priced_report(query=replace(query, by=by), now=now)
        for by in (("user", "cost_centre"), ("org1", "top_account"))
    ]
    reports += [
        storage_report(storage=LoadedStorage(), query=UsageQuery().during(days), today=today),
        wasted := waste_report(query=query, now=now),
    ]
    return [
        [(each.rows, each.totals, each.hints) for each in reports],
        runs_table(wasted, period=days).rows,
        [status.spent for status in budgets.statuses(Budget.objects.all(), now=now)],
        forecast("geo", Present(), today=today),
        balances(on=today),
        gauges(Frame(request, "geo", now)),
    ]


def test_what_is_remembered_is_the_same_as_what_is_worked_out_afresh(centre, file, rf, admin_user):
    def figures(month):
        plan = months.preview(month=months.parse_month(month), now=LATER)
        return plan.fingerprint, plan.warnings, shown(request)

    request = rf.get(reverse("admin:group"))
    request.user = admin_user
    random, unit = Random(0), OrgUnit.objects.create(code="science")
    picture("2026-01-01", geo=3, bio=1)
    StorageRate.objects.create(price=8, first_date="2026-01-01")
    changes = [
        lambda day: load(file(sacct(job(100 + day.month, f"{day}T10:00", 3, User="newcomer")))),
        lambda day: load(file(sacct(job(200, "2026-05-15T00:00", 1, Account="geo")))),
        lambda day: rate("2", str(day), resource="unit"),
        lambda day: fund("geo", {"A": 50}, str(day)),
        lambda day: (weigh(str(day), core=2), call_command("reweigh", stdout=io.StringIO())),
        lambda day: allocate(4, str(day), every_group=True, every="quarter"),
        lambda day: Allocation.objects.update(amount=900),
        lambda day: Waiver.objects.create(run=Run.objects.get(job_number=2 * day.month), reason="x"),
        lambda day: GroupAlias.objects.create(name="bio", group="geo", first_date=day),
        lambda day: Policy.objects.create(outcome="completed", share=50, first_date=day),
        lambda day: CostCentre.objects.filter(code="B").update(last_date=day),
        lambda day: MonthLock.objects.create(closing=Closing.objects.get(month=day.replace(day=1))),
        lambda day: Tier.objects.create(
            resource="unit", price="0.25", above=15, within="year", first_date=day
        ),
        lambda day: picture(str(day.replace(day=9)), geo=5),
        lambda day: Placement.objects.create(group="geo", unit=unit, first_date=day),
        lambda day: Account.objects.create(cluster=Cluster.objects.get(), name="geo", parent="earth"),
        lambda day: Capacity.objects.create(cluster=Cluster.objects.get(), cores=4, first_date=day),
        lambda day: Budget.objects.update(first_date=day.replace(day=11)),
    ]
    random.shuffle(changes)
    close("2026-01", force=True), close("2026-02", force=True)
    for number in range(3, 6):
        month = f"2026-{number:02}"
        shown(request)
        for _ in range(6):
            changes.pop()(date(2026, random.randrange(1, number), random.choice([1, 5])))
            remembered = figures(month)
            with transaction.atomic():
                SettledMonth.objects.all().delete(), caches["results"].clear()
                assert figures(month) == remembered
                transaction.set_rollback(True)
        close(month, force=True)
    assert not changes and not disagreements()


def test_only_changed_months_are_priced_and_pages_ask_no_more_with_each_month(
    centre, admin_client, monkeypatch
):
    def queries():
        counts = []
        for path in ("/admin/", "/admin/accounting/budget/", "/admin/group/?name=geo", "/api/v1/balances/"):
            admin_client.get(path)
            with CaptureQueriesContext(connection) as made:
                assert admin_client.get(path).status_code == 200
            counts.append(len(made))
        return counts

    close("2026-01"), close("2026-02")
    early = queries()
    for number in range(3, 8):
        close(f"2026-{number:02}")
        Budget.objects.create(
            group="geo", first_date=f"2026-{number:02}-01", last_date="2026-12-31", limit=999
        )
    assert all(now <= then for now, then in zip(queries(), early, strict=True))
    priced, original = [], Compute.charges

    def counted(self, days, **options):
        priced.append(days.first_date.month)
        return original(self, days, **options)

    monkeypatch.setattr(Compute, "charges", counted)
    close("2026-08")
    assert priced == [8]


@pytest.mark.django_db(transaction=True)
def test_threads_that_ask_at_once_work_a_month_out_once(centre, monkeypatch):
    done, now = [], datetime(2026, 9, 20, tzinfo=UTC)

    def count_slowly(execute, sql, *arguments):
        if "SUM(" in sql.upper() and "picture" not in sql:
            done.append(sql), time.sleep(0.02)
        return execute(sql, *arguments)

    def ask(_):
        query = UsageQuery(first_date=date(2026, 1, 1), end_date=date(2026, 7, 1))
        try:
            with connection.execute_wrapper(count_slowly):
                rows = usage_report(query=query, now=now).rows
                return rows, budgets.statuses(Budget.objects.all(), now=now)[0].spent
        finally:
            connection.close()

    def work(threads):
        caches["results"].clear(), done.clear()
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(ask, range(threads))), Counter(done)

    (answer,), alone = work(1)
    assert work(4) == ([answer] * 4, alone) and alone
