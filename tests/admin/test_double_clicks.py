"""A form that is sent twice stores once, and the repeat gets the first answer."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from accounting.billing.changes import applying
from accounting.models import Allocation, Budget, CostCentre, Import, ScheduledReport
from tests.admin.support import ROOT, confirm
from tests.billing.issued import must
from tests.billing.support import job
from tests.imports.support import sacct

BUDGET = {"group": "geo", "first_date": "2026-01-01", "last_date": "2026-12-31", "unit": "money", "limit": 5}
AWARD = {"group": "geo", "first_date": "2026-01-01", "unit": "su", "amount": 5}
NO_ALERTS = {"alerts-TOTAL_FORMS": 0, "alerts-INITIAL_FORMS": 0}
TWICE = "This form was sent twice"


def filled(client, path, data):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1]
    return data | NO_ALERTS | {"csrfmiddlewaretoken": token}


def twin_of(client):
    """Return a client with the cookies that the browser has before any answer arrives."""
    twin = Client()
    twin.cookies.load({name: cookie.value for name, cookie in client.cookies.items()})
    return twin


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("model", "path", "data"),
    [
        (Budget, f"{ROOT}budget/add/", BUDGET),
        (Allocation, f"{ROOT}allocation/add/", AWARD),
        (
            ScheduledReport,
            f"{ROOT}scheduledreport/add/",
            {"name": "A", "view": "by=group", "frequency": "month", "recipients": "a@example.org"},
        ),
        (User, "/admin/auth/user/add/", {"username": "ann", "usable_password": "false"}),
    ],
)
def test_a_repeat_gets_the_first_answer(admin_client, model, path, data):
    data, before = filled(admin_client, path, data), model.objects.count()
    late = twin_of(admin_client)
    first = admin_client.post(path, data)
    for client in (late, admin_client):
        again = client.post(path, data | {"_save": "Save"}, follow=True)
        assert again.redirect_chain == [(first.url, 302)]
        assert (again.text.count("was added successfully"), again.text.count(TWICE)) == (1, 1)
    assert model.objects.count() == before + 1


@pytest.mark.django_db
def test_other_values_or_a_new_page_are_no_repeat(admin_client):
    data = filled(admin_client, path := f"{ROOT}budget/add/", BUDGET)
    assert admin_client.post(path, data | {"limit": ""}).status_code == 200
    for each in (data, data | {"limit": 6}, filled(admin_client, path, BUDGET)):
        admin_client.post(path, each)
    assert sorted(Budget.objects.values_list("limit", flat=True)) == [5, 5, 6]


@pytest.mark.django_db
def test_a_confirming_page_forces_once_and_a_popup_closes(admin_client):
    must("allocate", "geo", "--amount=5", "--from=2026-01-01")
    question = admin_client.post(path := f"{ROOT}allocation/add/", AWARD)
    assert confirm(admin_client, question).status_code == 200
    data = filled(admin_client, path, dict(question.context["fields"]) | {"_force": "on"})
    assert ([admin_client.post(path, data).status_code for _ in "12"], Allocation.objects.count()) == (
        [302, 302],
        2,
    )

    centre = {"code": "A", "rate_class": "internal", "late_days": 90, "_popup": 1}
    data = filled(admin_client, path := f"{ROOT}costcentre/add/", centre)
    first, again = (admin_client.post(path, data).text for _ in "12")
    assert first == again and "popup-response" in again and CostCentre.objects.count() == 1


@pytest.mark.django_db
def test_an_upload_is_a_repeat_only_with_the_same_content(admin_client, file):
    data = filled(admin_client, path := f"{ROOT}import/add/", {"cluster": "orion"})
    for number in (1, 1, 2):
        with file(sacct(job(number, "2026-03-02T10:00", 1)), "jobs").open() as opened:
            admin_client.post(path, data | {"file": opened})
    assert list(Import.objects.values_list("new", flat=True)) == [1, 1]


@pytest.fixture
def slow_saves(monkeypatch):
    """Keep each change open for a while after its checks, and return the event that one has got there."""
    keep, has_begun = applying._keep_first_version, threading.Event()
    monkeypatch.setattr(
        applying, "_keep_first_version", lambda row: (has_begun.set(), time.sleep(0.3), keep(row))
    )
    return has_begun


def at_once(client, has_begun, *request):
    def post(twin):
        try:
            return twin.post(*request)
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        first = threads.submit(post, twin_of(client))
        assert has_begun.wait(60)
        second = threads.submit(post, twin_of(client))
        return first.result(), second.result()


@pytest.mark.both
@pytest.mark.django_db(transaction=True)
def test_a_repeat_waits_for_the_first_for_longer_than_for_other_locks(admin_client, slow_saves, monkeypatch):
    monkeypatch.setattr("accounting.common.locks.REQUEST_SECONDS", 0.05)
    path = f"{ROOT}budget/add/"
    answers = at_once(admin_client, slow_saves, path, filled(admin_client, path, BUDGET))
    assert ([each.status_code for each in answers], Budget.objects.count()) == ([302, 302], 1)


@pytest.mark.django_db(transaction=True)
def test_a_repeat_that_gives_up_does_not_say_that_nothing_was_saved(admin_client, slow_saves, monkeypatch):
    monkeypatch.setattr("accounting.operating.busy.LONGEST_WAIT", 0.01)
    data = filled(admin_client, path := f"{ROOT}budget/add/", BUDGET)
    _, second = at_once(admin_client, slow_saves, path, data)
    assert second.status_code == 503 and "still working on it" in second.text
    assert (admin_client.post(path, data).status_code, Budget.objects.count()) == (302, 1)


@pytest.mark.both
@pytest.mark.django_db(transaction=True)
def test_two_equal_awards_at_once_see_each_other(admin_client, slow_saves):
    answers = at_once(admin_client, slow_saves, "/api/v1/allocations/", AWARD, "application/json")
    assert ([each.status_code for each in answers], Allocation.objects.count()) == ([201, 409], 1)
