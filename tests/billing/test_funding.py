import io
import zipfile
from datetime import date
from decimal import Decimal

import pytest
import xlsxwriter
from django.core.management import CommandError, call_command

from accounting.billing.funding_files import load_funding
from accounting.common.sheets.cells import BadFile
from accounting.models import CostCentre, Funding, MonthLock, Rate
from scheduler.models import Cluster
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db

HEADER = "group,cost_centre,share,from\n"
CLEAN = HEADER + "géo,0042,62.5,2026-01-15\ngéo,B,37.5,2026-01-15\n"
SHARES = {("géo", "0042", Decimal("62.5"), "2026-01-15"), ("géo", "B", Decimal("37.5"), "2026-01-15")}


def upload(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return load_funding(file=io.BytesIO(data), name="f.csv", **options)


def shares():
    return {(s.group, s.cost_centre.code, s.share, str(s.first_date)) for s in Funding.objects.all()}


def errors(content):
    with pytest.raises(BadFile) as refused:
        upload(content)
    assert not CostCentre.objects.exists()
    return "\n".join(refused.value.errors)


def command(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=out)
    return " ".join(out.getvalue().split())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("62.5", "6.25E+01"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".5", ",5 %").encode("cp1252"),
        "Funding, 2026\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace(HEADER, "Group, Cost Center ,Share (%),Valid from\n").replace("0042", '="0042"'),
        *(
            CLEAN.replace("2026-01-15", day)
            for day in (
                "15.01.2026",
                "15/1/2026",
                "1/15/2026",
                "15-Jan-26",
                '"January 15, 2026"',
                "2026/01/15 00:00",
            )
        ),
    ],
)
def test_files_as_people_save_them(content):
    assert upload(content).warnings == []
    assert shares() == SHARES


def test_a_no_break_space_makes_no_second_cost_centre():
    upload(HEADER + "geo,A 1,100,2026-01-01\nbio,A\xa01,100,2026-01-01")
    assert CostCentre.objects.get().code == "A 1"


def test_a_workbook_is_read_as_it_is_shown():
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as book:
        book.add_worksheet("Notes").write(0, 0, "See the next sheet")
        sheet = book.add_worksheet()
        zeros, percent, day = (book.add_format({"num_format": f}) for f in ("0000", "0.0%", "mm/dd/yy"))
        sheet.write_row(2, 1, HEADER.strip().split(","))
        for row, code, share, style in [(3, 42, 0.625, percent), (5, "B", 37.5, None)]:
            for column, cell in enumerate(
                [("géo",), (code, zeros), (share, style), (date(2026, 1, 15), day)], 1
            ):
                sheet.write(row, column, *cell)

    upload(output.getvalue())

    assert shares() == SHARES


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("bio,C,100,01/02/2026", "is ambiguous. Write 2026-02-01 or 2026-01-02"),
        ("bio,C,100,2026-02-30", "not in the calendar"),
        ("bio,C,NaN,2026-01-01", "not a percentage"),
        ("bio,C,-5,2026-01-01", "not a percentage"),
        ("bio,,100,2026-01-01", "no value for cost_centre"),
        ("bio,C,50,5,2026-01-01", "more cells"),
        ("bio,1.23E+11,100,2026-01-01", "has lost"),
        (f"bio,{'C' * 101},100,2026-01-01", "at most 100"),
        ("géo,C,1,2026-01-15", "add up to 101%"),
        ("géo,B,1,2026-01-15", "Line 3 already"),
    ],
)
def test_one_bad_row_refuses_the_file(row, reason):
    found = errors(CLEAN + row)
    assert found.startswith("f.csv:4: ")
    assert reason in found


