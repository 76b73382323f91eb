import io
from pathlib import Path
from zoneinfo import ZoneInfo

from accounting.storage import readers

SAMPLES = Path(__file__).parents[2] / "samples" / "storage"
ZONE = ZoneInfo("America/New_York")
KIB, MIB, GIB, TIB, TB = 2**10, 2**20, 2**30, 2**40, 10**12


def read(content):
    if isinstance(content, Path):
        content = content.read_bytes()
    reading = readers.read(io.BytesIO(content.encode() if isinstance(content, str) else content), zone=ZONE)
    assert reading.format in readers.FORMATS
    for report in reading.reports:
        assert not report.figures.select("name", "user", "part").is_duplicated().any()
    return reading


def rows(reading, *columns):
    return [row for report in reading.reports for row in report.figures.select(columns).rows()]


def used(reading):
    return dict(rows(reading, "name", "used"))


def kinds(reading):
    return [(report.filesystem, report.rows, report.is_whole) for report in reading.reports]


def bad_lines(reading):
    return [reject.line for reject in reading.rejects]
