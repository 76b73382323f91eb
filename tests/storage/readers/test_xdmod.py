import json
from datetime import UTC, datetime

import pytest

from scheduler.limits import Refused
from tests.storage.readers.support import bad_lines, read, rows


def item(**changes):
    names = {"resource": "home", "mountpoint": "/home", "user": "u1", "pi": "physics"}
    return names | {"dt": "2026-03-02T03:00:00Z", "file_count": 3, "logical_usage": 100} | changes


@pytest.mark.parametrize("indent", [None, 2])
def test_there_is_a_report_for_each_mount_point_and_site_day(indent):
    items = [
        item(dt="2026-03-02T04:59:00Z", logical_usage=150, physical_usage=999, hard_threshold=400),
        item(),
        item(user="u2", pi="q}b{", soft_threshold=0, hard_threshold=2**64 - 1),
        item(dt="2026-03-02T05:00:00Z", soft_threshold=200, hard_threshold=400),
        item(mountpoint="/old", logical_usage=2**53 + 1),
    ]
    reading = read(json.dumps(items, indent=indent))
    assert [
        (each.mountpoint, datetime.fromtimestamp(each.observed_at, UTC).hour) for each in reading.reports
    ] == [
        ("/home", 4),
        ("/home", 5),
        ("/old", 3),
    ]
    assert {(each.filesystem, each.rows, each.is_whole) for each in reading.reports} == {
        ("home", "groups", True)
    }
    assert rows(reading, "name", "user", "used", "quota") == [
        ("physics", "u1", 150, 400),
        ("q}b{", "u2", 100, None),
        ("physics", "u1", 100, 200),
        ("physics", "u1", 2**53 + 1, None),
    ]
    assert not reading.rejects + reading.warnings


@pytest.mark.parametrize(
    "bad",
    [
        *(item(logical_usage=value) for value in (None, -1, 1.5, True, "much", 2**64 - 1)),
        *(item(pi=value) for value in ("", None, ["a"], "x" * 256)),
        *(item(dt=value) for value in ("yesterday", "1970-01-01T00:00:00Z", "2026-02-30T00:00:00Z")),
        7,
    ],
)
def test_a_bad_object_is_named_by_its_line(bad):
    reading = read("[\n" + ",\n".join(map(json.dumps, [item(user="a"), bad, item(user="b")])) + "]")
    assert bad_lines(reading) == [3]
    assert rows(reading, "user", "line") == [("a", 2), ("b", 4)]


def test_joined_arrays_are_read_and_a_cut_one_is_refused():
    text = json.dumps([item(), item(user="u2")])
    assert len(rows(read(text + "\n" + json.dumps([item(user="u3")])), "user")) == 3
    for end in (-1, -20):
        with pytest.raises(Refused, match="stops short"):
            read(text[:end])
    with pytest.raises(Refused, match="not Open XDMoD's"):
        read('{"jobs": []}')
