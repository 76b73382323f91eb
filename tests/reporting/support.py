"""Loaded usage for the report pages, and ways to read them."""

import csv
import io
import zipfile
from xml.etree import ElementTree

from django.contrib.auth.models import Group, User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounting.access.models import GroupLeader
from tests.billing.support import job
from tests.imports.support import load, sacct
from tests.support.databases import built_once

MARKUP = "=1+</svg><b id=x>"


@built_once
def load_spring(file):
    """Load these core-hours. In February: geo 4. In March: geo 8 (ada) and 1 (bo), bio 100 (cy)."""
    jobs = [
        job(1, "2026-02-10T10:00", 1, 4, Account="geo", User="ada", TotalCPU="03:00:00"),
        job(2, "2026-03-02T10:00", 2, 4, Account="geo", User="ada", TotalCPU="06:00:00"),
        job(3, "2026-03-03T10:00", 1, 1, Account="geo", User="bo", State="FAILED", TotalCPU=""),
        job(4, "2026-03-04T10:00", 5, 20, Account="bio", User="cy", TotalCPU="10:00:00"),
    ]
    assert load(file(sacct(*jobs))).status == 0


@built_once
def load_crowd(file, count=30):
    """Load a job for each user n, with n core-hours, the group g<n> and a minute of CPU."""
    jobs = [
        job(
            100 + n,
            f"2026-03-{n % 20 + 5:02}T10:00",
            1,
            n,
            Account=f"g{n}",
            User=f"u{n}",
            TotalCPU="00:01:00",
        )
        for n in range(1, count + 1)
    ]
    assert load(file(sacct(*jobs))).status == 0


def load_markup(file):
    names = {"Account": MARKUP, "User": MARKUP, "JobName": MARKUP}
    assert load(file(sacct(job(9, "2026-03-05T10:00", 1, 2, TotalCPU="00:01:00", **names)))).status == 0


def leader(group):
    user = User.objects.create_user(f"leader-{group}", is_staff=True)
    user.groups.add(Group.objects.get(name="Group leader"))
    GroupLeader.objects.create(user=user, group=group)
    return user


def cells(response, number=0, part="text"):
    return [[cell[part] for cell in row] for row in response.context["tables"][number]["rows"]]


def csv_rows(response):
    return list(csv.DictReader(io.StringIO(response.content.decode())))


def sheets(content):
    """Return the cells of each sheet as text. A formula fails the test."""
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        names = sorted(name for name in book.namelist() if name.startswith("xl/worksheets/sheet"))
        roots = [ElementTree.fromstring(book.read(name)) for name in names]
    assert not any(root.findall(".//{*}f") for root in roots)
    return [[["".join(c.itertext()) for c in row] for row in root.findall(".//{*}row")] for root in roots]


def queries(client, address):
    """Count the queries of a second call, when the months' sums are in the cache."""
    client.get(address)
    with CaptureQueriesContext(connection) as captured:
        assert client.get(address).status_code == 200
    return len(captured)
