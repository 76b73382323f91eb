"""Whatever the runs, files, order and zone, each day holds what a plain calculation gives."""

from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction
from django.test import override_settings
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.imports.support import ge_line, load, sacct, usage
from tests.support.databases import by_turns

ZONES = [
    "UTC",
    "Europe/Berlin",
    "America/Santiago",
    "America/Havana",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
]
# Month ends, and the nights on which these zones change their clocks.
ANCHORS = ["2026-02-28", "2026-03-28", "2026-04-04", "2026-09-05", "2026-10-24", "2026-10-31", "2026-12-31"]
DAY = 86400


@st.composite
def scenarios(draw):
    anchor = int(datetime.fromisoformat(draw(st.sampled_from(ANCHORS)) + "T12:00Z").timestamp())
    seconds = st.one_of(st.integers(0, 2 * DAY), st.integers(0, 96).map(lambda halves: halves * 1800))
    runs = []
    for index in range(draw(st.integers(1, 8))):
        start = anchor + draw(seconds)
        runs.append(
            {
                # Few numbers, so that they repeat as wrapped or requeued ones do.
                "number": draw(st.integers(1, 3)),
                "submit": anchor - 7 * index - 1,
                "start": start,
                "end": start + draw(seconds),
                "cores": draw(st.integers(1, 64)),
                "group": draw(st.sampled_from(["geo", "Geo", "géo"])),
            }
        )
    files = [[] for _ in range(draw(st.integers(1, 3)))]
    for run in runs:
        for place in draw(st.lists(st.integers(0, len(files) - 1), min_size=1, max_size=3)):
            files[place].append((run, None))
        for place in draw(st.lists(st.integers(0, len(files) - 1), max_size=2)):
            files[place].append((run, draw(st.integers(0, run["end"] - run["start"]))))
    return runs, [draw(st.permutations(records)) for records in files]


def by_day(runs, zone):
    """Walk through each run a quarter of an hour at a time; every zone's midnight falls on one."""
    days = Counter()
    for run in runs:
        at = run["start"]
        while at < run["end"]:
            until = min(run["end"], at - at % 900 + 900)
            days[run["group"], datetime.fromtimestamp(at, zone).date().isoformat()] += (until - at) * run[
                "cores"
            ]
            at = until
    return dict(days)


def as_grid_engine(records):
    return "".join(
        ge_line(
            run["number"],
            submit=run["submit"],
            start=run["start"],
            end=run["end"],
            slots=run["cores"],
            group=run["group"],
        )
        for run, running_for in records
        if running_for is None
    )


def as_sacct(records):
    return sacct(
        *(
            {
                "JobID": run["number"],
                "Account": run["group"],
                "NCPUS": run["cores"],
                "Submit": run["submit"],
                "Start": run["start"],
                "State": "COMPLETED" if running_for is None else "RUNNING",
                "End": run["end"] if running_for is None else "Unknown",
                "ElapsedRaw": run["end"] - run["start"] if running_for is None else running_for,
            }
            for run, running_for in records
        ),
        without=["Elapsed"] if records else [],
    )


@pytest.mark.full
@pytest.mark.django_db
@pytest.mark.parametrize("write", by_turns(as_grid_engine, as_sacct))
@settings(
    max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(scenario=scenarios(), zone=st.sampled_from(ZONES))
def test_totals_do_not_depend_on_files_or_order(file, write, scenario, zone):
    runs, files = scenario
    with override_settings(TIME_ZONE=zone), transaction.atomic():
        for records in files:
            assert load(file(write(records))).status == 0
        assert usage("group", "period", interval="day") == by_day(runs, ZoneInfo(zone))
        assert usage("group", measure="runs") == Counter(run["group"] for run in runs)
        transaction.set_rollback(True)
