"""Whoever the users, groups and units are, a user and a head learn of nobody else."""

import random
import re
from datetime import timedelta
from itertools import product

import pytest
from django.contrib.auth.models import Group, User
from django.core import mail
from django.http import HttpResponse
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.models import FullName, OrgUnit, Placement, Run, ScheduledReport, UnitHead
from accounting.reporting.scheduled import send_now
from scheduler.models import Cluster
from tests.access.reading import text_of
from tests.access.routes import address, routes, rule_of
from tests.billing.support import allocate, job, rate
from tests.imports.support import load, sacct
from tests.storage.support import picture

pytestmark = pytest.mark.django_db
# Every name is a marker: its kind, a number and a q.
MARKER = re.compile(r"zz[a-z]+\d+q")


def invent(chance, file):
    """Load random jobs and units. Return the jobs, and each group's units from the top down."""
    start = timezone.localdate().replace(day=1) - timedelta(20)
    jobs = [
        job(
            n,
            f"{start}T08:00",
            1,
            chance.randrange(1, 9),
            **names(n, chance.randrange(6), chance.randrange(5)),
        )
        | {"Cluster": chance.choice(["open", "open", "shut"])}
        for n in range(1, 25)
    ]
    load(file(sacct(*jobs))), rate(1)
    Cluster.objects.filter(name="open").update(logins_sign_in=True)
    for row in jobs:
        held = {row["Account"]: {"user": row["User"], "used": 9, "quota": 10}}
        picture(str(timezone.localdate()), row["Partition"], **held)
    units, paths = [], {}
    for n in range(5):
        units.append(OrgUnit.objects.create(code=f"zzunit{n}q", parent=chance.choice([None, *units[:2]])))
    for n in range(5):
        unit = Placement.objects.create(group=f"zzgroup{n}q", unit=chance.choice(units)).unit
        paths[f"zzgroup{n}q"] = {
            each.code for each in (unit, unit.parent, unit.parent and unit.parent.parent) if each
        }
        allocate(100, group=f"zzgroup{n}q")
    FullName.objects.bulk_create(FullName(login=f"zzuser{n}q", name=f"zzname{n}q") for n in range(6))
    return jobs, paths


def names(number, user, group):
    return {
        "User": f"zzuser{user}q",
        "Account": f"zzgroup{group}q",
        "JobName": f"zzjob{number}q",
        "Partition": f"zzqueue{group}q",
    }


def markers_of(jobs):
    return {each for row in jobs for each in MARKER.findall(f"{row} {row['User'].replace('user', 'name')}")}


def seen_by(client, user):
    client.force_login(user)
    paths = [
        f"{address(pattern, None)}?{query}"
        for route, pattern in routes()
        if not (rule := rule_of(route)).model and route != "api-schema" and not route.endswith("_add")
        for query in rule.queries
    ]
    paths += [
        f"/{each}/{pk}/{end}" for pk in Run.objects.values_list("pk", flat=True)[:8] for each, end in DETAILS
    ]
    paths += [f"/admin/{page}={word}" for page, word in product(SEARCHES, ("zz", "name", "unit", "7"))]
    paths += [f"/api/v1/usage/?by={by}&names=true" for by in ("user,group,queue", "org1,org2,org3")]
    return {each for path in paths for each in MARKER.findall(text_of(client.get(path, follow=True)))}


DETAILS = [("admin/accounting/run", "change/"), ("api/v1/runs", "")]
SEARCHES = [
    "search/?q",
    "accounting/run/?q",
    *(f"complete/?kind={kind}&q" for kind in ("user", "account", "org2")),
]


@pytest.mark.full
def test_users_and_heads_learn_of_nobody_else(client, file, settings):
    settings.DEFAULT_FROM_EMAIL, chance = "hpc@example.org", random.Random(0)
    jobs, paths = invent(chance, file)

    login = next(row["User"] for row in jobs if row["Cluster"] == "open")
    (user := User.objects.create_user(login, is_staff=True)).groups.add(Group.objects.get(name="User"))
    own = [row for row in jobs if (row["User"], row["Cluster"]) == (login, "open")]
    assert {row["JobName"] for row in own} <= seen_by(client, user) <= markers_of(own)
    assert sum(row["core_seconds"] for row in client.get("/api/v1/me/").json()["groups"]) == core_seconds(own)

    code, head = chance.choice(sorted(paths[jobs[0]["Account"]])), User.objects.create_user("head")
    appoint(leader=UnitHead(user=head, unit=OrgUnit.objects.get(code=code)))
    groups = {group for group, path in paths.items() if code in path}
    own = [row for row in jobs if row["Account"] in groups]
    seen = seen_by(client, head)
    report = ScheduledReport.objects.create(
        owner=User.objects.get(pk=head.pk), view="by=user", recipients="a@example.org"
    )
    send_now(report=report, now=timezone.now())
    (message,) = mail.outbox
    seen |= set(MARKER.findall(message.body + text_of(HttpResponse(*message.attachments[0][1:]))))
    assert (
        {row["User"] for row in own}
        <= seen
        <= markers_of(own).union(groups, *(paths[each] for each in groups))
    )
    (total,) = client.get("/api/v1/usage/?interval=total").json()["totals"]
    assert total["core_seconds"] == core_seconds(own)


def core_seconds(jobs):
    return sum(3600 * row["NCPUS"] for row in jobs)
