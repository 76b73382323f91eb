"""A portal or a finance system sets the rules through the API."""

import threading

import pytest
from django.contrib.auth.models import User
from django.db import connection
from rest_framework.test import APIClient

from accounting.access.tokens import issue_token
from accounting.models import Allocation, Budget, CostCentre, Rate, Run, Weight
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, report, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db
DAY = {"first_date": "2026-01-01"}
# By route: a new row, and a change to it.
ROWS = {
    "rates": ({"resource": "gpu", "price": "1.5", "cluster": "default", **DAY}, {"price": "2"}),
    "weights": ({"core": "0.8", "gpu_types": {"a100": "8"}, "combine": "max", **DAY}, {"factor": "0.5"}),
    "allocations": ({"group": "geo", "amount": "1000", "unit": "su", **DAY}, {"last_date": "2026-12-31"}),
    "cost-centres": ({"code": "0007", "email": "a@example.org"}, {"name": "Geology"}),
    "funding": ({"group": "bio", "cost_centre": "A", "share": "60", **DAY}, {"share": "70"}),
    "budgets": (
        {"group": "geo", "limit": "80.00", "unit": "USD", "last_date": "2026-12-31", **DAY},
        {"unit": "core-hours"},
    ),
    "manual-entries": (
        {"cost_centre": "A", "entry_date": "2026-04-01", "amount": "-2.50", "reason": "x"},
        {"amount": "3.00"},
    ),
    "waivers": ({"job_id": "1", "cluster": "default", "reason": "A node failed"}, {"reason": "Two did"}),
    "aliases": ({"name": "geo", "group": "earth"}, {"last_date": "2026-05-01"}),
    "capacities": ({"cluster": "default", "cores": 64, **DAY}, {"availability": "0.9"}),
}


@built_once
def close_march(file):
    """March is closed: 100 core-hours at 0.50."""
    load(file(sacct(job(1, "2026-03-02T08:00", 10, cores=10))))
    rate("0.50"), fund("geo", {"A": 100}), close("2026-03")


@pytest.fixture
def api(file):
    close_march(file)
    client, user = APIClient(), User.objects.create_superuser("portal")
    client.credentials(HTTP_AUTHORIZATION=f"Token {issue_token(user=user, name='portal')[1]}")

    def call(method, path, data=None, **headers):
        response = getattr(client, method)(f"/api/v1/{path}", data, format="json", headers=headers)
        return response.status_code, response.json() if response.content else None

    return call


@pytest.mark.parametrize("route", ROWS)
@pytest.mark.both
def test_a_row_is_added_changed_and_deleted(api, route):
    new, change = ROWS[route]
    before = api("get", f"{route}/")
    assert (api("post", f"{route}/?dry_run=true", new)[0], api("get", f"{route}/")) == (200, before)

    status, added = api("post", f"{route}/", new)
    assert status == 201 and new.items() <= added.items()
    path = f"{route}/{added['id']}/"
    shown = api("get", path)[1]
    assert shown | {"warnings": added["warnings"]} == added
    assert api("patch", path, shown)[0] == 200
    assert api("patch", f"{path}?dry_run=true", change)[0] == api("delete", f"{path}?dry_run=true")[0] == 200
    assert api("get", path)[1] == shown

    assert api("patch", path, change)[0] == 200
    assert (new | change).items() <= api("get", path)[1].items()
    assert (api("delete", path)[0], api("get", f"{route}/")) == (204, before)


@pytest.mark.both
def test_a_dry_run_shows_the_effect_on_closed_months(api):
    def effect(method, path, data=None):
        rows = api(method, f"{path}?dry_run=true", data)[1]["effect"]
        return [(row["month"], row["cost_centre"], row["amount"]) for row in rows]

    stored = f"rates/{Rate.objects.get().pk}/"
    assert effect("patch", stored, {"price": "0.6"}) == [("2026-03", "A", "10.00")]
    assert effect("delete", stored) == [("2026-03", "A", "-50.00")]
    assert effect("post", "waivers/", {"run": Run.objects.get().pk, "reason": "x"}) == [
        ("2026-03", "A", "-50.00")
    ]
    assert effect("post", "allocations/", {"cost_centre": "A", "amount": 7, **DAY}) == [
        ("2026-03", "A", "-7.00")
    ]
    assert Rate.history.count() == 1


