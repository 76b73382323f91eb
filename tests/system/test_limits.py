"""Input past a limit is refused by the real command, under a cap on memory and time."""

import gzip
import io
import lzma
import struct
import subprocess
import time
import zipfile
import zlib
from pathlib import Path

import pytest
import xlsxwriter

from accounting.billing import funding_files
from accounting.common.sheets.cells import BadFile
from scheduler.limits import Refused
from scheduler.reading import jsontext
from scheduler.reading.compression import zstd
from tests.imports.support import MARCH_1, ge_line

pytestmark = pytest.mark.full
MOST_BYTES, MOST_SECONDS = 2**30, 30


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int((status.partition("VmHWM:")[2] or "0").split()[0]) * 1024


def capped(site, *arguments):
    """Return the exit status and the output. A cap on address space would stop polars."""
    output, deadline = site.folder / "output", time.monotonic() + MOST_SECONDS
    command = [*site.program, *arguments]
    with (
        output.open("w") as stream,
        subprocess.Popen(command, env=site.environment, stdout=stream, stderr=stream) as process,
    ):
        try:
            while process.poll() is None:
                assert peak_bytes(process) < MOST_BYTES
                assert time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            process.kill()
    assert "Traceback" not in output.read_text()
    return process.returncode, output.read_text()


def endless(start, repeated):
    """Return gzip data that unpacks to 16 GiB."""
    return gzip.compress(start.encode()) + gzip.compress(repeated.encode() * (2**23 // len(repeated))) * 2**11


def xz_with_huge_window():
    packed = bytearray(lzma.compress(ge_line().encode()))
    # The block's header: its fifth byte gives the dictionary's size, here 3 GiB, and a checksum ends it.
    packed[16] = 39
    packed[20:24] = struct.pack("<I", zlib.crc32(packed[12:20]))
    return bytes(packed)


def zstd_with_huge_window():
    packer = zstd.ZstdCompressor()
    packed = bytearray(packer.compress(ge_line().encode()) + packer.flush())
    packed[5] = (31 - 10) << 3  # 2 GiB
    return bytes(packed)


JSON = '{"meta": {"slurm": {}, "plugin": {}}, "jobs": ['
CASES = {
    "line": (lambda: ge_line() + ge_line(2, name="x" * 2**20), "limit of 1 MiB"),
    "endless line": (lambda: endless(ge_line(), "x"), "limit of 1 MiB"),
    "endless blank lines": (lambda: endless(ge_line(), "\n"), "nothing but blank lines"),
    "endless bad lines": (lambda: endless(ge_line() * 9, "xx\n"), "limit of 100,000"),
    "endless blanks in JSON": (lambda: endless(JSON, " \n"), "nothing but blank lines"),
    "endless JSON value": (lambda: endless(JSON + '{"name": "', "x"), "limit of 64 MiB"),
    "endless JSON strings": (lambda: endless(JSON + '{"steps": [', '"ab",'), "limit of 64 MiB"),
    "endless JSON array": (lambda: endless(JSON + '{"steps": [', "[],"), "limit of"),
    "endless nesting": (lambda: endless(JSON, "["), "limit of 64"),
    "run": (lambda: ge_line() + ge_line(2, end=MARCH_1 + 6 * 365 * 86400), "limit of 5 years"),
    "xz window": (xz_with_huge_window, "more memory than the limit of 256 MiB"),
    "zstd window": (zstd_with_huge_window, "128 MiB for zstd"),
}


# These come near the caps. The others share a process and its caps, since most take less than its start.
HEAVY = ["endless bad lines", "endless JSON value", "endless JSON strings", "endless JSON array"]


@pytest.mark.parametrize(
    "cases",
    [*([case] for case in HEAVY), [case for case in CASES if case not in HEAVY]],
    ids=[*HEAVY, "the others"],
)
def test_a_file_past_a_limit(site, file, cases):
    reasons = {file(CASES[case][0](), case): CASES[case][1] for case in cases}
    status, output = capped(site, "loadaccounting", *reasons)

    assert status != 0
    for path, reason in reasons.items():
        assert any(line.startswith(f"{path}:") and reason in line for line in output.splitlines()), output


@pytest.mark.parametrize(
    ("rows", "limit"),
    [
        (b"<row>" + b"<c/>" * 3_000_000 + b"</row>", "2,000,000"),
        (b'<row><c r="XFD1"/></row>' * 500_000, "4,000,000"),
    ],
    ids=["one long row", "wide rows"],
)
def test_a_workbook_of_empty_cells(db, rows, limit):
    plain, packed = io.BytesIO(), io.BytesIO()
    xlsxwriter.Workbook(plain).close()
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(
                name, source.read(name).replace(b"<sheetData/>", b"<sheetData>%b</sheetData>" % rows)
            )
    packed.seek(0)

    with pytest.raises(BadFile, match=f"limit of {limit} cells"):
        funding_files.read(packed, "f.xlsx")


def test_the_last_funding_row_within_the_limit(db, monkeypatch):
    monkeypatch.setattr("accounting.common.sheets.tables.MOST_ROWS", 3)
    table = b"Title\ngroup,cost_centre,share,from\n" + b"geo,A,1,2026-01-01\n" * 3

    assert len(funding_files.read(io.BytesIO(table), "f.csv").rows) == 3
    with pytest.raises(BadFile, match=r":6: .* limit of 3 rows"):
        funding_files.read(io.BytesIO(table + b"geo,A,1,2026-01-01"), "f.csv")


@pytest.mark.parametrize("block", [7, 1000])
@pytest.mark.parametrize(
    ("limit", "most", "reason"),
    [("ITEM_CONTAINERS", 5, "limit of 5 objects"), ("ITEM_CHARACTERS", 38, "64 MiB")],
)
def test_the_json_limits_are_exact_in_any_blocks(monkeypatch, block, limit, most, reason):
    def read(job):
        text = f'{{"jobs": [{job}, {{}}]}}'
        return list(jsontext.members(text[at : at + block] for at in range(0, len(text), block)))

    monkeypatch.setattr(jsontext, limit, most)
    job = r'{"name": "[[\"{{", "a": [{}, {}, [1]]}'

    assert len(job) == 38 and len(read(job)) == 2
    with pytest.raises(Refused, match=reason):
        read(job.replace("1", "[]"))


def test_a_host_list_past_the_limit_is_not_expanded(site, file):
    queue = "JOBID|STATE|CPUS|START_TIME|SCHEDNODES\n1|PENDING|4|2026-03-01T10:00:00|n[1-99999]x[1-99999]\n"
    _, output = capped(site, "loadaccounting", "--observed-at=2026-03-01T09:00:00", file(queue))

    assert "more than the limit of 1,000,000 hosts" in output


def test_a_page_past_the_limit(site):
    script = """
from django.contrib.auth.models import User
from django.test import Client
client = Client(headers={"Host": "localhost"})
client.force_login(User.objects.create_superuser("root"))
response = client.get("/api/v1/runs/?page_size=1000000000")
print(response.status_code, response.json())
"""
    _, output = capped(site, "shell", "--no-imports", "-c", script)

    assert "400 {'page_size': ['Ensure this value is less than or equal to 1000.']}" in output
