import io
from datetime import date, datetime

import openpyxl
import pytest

from accounting.storage.readers import collecting, table
from scheduler.limits import Refused
from tests.storage.readers.support import GIB, TB, TIB, ZONE, bad_lines, kinds, read, rows, used

CLEAN = (
    "filesystem,group,date,used,quota\nhome,génome,2026-03-14,3100000000000,\nhome,0042,2026-03-14,0,5 TB\n"
)
CLEAN_ROWS = [("génome", 31 * TB // 10, None), ("0042", 0, 5 * TB)]


def sizes(heading, *cells, separator=";"):
    lines = [f"group{separator}{heading}", *(f"g{n}{separator}{cell}" for n, cell in enumerate(cells))]
    return read("\n".join(lines))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("2026-03-14", "14.03.2026").encode("cp1252"),
        CLEAN.replace("é", "e\u0301").replace("0042", '="0042"').replace(",", " , "),
        CLEAN.replace("2026-03-14", "3/14/2026 12:00 AM").replace("filesystem", "File System"),
        "Storage, March\n\n" + CLEAN + ",,,,\nTotal,,,3100000000000,\nExported by the storage team\n",
        CLEAN + CLEAN,
    ],
)
def test_a_table_as_people_save_it(content):
    reading = read(content)
    assert kinds(reading) == [("home", "groups", True)]
    assert reading.reports[0].observed_at == datetime(2026, 3, 14, tzinfo=ZONE).timestamp()
    assert rows(reading, "name", "used", "quota") == CLEAN_ROWS
    assert not reading.rejects


def test_a_workbook_with_a_cover_sheet_dates_and_a_unit_in_a_cells_format():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["filesystem", "group", "date", "used_tb", "quota"])
    sheet.append(["home", "génome", date(2026, 3, 14), 3.1])
    sheet.append(["home", "0042", date(2026, 3, 14), 0, 5])
    sheet["E3"].number_format = '0.0 "TB"'
    book.save(file)
    assert rows(read(file.getvalue()), "name", "used", "quota") == CLEAN_ROWS