def test_history_warnings_and_units_follow_a_write(api, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        api("post", "weights/", {"core": 2, **DAY})
    assert Weight.history.get().history_user.username == "portal"
    assert [row["units"] for row in report("--measure", "units")] == ["200"]

    assert "'geo'" in api("post", "allocations/", {"group": "Geo", "amount": 1, **DAY})[1]["warnings"][0]
    assert "geo: 100% by A" in api("post", "aliases/", ROWS["aliases"][0])[1]["warnings"][0]


@pytest.mark.parametrize(
    ("route", "changes", "field"),
    [
        ("weights", {"core": "-1"}, "core"),
        ("weights", {"gpu_types": {"a100": "-8"}}, "gpu_types"),
        ("weights", {"cluster": "orion"}, "cluster"),
        ("allocations", {"last_date": "2025-12-31"}, "last_date"),
        ("allocations", {"first_date": "9999-12-31"}, "first_date"),
        ("allocations", {"amuont": "1"}, "amuont"),
        ("rates", {"currency": "JPY"}, "currency"),
        ("rates", {"resource": "core", "cluster": None}, "non_field_errors"),
        ("funding", {"group": "geo"}, "non_field_errors"),
        ("cost-centres", {"funding": [{"group": "geo"}]}, "funding"),
        ("budgets", {"unit": "JPY"}, "unit"),
        ("manual-entries", {"amount": "10.005"}, "amount"),
        ("waivers", {"job_id": "77"}, "job_id"),
        ("waivers", {"job_id": None}, "run"),
        ("aliases", {"group": "geo"}, "group"),
        ("capacities", {"cores": 2**40}, "cores"),
    ],
)
def test_bad_input_names_its_field_and_stores_nothing(api, route, changes, field):
    before = api("get", f"{route}/")
    status, errors = api("post", f"{route}/", ROWS[route][0] | changes)
    assert (status, list(errors), api("get", f"{route}/")) == (400, [field], before)


def test_a_misspelt_dry_run_stores_nothing(api):
    for query in ("dryrun=true", "dry_run=maybe", "dry_run="):
        assert api("post", f"budgets/?{query}", ROWS["budgets"][0])[0] == 400
    assert not Budget.objects.exists()


def test_a_cost_centre_with_statements_stays(api):
    status, answer = api("delete", f"cost-centres/{CostCentre.objects.get().pk}/")
    assert (status, "statements" in answer["detail"]) == (409, True)


@pytest.mark.both
def test_a_repeated_key_gets_the_first_answer(api):
    row, key = ROWS["allocations"][0], {"Idempotency-Key": "order-7"}
    assert api("post", "allocations/", row | {"amount": "-1"}, **key)[0] == 400
    first = api("post", "allocations/", row, **key)
    assert first[0] == 201 and api("post", "allocations/", dict(reversed(row.items())), **key) == first
    assert api("post", "allocations/", row | {"amount": "5"}, **key)[0] == 422
    assert api("post", "allocations/", row | {"amount": "5"}, **{"Idempotency-Key": "order-8"})[0] == 201
    assert Allocation.objects.count() == 2


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
def test_simultaneous_repeats_store_one_row(api):
    answers = []

    def post():
        answers.append(api("post", "allocations/", ROWS["allocations"][0], **{"Idempotency-Key": "k"}))
        connection.close()

    threads = [threading.Thread(target=post) for _ in range(4)]
    [each.start() for each in threads], [each.join() for each in threads]
    assert (Allocation.objects.count(), answers) == (1, [answers[0]] * 4)


@pytest.mark.both
def test_balances(api):
    api("post", "allocations/", {"group": "geo", "amount": "1000", "last_date": "2026-12-31", **DAY})
    (row,) = api("get", "balances/?group=geo&on=2026-03-31")[1]["rows"]
    assert [row[key] for key in ("from", "to", "allocated", "used", "left", "lapsed")] == [
        *("2026-01-01", "2026-12-31", "1000", "100", "900", "0")
    ]
    assert api("get", "balances/?on=soon")[0] == api("get", "balances/?group=")[0] == 400
