from decimal import Decimal

import pytest

from accounting.models import Downtime
from tests.reporting.support import csv_rows, leader, load_crowd, load_spring, queries
from tests.usage.rows import at, capacity, cluster

pytestmark = pytest.mark.django_db
PAGE = "/admin/capacity/"
# 100 core-hours were used on this day.
DAY = f"{PAGE}?from=2026-03-04&to=2026-03-04"
PARTS = ("used", "idle", "down", "set_aside", "excess", "total")


@pytest.fixture(autouse=True)
def spring(file):
    load_spring(file)


@pytest.mark.parametrize(
    ("cores", "share", "down", "hours", "cause"),
    [
        (10, "0.9", 2, [100, 92, 24, 24, 0, 240], None),
        (5, "1", 2, [100, 0, 24, 0, 4, 120], "downtime"),
        (5, "0.75", 0, [100, 0, 0, 30, 10, 120], "availability"),
        (4, "1", 0, [100, 0, 0, 0, 4, 96], "too low or out of date"),
        (3, "1", 0, [100, 0, 0, 0, 28, 72], "hyperthreads"),
        (1, "1", 0, [100, 0, 0, 0, 76, 24], "oversubscribed"),
        (0, "1", 0, [100, *[""] * 5], "without a capacity"),
    ],
)
@pytest.mark.both
def test_the_parts_and_the_likely_cause(admin_client, cores, share, down, hours, cause):
    capacity("2026-01-01", cores, on="default", availability=Decimal(share))
    morning = {"started_at": at("2026-03-04"), "ended_at": at("2026-03-04 12:00")}
    Downtime.objects.create(cluster=cluster("default"), cores=down, **morning)
    (row,) = csv_rows(admin_client.get(f"{DAY}&format=csv"))
    assert [text and int(text) / 3600 for text in (row[f"{part}_core_seconds"] for part in PARTS)] == hours
    assert cause in row["flag"] if cause else row["flag"] == ""
    assert (b'class="warning"' in admin_client.get(DAY).content) == bool(cause)


def test_an_unused_month_is_idle(admin_client):
    capacity("2026-01-01", 10, on="default")
    (row,) = csv_rows(admin_client.get(f"{PAGE}?period=2026-01&format=csv"))
    assert (int(row["idle_core_seconds"]), row["utilization_percent"]) == (31 * 86400 * 10, "0")


def test_a_leader_is_refused(client):
    client.force_login(leader("geo"))
    assert [client.get(address).status_code for address in (PAGE, f"{PAGE}?format=csv")] == [403, 403]


def test_queries_do_not_grow(admin_client, file):
    few = queries(admin_client, f"{PAGE}?period=2026-Q1")
    load_crowd(file)
    capacity("2026-01-01", 10, on="other")
    assert queries(admin_client, f"{PAGE}?period=2026-Q1") == few
