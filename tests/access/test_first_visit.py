"""What a new user finds."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.models import GroupLeader
from scheduler.models import Cluster
from tests.billing.support import allocate, job
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def ada(client, file):
    start = f"{timezone.localdate() - timedelta(days=2)}T08:00"
    rows = [
        (7, "ada", "vega", "her-job"),
        (7, "ada", "orion", "namesakes-job"),
        (8, "bob", "vega", "his-job"),
    ]
    jobs = [
        job(n, start, 1, User=user, Cluster=at, JobName=name, Account="geo") for n, user, at, name in rows
    ]
    load(file(sacct(*jobs)))
    (user := User.objects.create_user("ada", is_staff=True)).groups.add(Group.objects.get(name="User"))
    client.force_login(user)
    return user


def test_the_first_page_says_why_it_has_no_runs_yet(client):
    assert "Users see their own runs" in client.get("/admin/").text
    assert "-job" not in client.get("/admin/").text + client.get("/admin/search/?q=7").text


@pytest.mark.parametrize("leads", [None, "bio"])
@pytest.mark.both
def test_search_finds_their_own_job_and_no_other(client, ada, leads):
    Cluster.objects.filter(name="vega").update(logins_sign_in=True)
    if leads:
        appoint(leader=GroupLeader(user=ada, group=leads))

    found = client.get("/admin/search/?q=7").text
    assert "her-job" in found and "namesakes-job" not in found
    assert "Nothing was found" in client.get("/admin/search/?q=8").text


def test_their_balance_leads_their_page(client):
    Cluster.objects.update(logins_sign_in=True)
    allocate(100, f"{timezone.localdate() - timedelta(days=9)}", group="geo")

    page = client.get("/admin/", follow=True).text
    # The group's three runs used a core-hour each.
    assert (
        page.index("Balance of geo")
        < page.index("<strong>97.00</strong> of 100.00")
        < page.index("Core-hours")
    )
