import csv
import io

import openpyxl
import pytest
from django.core.management import CommandError

from accounting.common.tables import Column, Table, TooManyRows, as_csv, as_text, as_xlsx
from tests.usage.rows import HOUR, capacity, command, usage

COLUMNS = [Column("name", "Name"), Column("amount", "Amount", places=0)]


def table(*names):
    return Table("Sheet", COLUMNS, [{"name": name, "amount": -123456789012345} for name in names])


def test_the_terminal_gets_names_as_text_and_numbers_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = as_text(table("[red]x[/red] :smile:", "\x1b[2J\x9b\n", "w" * 200))
    assert "[red]x[/red] :smile:" in text
    assert r"\x1b[2J\x9b\n" in text
    assert "w" * 200 in text
    assert text.count("-123,456,789,012,345") == 3


def test_csv_holds_no_formula():
    rows = list(csv.reader(io.StringIO(as_csv(table("=1+1", " @A1", "+1", "-1", "\t=1", 'é,"b"')))))
    assert [row[0] for row in rows] == ["name", "'=1+1", "' @A1", "'+1", "'-1", r"\t=1", 'é,"b"']
    assert rows[1][1] == "-123456789012345"


def test_xlsx_holds_no_formula_or_markup():
    names = ["=1+1", "{=A1}", "007", "<r><b></r>"]
    sheet = openpyxl.load_workbook(io.BytesIO(as_xlsx(table(*names)))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(name, "s") for name in names]
    assert sheet["B2"].value == -123456789012345


def test_xlsx_refuses_rows_that_it_would_drop():
    with pytest.raises(TooManyRows):
        as_xlsx(Table("Sheet", COLUMNS, [{}] * 1_048_576))


@pytest.mark.django_db
@pytest.mark.both
def test_every_format_has_the_same_figures(tmp_path):
    capacity("2025-01-01", 10)
    usage("2025-06-01", 1800 * HOUR)
    lines = [line.split() for line in command("usagereport").splitlines()]
    assert ["2025-06", "physics", "1", "1,800.0", "0.0", "25.00"] in lines
    assert ["2025-06", "1", "1,800.0", "0.0", "7,200.0", "25.00"] in lines
    assert command("usagereport", "--format=csv").splitlines() == [
        "period,group,runs,core_seconds,gpu_seconds,utilization_percent",
        "2025-06,physics,1,6480000,0,25.00",
    ]
    assert command("usagereport", f"--output={tmp_path}/usage.xlsx") == ""
    book = openpyxl.load_workbook(tmp_path / "usage.xlsx")
    assert list(book["Usage"].values)[1] == ("2025-06", "physics", 1, 6480000, 0, 25)
    assert list(book["Totals"].values)[1] == ("2025-06", 1, 6480000, 0, 7200 * HOUR, 25)
    with pytest.raises(CommandError, match="needs --output"):
        command("usagereport", "--format=xlsx")
