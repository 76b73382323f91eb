"""A sort covers all the runs that the filters select, or is refused."""

import pytest

from accounting.usage.runs import queries as run_queries
from scheduler.models import Cluster
from tests.billing.support import job
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def runs(file, monkeypatch):
    """Store runs of which the earlier are the heavier."""
    load(file(sacct(*(job(n, f"2026-0{n}-02T10:00", 1, 10 - n, User="admin") for n in range(1, 6)))))
    monkeypatch.setattr(run_queries, "MOST_SORTED", 3)


def test_too_many_are_refused_with_what_to_narrow(admin_client):
    Cluster.objects.update(logins_sign_in=True)
    for route in ("runs", "me/runs"):
        answer = admin_client.get(f"/api/v1/{route}/?sort=usage")
        assert answer.status_code == 400 and "Narrow them to a shorter period" in answer.json()["sort"][0]
    page = admin_client.get("/admin/accounting/run/?o=6&user=admin", follow=True)
    assert page.redirect_chain == [("/admin/accounting/run/?user=admin", 302)]
    assert "too many to sort" in page.text


@pytest.mark.both
def test_a_narrowed_list_is_sorted_whole_on_every_page(admin_client):
    address, found = "/api/v1/runs/?sort=usage&period=2026-Q1&page_size=1", []
    while address:
        page = admin_client.get(address).json()
        address, found = page["next"], found + [run["job_id"] for run in page["results"]]
    listed = admin_client.get("/admin/accounting/run/?o=6&period=2026-Q1").context["cl"].result_list
    assert found == [run.job_id for run in listed] == ["1", "2", "3"]


def test_a_users_own_page_has_no_filter_and_sorts_all(admin_client):
    Cluster.objects.update(logins_sign_in=True)
    assert [run.job_id for run, *_ in admin_client.get("/admin/me/?sort=usage").context["own_runs"]] == [
        *"12345"
    ]
