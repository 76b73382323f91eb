"""Each text format, saved as people save files, gives the same result or names the cause."""

import csv
import gzip
import io
import re

import pytest
from django.apps import apps
from django.db import transaction

from scheduler.models import SlurmJob
from tests.imports.support import GRID_ENGINE, SLURM, assert_slurm_truth, load, usage

pytestmark = [pytest.mark.django_db, pytest.mark.full]
WAYS = {
    "Windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Latin-1": lambda text: text.encode("latin-1", "replace"),
    "title and empty rows": lambda text: ("Export for the annual report\n\n" + text + "\n\n").encode(),
    "two joined": lambda text: ("\ufeff" + text).encode() * 2,
    "trailing spaces removed": lambda text: re.sub(" +\n", "\n", text).rstrip("\n").encode(),
}
NO_PLACE_FOR_A_TITLE = {
    "accounting": ":1: it has",
    "sacct-xdmod.txt": ":1: it has",
    "sacct.json.gz": "text above",
}
MODELS = ("GEJob", "GETask", "SlurmJob", "SlurmStep", "Node", "Downtime", "Account")


def outcome(path):
    with transaction.atomic():
        result = load(path, "--observed-at", "2026-10-01T00:02:00")
        counts = [model.objects.count() for model in apps.get_models() if model.__name__ in MODELS]
        found = (result.status, counts, usage("group", "period"))
        transaction.set_rollback(True)
    return found, result.messages


@pytest.mark.parametrize(
    "path",
    [
        GRID_ENGINE / "accounting",
        GRID_ENGINE / "qhost.xml",
        *(
            SLURM / "late" / name
            for name in ("sacct-all.txt", "sacct-narrow.txt", "sacct-xdmod.txt", "sacct.json.gz")
        ),
        *(
            SLURM / "late" / name
            for name in (
                "scontrol-job.txt.gz",
                "scontrol-node.txt",
                "sacctmgr-event.txt",
                "sacctmgr-assoc.txt",
            )
        ),
        *(SLURM / "series" / name for name in ("03-squeue-all.txt.gz", "03-squeue-start.txt")),
    ],
    ids=lambda path: path.name,
)
def test_same_result(file, path):
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    clean, _ = outcome(path)
    assert clean[0] == 0 and any(clean[1])
    for way, save in WAYS.items():
        found, messages = outcome(file(save(content.decode(errors="replace"))))
        if way.startswith("title") and path.name in NO_PLACE_FOR_A_TITLE:
            assert NO_PLACE_FOR_A_TITLE[path.name] in messages
            assert found[0] == 1 or found[1:] == clean[1:]
        else:
            assert found == clean, (way, messages)


def through_spreadsheet(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def sacct_cells():
    text = (SLURM / "late/sacct-narrow-delimiter.txt").read_text().replace("one\nline", "one\rline")
    return [line.replace("\r", "\n").split("^|^") for line in text.split("\n")[:-1]]


@pytest.mark.parametrize("dialect", [{}, {"delimiter": ";"}, {"delimiter": "\t"}, {"quoting": csv.QUOTE_ALL}])
@pytest.mark.parametrize("spelling", [r"\1-\2-\3 ", r"\3.\2.\1 ", r"\1/\2/\3 "])
def test_sacct_through_a_spreadsheet(file, dialect, spelling):
    titles, *rows = (
        [re.sub(r"^(\d{4})-(\d\d)-(\d\d)T", spelling, cell) for cell in row] for row in sacct_cells()
    )
    empty = [""] * len(titles)
    table = [["Usage in September", *empty[1:]], empty, [title.upper() for title in titles], *rows, empty]
    assert load(file(through_spreadsheet(table, **dialect))).status == 0
    assert_slurm_truth()
    (two_lines,) = {row[-1] for row in rows if "\n" in row[-1]}
    assert set(SlurmJob.objects.filter(name__contains="\n").values_list("name", flat=True)) == {two_lines}


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        (r"^(\d+)\.0$", r"\1", "turns the step 12.0 into 12"),
        (r"^(\d{4})-(\d\d)-(\d\d)T", r"\2/\3/\1 ", "day or month first"),
        (r"T(\d\d:\d\d):\d\d$", r" \1", "lost its seconds"),
    ],
)
def test_what_a_spreadsheet_destroys_is_named(file, pattern, damage, cause):
    rows = [[re.sub(pattern, damage, cell) for cell in row] for row in sacct_cells()]
    result = load(file(through_spreadsheet(rows)))
    assert result.status == 3 and cause in result.messages


def test_grid_engine_through_a_spreadsheet(file):
    lines = (GRID_ENGINE / "accounting").read_bytes().decode(errors="replace").splitlines()
    in_cells = load(file(through_spreadsheet(line.split(":") for line in lines)))
    assert in_cells.status == 1 and "spreadsheet" in in_cells.messages
    assert load(file(through_spreadsheet([line] for line in lines))).status == 0
    assert sum(usage("group").values()) == 1687
