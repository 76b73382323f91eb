"""Names are the same in every encoding and every reader."""

import codecs
import io

import pytest

from accounting.billing.funding_files import load_funding
from accounting.models import Funding, Run
from scheduler.reading import text
from tests.imports.support import JOB, ge_line, load, sacct, usage

pytestmark = pytest.mark.django_db
NAME = "Šimek–é"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accounting_and_funding_name_one_group(file, encoding):
    load(file(sacct({"Account": NAME}).encode(encoding)))
    funding = f"group,cost_centre,share,from\n{NAME},0041,100,2026-01-01\n".encode(encoding)

    assert load_funding(file=io.BytesIO(funding), name="f.csv").warnings == []
    assert (usage("group"), Funding.objects.get().group) == ({NAME: 3600}, NAME)


def test_a_stray_byte_in_a_funding_file_changes_no_other_name():
    funding = f"group,cost_centre,share,from,name\n{NAME},A,100,2026-01-01,caf".encode() + b"\xe9"
    load_funding(file=io.BytesIO(funding), name="f.csv")

    assert Funding.objects.values_list("group", "cost_centre__name").get() == (NAME, "café")


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_mixed_text_is_the_same_wherever_blocks_end(monkeypatch, start):
    expected = "Šimek|café|\x81|Šimek|日本|ÃŠé\n"
    line = "Šimek|".encode() + b"caf\xe9|\x81|\x8aimek|" + "日本|".encode() + b"\xc3\x8a\xe9\n"
    data = start + line * 2
    for size in range(3, len(data)):
        monkeypatch.setattr(text, "HEAD_BYTES", size)
        assert "".join(text.Text(io.BytesIO(data), size=len(data)).chunks()) == expected * 2
    resumed = text.Text(io.BytesIO(data), size=len(data), offset=len(start + line))
    assert "".join(resumed.chunks()) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_long_text_with_no_ascii_is_whole_across_blocks(monkeypatch, encoding):
    expected = "物理🙂" * 1500 + "\n"
    data = f"\ufeff{expected * 3}".encode(encoding)
    monkeypatch.setattr(text, "HEAD_BYTES", 1001)
    monkeypatch.setattr(text, "BLOCK_BYTES", 7001)
    assert "".join(text.Text(io.BytesIO(data), size=len(data)).chunks()) == expected * 3


@pytest.mark.parametrize(
    ("dump", "seconds"),
    [
        (sacct({"Account": "@imek", "User": "@", "JobName": "@"}), 3600),
        (ge_line(group="@imek", owner="@", name="@"), 200),
    ],
    ids=["sacct", "Grid Engine"],
)
@pytest.mark.both
def test_loading_again_corrects_a_name_that_was_read_as_latin_1(file, dump, seconds):
    load(file(dump.replace("@", "\x8a")))
    assert usage("group") == {"\x8aimek": seconds}

    assert load(file(dump.replace("@", "Š").encode("cp1252"))).counts["updated"] == 1
    assert usage("group", "user") == {("Šimek", "Š"): seconds}
    assert Run.objects.get().name == "Š"


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 17), ("cp1252", 20)])
def test_columns_line_up_in_either_encoding(file, encoding, width):
    rows = [JOB, ["-" * 20] * len(JOB), (JOB | {"Account": "Šimek–".rjust(width)}).values()]
    lines = [" ".join(cell if "Š" in cell else cell.rjust(20) for cell in row) + " \n" for row in rows]

    assert load(file("".join(lines).encode(encoding))).status == 0
    assert usage("group") == {"Šimek–": 3600}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (sacct({}).encode("utf-16")[:-1], "cut short"),
        (sacct({}).encode("utf-16-le"), "no byte order mark"),
        (sacct({}).encode("utf-32"), "UTF-32"),
    ],
    ids=["cut", "unmarked", "UTF-32"],
)
def test_utf_16_that_cannot_be_read_is_named(file, content, cause):
    result = load(file(content))
    assert result.status == 1 and cause in result.messages