@pytest.mark.parametrize(
    ("heading", "cell", "size"),
    [
        ("used", "9007199254740993", 2**53 + 1),
        ("used", "1.234.567", 1234567),
        ("used", "1 234 567", 1234567),
        ("used", "5000000.0", 5000000),
        ("used", "1,5 TB", 3 * TB // 2),
        ("used", "2TiB", 2 * TIB),
        ("used (TB)", "1,234.5", 12345 * TB // 10),
        ("used (TB)", "1.234,5", 12345 * TB // 10),
        ("used (TB)", "0.30000000000000004", 3 * TB // 10),
        ("used (TB)", "2.5e-05", 25_000_000),
        ("used (TB)", "500 GiB", 500 * GIB),
        ("Used GiB", "3", 3 * GIB),
        ("TB used", ".5", TB // 2),
        ("Usage in terabytes", "2", 2 * TB),
        ("used;unit", "2;TiB", 2 * TIB),
    ],
)
def test_sizes(heading, cell, size):
    reading = sizes(heading, cell)
    assert (used(reading), reading.rejects, reading.warnings) == ({"g0": size}, [], [])


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("2T", "ambiguous"),
        ("1,5 T", "ambiguous"),
        ("1.234 TB", "ambiguous"),
        ("1,234", "ambiguous"),
        ("3.1", "not a whole number of bytes"),
        ("1.23E+12", "lost digits"),
        ("-5", "negative"),
        ("1001 PB", "past the limit"),
        ("9" * 19, "past the limit"),
        ("", "no value for used"),
        ("n/a", "not a size"),
        ("12 apples", "not a size"),
        ("1;5 TB", "more cells than headings"),
    ],
)
def test_a_size_in_doubt_is_a_bad_line(cell, reason):
    reading = sizes("used", "7 TB", cell, "8 TB")
    assert bad_lines(reading) == [3]
    assert reason in reading.rejects[0].reason
    assert used(reading) == {"g0": 7 * TB, "g2": 8 * TB}


def test_the_other_numbers_show_what_a_mark_stands_for():
    assert used(sizes("used GB", "1,250", "0,5"))["g0"] == 1_250_000_000
    assert used(sizes("used GB", "1.250", "2.000,5"))["g0"] == 1250 * 10**9
    assert used(sizes("used GB;quota GB", "1.250;2.000,5"))["g0"] == 1250 * 10**9
    assert bad_lines(sizes("used GB", "1.250", "0,5")) == [2]
    assumed = sizes("used GB", "1.250", separator=",")
    assert used(assumed)["g0"] == 1_250_000_000
    assert "decimal point" in assumed.warnings[0]
    assert rows(sizes("used GB;files", "1;1,250"), "files") == [(1250,)]


def test_a_unit_that_stands_elsewhere_is_not_passed_over():
    assert bad_lines(read("Storage in TB\ngroup,used\nphysics,3\n")) == [3]
    assert bad_lines(read("group,used (TB),quota\nphysics,3,5\n")) == [2]
    assert "read as bytes" in read("group,used\nphysics,3\n").warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("group,used (T)\na,1\n", "Line 1: 'used .T.' is ambiguous"),
        ("group,used %\na,1\n", "lacks used"),
        ("group;used;used_tb\na;1;1\n", "More than one column means used"),
        ("group,used\n,TB\na,1\n", "Line 2 has units"),
        ("group,used (TB)\na,1\ngroup,used (GB)\nb,1\n", "Line 3 is another header"),
        ('group,used,note\na,1,"open\nb,2,x\n', "Line 2: Is a quotation mark left open"),
        ("filesystem,group,used\nhome,a,1\nHome,b,1\n", "Line 3 has 'Home', and another 'home'"),
        (f"group,used\na,1\n{'b' * 2**20},1\n", "Line 3 is longer"),
        ("group,used\n", "no figures"),
        (b"\xd0\xcf\x11\xe0", "XLS file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_table_that_is_at_fault_as_a_whole_is_refused(content, cause):
    with pytest.raises(Refused, match=cause):
        read(content)


def test_days_and_times():
    reading = read(
        "group,date,used\n"
        "a,2026-03-01 18:00,2 TB\na,2026-03-01 06:00,1 TB\na,2026-03-02T03:00:00Z,3 TB\na,2026-03-02,4 TB\n"
        "b,01/02/2026,1 TB\nb,46082,1 TB\nb,,1 TB\n"
    )
    assert [(each.observed_at, *each.figures["used"]) for each in reading.reports] == [
        (datetime(2026, 3, 1, 22, tzinfo=ZONE).timestamp(), 3 * TB),
        (datetime(2026, 3, 2, tzinfo=ZONE).timestamp(), 4 * TB),
    ]
    assert bad_lines(reading) == [6, 7, 8]
    [undated] = sizes("used", "1 TB").reports
    assert (undated.filesystem, undated.observed_at) == ("", None)


def test_rows_that_contradict_each_other_are_bad():
    reading = read("group,used\na,1 TB\nb,2 TB\na,3 TB\nb,2 TB\n")
    assert (used(reading), bad_lines(reading)) == ({"b": 2 * TB}, [2, 4])
    assert reading.warnings == ["Line 5: A row is repeated, and counts once."]


def test_a_last_row_that_lacks_cells_is_cut():
    assert bad_lines(read("group,used,files\na,1 TB,3\nb,20")) == [3]


@pytest.mark.parametrize(
    "total",
    ["Total,,9", "Grand Total:,,6", "all,,6", "Total storage,,6", "a Total,,3", "a,total,3", "a,,3", "a,*,3"],
)
def test_a_total_never_counts(total):
    reading = read(f"group,user,used_tb\na,u1,1\na,u2,2\n{total}\nb,,3\n")
    assert rows(reading, "user", "used") == [("u1", TB), ("u2", 2 * TB), ("", 3 * TB)]
    assert reading.warnings == ["Line 4: A total is left out, as it would count its rows twice."]


def test_a_row_that_only_looks_like_a_total():
    start = "group,user,used_tb\na,u1,10\na,u2,20\n"
    for row in ("Total Recall,,4", "a,,4", "a,sum,4"):
        reading = read(start + row)
        assert sum(size for (size,) in rows(reading, "used")) == 34 * TB
        assert reading.warnings[0].startswith("Line 4: ")
    assert bad_lines(read(start + "a,,40")) == [4]


def test_a_groups_quota_counts_once():
    def figures(heading, body):
        reading = read(f"group,user,used_tb,{heading} (TB)\n{body}")
        return rows(reading, "user", "used", "quota"), len(reading.warnings)

    repeated, own = "a,u1,1,5\na,u2,2,5\n", [("u1", TB, 5 * TB), ("u2", 2 * TB, 5 * TB)]
    assert figures("group quota", repeated) == ([("", 3 * TB, 5 * TB)], 1)
    assert figures("quota", repeated + "a,,3,8\n") == ([("", 3 * TB, 8 * TB)], 1)
    assert figures("user quota", repeated) == (own, 0)
    assert figures("quota", repeated) == (own, 1)
    assert figures("group quota", "a,u1,1,5\na,u2,2,6\n") == ([], 0)


def test_batches_change_nothing(monkeypatch):
    for module in (collecting, table):
        monkeypatch.setattr(module, "BATCH_ROWS", 7)
    cells = [(group, day) for group in range(9) for day in range(1, 6)]
    reading = read("group,date,used_gib\n" + "".join(f"g{g},2026-03-0{d},{g * d}\n" for g, d in cells))
    assert [report.figures["name", "used", "line"].rows() for report in reading.reports] == [
        [(f"g{group}", group * day * GIB, 1 + group * 5 + day) for group in range(9)] for day in range(1, 6)
    ]