def test_files_that_are_refused():
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(51 * 2**20))

    assert "limit of 50 MiB" in errors(bomb.getvalue())
    assert "limit of 10 MiB" in errors(b"x" * (10 * 2**20 + 1))
    assert "not a readable XLSX" in errors(bomb.getvalue()[:200])
    assert "lacks share" in errors("group,cost_centre,from\n")
    assert "no rows" in errors(HEADER)
    header = HEADER.strip()
    assert "no cluster named 'x'" in errors(f"{header},cluster\ng,A,100,2026-01-01,x")
    assert "no last day" in errors(f"{header},until\ng,A,100,2026-01-01,2026-06-30")
    assert "another name" in errors(f"{header},name\ng,A,100,2026-01-01,x\nh,A,100,2026-01-01,y")


@pytest.mark.both
def test_only_named_sets_are_replaced_and_history_keeps_who(admin_user):
    fund("geo", {"A": 50, "B": 50})
    fund("geo", {"B": 100}, first="2026-05-01")
    fund("geo", {"007": 100}, cluster=Cluster.objects.create(name="orion"))
    fund("Geo", {"A": 100})
    kept = shares() - {("geo", code, 50, "2026-01-01") for code in "AB"}
    content = f"{HEADER.strip()},email,x\ngeo,A,60,2026-01-01,a@example.org\ngeo,7,30,2026-01-01\n"

    result = upload(content, user=admin_user)

    assert shares() == kept | {("geo", "A", 60, "2026-01-01"), ("geo", "7", 30, "2026-01-01")}
    assert CostCentre.objects.get(code="A").email == "a@example.org"
    assert all(text in str(result) for text in ("add up to 90%", "not read: 'x'", "beside 007"))
    changes = Funding.history.filter(history_user=admin_user)
    assert sorted(changes.values_list("history_type", flat=True)) == ["+", "-", "~"]
    counts = Funding.history.count(), CostCentre.history.count()
    assert upload(content).unchanged == 2
    assert (Funding.history.count(), CostCentre.history.count()) == counts


def test_a_misspelt_group_is_a_warning(file):
    load(file(sacct(job(1, "2026-03-02T08:00:00", 1))))

    (warning,) = upload(HEADER + "geo,A,100,2026-01-01\nGEO,A,100,2026-01-01").warnings

    assert warning.startswith("f.csv:3: No job so far has the group 'GEO'")


def test_backdated_changes_show_their_effect_first(file):
    load(file(sacct(job(1, "2026-03-02T08:00:00", 10), job(2, "2026-04-02T08:00:00", 4))))
    rate("0.50")
    fund("geo", {"A": 100})
    MonthLock.objects.create(closing=close("2026-03"))
    close("2026-04")
    double = ("setrate", "--resource=core", "--price=1", "--from=2026-01-01")

    shown = command(*double, "--dry-run")
    assert "2026-03 A geo 5.00 no: the month is locked 2026-04 A geo 2.00 at the next closing" in shown
    assert (Rate.objects.get().price, Rate.history.count()) == (Decimal("0.5"), 1)
    assert "A geo 2.00" in command(*double)
    assert "Effect" not in command(*double)
    assert (Rate.objects.get().price, Rate.history.count()) == (1, 2)

    path = file(HEADER + "geo,B,100,2026-04-01\n")
    assert "2026-04 A geo -4.00 at the next closing 2026-04 B geo 4.00" in command(
        "loadfunding", path, "--dry-run"
    )
    assert CostCentre.objects.count() == 1
    assert "1 new" in command("loadfunding", path)
    assert Funding.objects.count() == 2


@pytest.mark.parametrize(
    "option",
    [
        "--cluster=x",
        "--price=-1",
        "--price=NaN",
        "--price=0,5",
        "--to=2025-01-01",
        "--gpu-type=a100",
        "--from=x",
    ],
)
def test_setrate_names_a_bad_option(option):
    with pytest.raises(CommandError, match=f"^{option.partition('=')[0]}: "):
        command("setrate", "--resource=core", "--price=1", "--from=2026-01-01", option)
    assert not Rate.objects.exists()
