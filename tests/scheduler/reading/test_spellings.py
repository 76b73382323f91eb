"""Headings and dates are read in one way, in sacct's tables and in funding files."""

from datetime import UTC, date, datetime

import pytest

from accounting.common.sheets import values
from accounting.models import Run
from tests.imports.support import load, sacct, total

pytestmark = pytest.mark.django_db
DAYS = [
    *("15 Jan 2026", "15-JAN-26", "January 15, 2026", "Thu, 15th Jan 2026", "15. Jan. 2026", "2026 Jan 15"),
    *("15.01.2026", "15/1/2026", "1/15/2026", "2026/01/15", "20260115"),
]


@pytest.mark.parametrize("delimiter", ["|", "^|^", ";"])
def test_retyped_headings(file, delimiter):
    dump = sacct({"NCPUS": "4", "Partition": "p", "WorkDir": "/a", "JobName": "x"}, delimiter=delimiter)
    for title, retyped in {"JobID": "Job ID", "NCPUS": "Alloc CPUs", "JobName": "job_name"}.items():
        dump = dump.replace(title, retyped)

    assert load(file(dump)).status == 0
    assert total() == 4 * 3600


def test_a_day_is_the_same_in_both_kinds_of_file(file):
    starts = [f"{day} 13:00:00" for day in DAYS]
    starts += ["Thu Jan 15 13:00:00 2026", "Jan 15, 2026, 1:00:00 PM", "15 Jan 2026 14:00:00 +0100"]
    times = {"Submit": "1 Jan 2026 09:00:00", "End": "2026-01-15T14:00:00"}
    dump = sacct(*({"JobID": number, "Start": start, **times} for number, start in enumerate(starts, 1)))

    assert load(file(dump), "--timezone=UTC").status == 0
    start = datetime(2026, 1, 15, 13, tzinfo=UTC)
    assert [run.started_at for run in Run.objects.all()] == [start] * len(starts)
    assert {values.day(day) for day in DAYS} == {date(2026, 1, 15)}


@pytest.mark.parametrize(
    ("day", "in_sacct", "in_funding"),
    [
        ("02/03/2026", "day or month first", "ambiguous"),
        ("15/01/26", "short year", "not a date"),
        ("Jan 2026", "not a time", "not a date"),
        ("2026-13-01", "not a time", "not in the calendar"),
        ("30 Feb 2026", "not a time", "not in the calendar"),
    ],
)
def test_a_day_is_never_guessed(file, day, in_sacct, in_funding):
    result = load(file(sacct({}, {"JobID": "2", "Submit": f"{day} 09:00:00"})))

    assert result.counts["rejected"] == 1 and in_sacct in result.messages
    with pytest.raises(ValueError, match=in_funding):
        values.day(day)


@pytest.mark.parametrize("paste", [lambda dump: f"```\n{dump}```\n", lambda dump: dump.replace("|", " | ")])
def test_a_pasted_table_keeps_its_names(file, paste):
    assert load(file(paste(sacct({"JobName": "x"})))).status == 0
    assert Run.objects.get().name == "x"


def test_text_below_the_table_is_pointed_out(file):
    result = load(file(sacct({"JobName": "x"}) + "login1$ exit\n"))
    assert "The text below line 2 is read as more of its JobName" in result.messages
