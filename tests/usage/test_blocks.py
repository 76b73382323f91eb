"""The API skips to a period's runs by the blocks of their ids, and must miss none."""

import io
from datetime import UTC, datetime
from importlib import import_module
from random import Random

import pytest
from django.core.management import call_command
from django.db import connection

from accounting.models import RunBlock
from tests.imports.support import DAY, MARCH_1, ge_line, load

pytestmark = [pytest.mark.django_db, pytest.mark.both]
# Each with the first day and the one after the last, counted from the first of March.
PERIODS = {
    "period=2026-03": (0, 31),
    "period=2026-09": (184, 214),
    "from=2026-05-20": (80, 999),
    "to=2026-03-09": (0, 9),
    "period=2026-03&running_from=2026-03-30T00:00&running_to=2026-12-01T00:00": (29, 999),
}


def lines(days):
    return "".join(ge_line(number, end=MARCH_1 + day * DAY + DAY // 2) for number, day in days.items())


@pytest.mark.full
def test_pages_of_a_period_have_all_its_runs_in_order_of_id(admin_client, file, monkeypatch):
    monkeypatch.setattr("accounting.usage.runs.blocks.IDS_PER_BLOCK", 4)
    monkeypatch.setattr("accounting.usage.runs.queries._PROBED", 8)

    def check(days):
        for query, (first, end) in PERIODS.items():
            found, address = [], f"/api/v1/runs/?{query}&page_size=9"
            while address:
                page = admin_client.get(address).json()
                found, address = found + [run["job_number"] for run in page["results"]], page["next"]
            if page["previous"]:
                before = [run["job_number"] for run in admin_client.get(page["previous"]).json()["results"]]
                assert before == found[: -len(page["results"])][-9:]
            assert found == [number for number, day in days.items() if first <= day < end], query

    chance = Random(1)
    vega = {n: chance.randrange(90) if n % 7 == 0 else 2 * n for n in range(1, 43)}
    lyra = {n: chance.randrange(90) for n in range(101, 115)}
    load(file(lines(vega)), "--cluster", "vega")
    load(file(lines(lyra)), "--cluster", "lyra")
    # A run moves to a month that its block didn't cover, and an early one joins the last block.
    later = load(file(lines({1: 200, 43: 3})), "--cluster", "vega")
    check(vega | {1: 200, 43: 3} | lyra)
    call_command("rebuildusage", stdout=io.StringIO())
    call_command("withdrawimport", later.counts["imports"][0]["id"], stdout=io.StringIO())
    check(vega | lyra)


def test_an_upgrade_gives_stored_runs_the_blocks_that_a_load_does(file):
    load(file(lines({1: 5, 2: 1, 3: 3})))
    noon = [datetime(2026, 3, day, 12, tzinfo=UTC) for day in (2, 6)]
    loaded = RunBlock.objects.values_list("id", "earliest", "latest").get()
    RunBlock.objects.all().delete()
    with connection.cursor() as cursor:
        cursor.execute(import_module("accounting.migrations.0027_run_blocks").FILL)
    assert RunBlock.objects.values_list("id", "earliest", "latest").get() == loaded == (loaded[0], *noon)
