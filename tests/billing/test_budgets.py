import io
import threading
from datetime import date, datetime

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from accounting.billing import budgets
from accounting.billing.pricing.months import Pricing
from accounting.models import Budget, BudgetAlert, CostCentre, ManualEntry, MonthLock, Rate
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db


def on(day):
    return timezone.make_aware(datetime.fromisoformat(day))


def budget(limit, first="2026-03-01", last="2026-12-31", **more):
    holder = {} if "cost_centre" in more else {"group": "geo"}
    days = {"first_date": date.fromisoformat(first), "last_date": date.fromisoformat(last)}
    return Budget.objects.create(limit=limit, **holder | days | more)


@pytest.fixture(autouse=True)
def used(file, settings):
    """100 core-hours on 2 March and 60 on 9 March, at 0.50."""
    load(file(sacct(job(1, "2026-03-02T08:00:00", 10, cores=10), job(2, "2026-03-09T08:00:00", 6, cores=10))))
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    rate("0.50")
    fund("geo", {"A": 75, "B": 25})
    CostCentre.objects.filter(code="A").update(email="a@example.org")


@pytest.mark.both
def test_spent_left_and_the_day_it_runs_out():
    b = CostCentre.objects.get(code="B")
    ManualEntry.objects.create(cost_centre=b, entry_date=date(2026, 3, 5), amount=-5, reason="Credit")
    expected = {
        # 80 in 10 days makes 200 in 25.
        budget(200): ("80.00", "120.00", "40.0", date(2026, 3, 26), True),
        budget(200, last="2026-03-25"): ("80.00", "120.00", "40.0", None, False),
        budget(40, last="2026-03-08"): ("50.00", "-10.00", "125.0", None, True),
        budget(1500, cost_centre=b): ("15.00", "1485.00", "1.0", None, False),
        budget(80, cost_centre=b, unit="core_hours"): ("40.00", "40.00", "50.0", date(2026, 3, 21), True),
        budget(9000, first="2026-03-03", unit="core_hours"): ("60.00", "8940.00", "0.6", None, False),
        budget(10, first="2026-04-01"): ("0.00", "10.00", "0.0", None, False),
        budget(100, first="0001-01-01", last="2026-12-31", group="bio"): (
            "0.00",
            "100.00",
            "0.0",
            None,
            False,
        ),
    }

    assert {
        s.budget: (str(s.spent), str(s.left), str(s.percent), s.runs_out_date, s.at_risk)
        for s in budgets.statuses(expected, now=on("2026-03-11"))
    } == expected


def test_a_manual_charge_from_before_any_usage_counts_and_has_no_months_priced(monkeypatch):
    centre, months, price = CostCentre.objects.get(code="B"), [], Pricing.month
    ManualEntry.objects.create(
        cost_centre=centre, group="geo", entry_date="1990-01-05", amount=7, reason="Tape"
    )
    monkeypatch.setattr(Pricing, "month", lambda self, days: months.append(days) or price(self, days))
    (status,) = budgets.statuses([budget(200, first="1990-01-01")], now=on("2026-03-11"))
    assert (status.spent, len(months)) == (80 + 7, 1)


def test_a_locked_month_counts_as_billed():
    MonthLock.objects.create(closing=close("2026-03"))
    Rate.objects.update(price=1)

    assert budgets.statuses([budget(200)], now=on("2026-05-01"))[0].spent == 80


def test_budgets_share_one_pricing(monkeypatch):
    months, month = [], Pricing.month
    monkeypatch.setattr(Pricing, "month", lambda self, days: months.append(days) or month(self, days))

    budgets.statuses([budget(limit) for limit in range(1, 20)], now=on("2026-04-15"))

    assert len(months) == 2


@pytest.mark.both
def test_one_email_a_threshold_and_a_failure_is_tried_again(mailoutbox, monkeypatch, caplog):
    def refuse(*args):
        raise ConnectionRefusedError("no server")

    budget(80, thresholds="50, 100, 150")
    with monkeypatch.context() as patch:
        patch.setattr("django.core.mail.backends.locmem.EmailBackend.send_messages", refuse)
        assert budgets.send_alerts(now=on("2026-03-05")).failed == 1
    assert "no server" in caplog.text

    sent = [
        budgets.send_alerts(now=on(day)).sent
        for day in ("2026-03-05", "2026-03-06", "2026-03-11", "2026-03-12")
    ]

    assert sent == [1, 0, 1, 0]
    assert [(mail.to, mail.subject[-4:]) for mail in mailoutbox] == [
        (["a@example.org"], " 50%"),
        (["a@example.org"], "100%"),
    ]
    assert "50.00 USD (62.5%)" in mailoutbox[0].body


def test_an_alert_gives_bounds_where_some_usage_has_no_rate(mailoutbox):
    Rate.objects.update(first_date=date(2026, 3, 5))
    budget(35)
    budgets.send_alerts(now=on("2026-03-11"))
    (mail,) = mailoutbox
    assert "at least 30.00 USD" in mail.body and "at most 5.00 USD" in mail.body


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
def test_checks_at_the_same_time_send_once(mailoutbox):
    budget(80)
    start = threading.Barrier(3)

    def check():
        start.wait()
        budgets.send_alerts(now=on("2026-03-11"))
        connection.close()

    threads = [threading.Thread(target=check) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sorted(mail.subject[-4:] for mail in mailoutbox) == [" 80%", "100%"]


def test_the_command_fails_without_an_address(mailoutbox):
    budget(20, last="2999-12-31", cost_centre=CostCentre.objects.get(code="B"))
    out = io.StringIO()
    call_command("checkbudgets", "--dry-run", stdout=out)
    assert "used up" in out.getvalue()

    with pytest.raises(CommandError, match="not sent: 2"):
        call_command("checkbudgets", stdout=out)
    assert not BudgetAlert.objects.exists()
    Budget.objects.update(email="head@example.org")
    call_command("checkbudgets", stdout=out)
    assert [mail.to for mail in mailoutbox] == [["head@example.org"]] * 2


def test_the_admin(admin_client, settings):
    over, _ = budget(40, last="2999-12-31"), budget(10**12, last="2999-12-31")
    settings.FISCAL_YEAR_FIRST_MONTH = 10
    root = "/admin/accounting/budget/"

    assert "-40.00 USD" in admin_client.get(root).text
    assert list(admin_client.get(f"{root}?state=at_risk").context["cl"].result_list) == [over]
    assert "used up" in admin_client.get(f"{root}{over.pk}/change/").text
    bad = {"limit": "0", "alerts-TOTAL_FORMS": 0, "alerts-INITIAL_FORMS": 0}
    assert "errorlist" in admin_client.post(f"{root}{over.pk}/change/", bad).text
    initial = admin_client.get(f"{root}add/").context["adminform"].form.initial
    assert initial["first_date"] <= timezone.localdate() <= initial["last_date"]
    assert (f"{initial['first_date']:%m-%d}", f"{initial['last_date']:%m-%d}") == ("10-01", "09-30")
