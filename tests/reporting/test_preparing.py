"""The pages' figures are worked out ahead of their readers, and the first page never waits for prices."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounting.admin import overview
from accounting.billing.charges.compute import Compute
from accounting.common import memo
from accounting.common.results import Results
from accounting.models import Budget, Pseudonym
from accounting.reporting import preparing
from tests.billing.support import fund, job, rate
from tests.imports.support import load, sacct
from tests.storage.support import picture

pytestmark = pytest.mark.django_db
PAGES = ["", "explorer/", "demand/", "nodes/", "waste/", "storage/", "accounting/budget/"]


def day(ago):
    return timezone.localdate() - timedelta(ago)


def large_site(file, monkeypatch):
    """Give a group a budget of 10, and 12 core-hours at a price of 1."""
    monkeypatch.setattr(overview, "FEW_OWNERS", 0)
    rate("1", str(day(90))), fund("geo", {"A": 100}, str(day(90)))
    load(file(sacct(job(1, f"{day(40)}T10:00", 6, 2, Account="geo"))))
    Budget.objects.create(group="geo", first_date=day(90), last_date=day(-90), limit=10)


def test_the_first_page_shows_no_old_budget_and_waits_for_no_new_one(file, admin_client, monkeypatch):
    large_site(file, monkeypatch)
    assert "12.00 of 10.00" in admin_client.get("/admin/?wait").text
    assert "12.00 of 10.00" in admin_client.get("/admin/").text
    load(file(sacct(job(2, f"{day(1)}T10:00", 1, Account="geo"))))
    with monkeypatch.context() as patch:
        patch.setattr(Compute, "charges", None)
        page = admin_client.get("/admin/").text
    assert "of 10.00" not in page and "core-hours" not in page and "change: usage, budgets." in page
    preparing.prepare(now=timezone.now())
    assert "13.00 of 10.00" in admin_client.get("/admin/").text


@pytest.mark.full
def test_prepared_pages_work_nothing_out(file, admin_client, monkeypatch):
    large_site(file, monkeypatch)
    picture(str(day(1)), geo=1)
    preparing.prepare(now=timezone.now())
    monkeypatch.setattr(Results, "set_many", None)
    for page in [*PAGES, "accounting/utilization/"]:
        assert admin_client.get(f"/admin/{page}").status_code == 200


def test_only_a_change_starts_the_work_again_and_a_failure_stops_nothing(monkeypatch, caplog):
    done, steps = [], iter([dict, dict, lambda: rate("1"), dict, lambda: rate("2", "2026-02-01"), None])

    def prepare(now):
        done.append(now)
        raise ValueError("No luck.")

    def goes_on():
        return (step := next(steps)) and (step() or True)

    monkeypatch.setattr(preparing, "prepare", prepare)
    monkeypatch.setattr(preparing.time, "sleep", lambda seconds: None)
    monkeypatch.setattr(preparing.connection, "close", lambda: None)
    preparing.keep_prepared(goes_on=goes_on)
    assert len(done) == 3 and caplog.text.count("No luck.") == 1


def test_results_with_a_name_that_was_forgotten_on_another_machine_are_dropped():
    def kept():
        return memo.if_kept(lambda: memo.remember_one("report", lambda: "ada", keep_if=lambda: True))

    preparing.prepare(now=timezone.now())
    memo.remember_one("report", lambda: "ada", keep_if=lambda: True)
    preparing.prepare(now=timezone.now())
    assert kept() == "ada"
    Pseudonym.new("ada").save()
    preparing.prepare(now=timezone.now())
    assert kept() is None
