"""A file of many batches, whose sums are written as it goes and whose job numbers come round again."""

from random import Random
from zoneinfo import ZoneInfo

import pytest

from accounting.imports.records import RecordStore
from tests.imports.support import DAY, MARCH_1, ge_line, load, usage
from tests.imports.test_any_order import by_day


@pytest.mark.both
def test_each_run_counts_once_and_few_are_looked_up(db, file, small_blocks, monkeypatch):
    monkeypatch.setattr("accounting.imports.daily._MOST_KEPT_ROWS", 12)
    find, found = RecordStore.find, []
    monkeypatch.setattr(RecordStore, "find", lambda *a, **k: found.append(find(*a, **k)) or found[-1])
    chance, runs = Random(1), []
    for index in range(85):
        end = MARCH_1 + index * DAY // 2
        seconds = chance.randrange(1, 40 * DAY if index % 17 == 8 else 3600)
        runs.append(
            {"number": index % 17 + 1, "start": end - seconds, "end": end, "cores": 2, "group": "geo"}
        )
    # The last to start of one batch comes again in the next, and an early run at the very end.
    listed = [*runs[:34], runs[33], *runs[34:], runs[2]]
    lines = (ge_line(r["number"], submit=r["start"], start=r["start"], end=r["end"]) for r in listed)

    counts = load(file("".join(lines))).counts

    assert (counts["new"], counts["unchanged"]) == (85, 2)
    assert usage("group", "period", interval="day") == by_day(runs, ZoneInfo("Europe/Berlin"))
    # Looking up every number would read 17 + 34 + 51 + 68 records.
    assert sum(map(len, found)) < 30
