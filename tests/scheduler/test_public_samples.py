"""Other sites' files load with their stated number of records, or are refused for a stated reason."""

import csv
import re

import pytest

from tests.imports.support import load, total
from tests.support.public import PUBLIC, needs_public

pytestmark = [pytest.mark.django_db, needs_public]
FOLDERS = ("slurm", "gridengine")
REFUSED = {
    "gridengine/qacct-j-ocs-9.0.extracted.txt": "output of qacct",
    "slurm/sacct-gcm-midnight.psv": "Counting needs Submit",
    "slurm/squeue-gcm.txt": "no header line",
}


@pytest.mark.full
def test_each_file():
    with (PUBLIC / "SOURCES.tsv").open() as index:
        rows = csv.DictReader(index, delimiter="\t")
        sources = [row for row in rows if row["file"].startswith(FOLDERS)]
    assert {source["file"] for source in sources} == {
        f"{path.parent.name}/{path.name}" for folder in FOLDERS for path in (PUBLIC / folder).iterdir()
    }
    for source in sources:
        columns = re.search(r"no header; columns: ([\w,]+)", source["notes"])
        options = ["--columns", columns[1]] if columns else []
        result = load(PUBLIC / source["file"], "--cluster", source["file"], "--force", *options)
        if cause := REFUSED.get(source["file"]):
            assert result.status == 1 and cause in result.messages
        else:
            assert (result.status, result.counts["records"]) == (0, int(source["records"])), source["file"]


def test_wynton_total_equals_a_plain_sum():
    path = PUBLIC / "gridengine/soge-8.1.9-wynton.acct"
    records = [line.split(":") for line in path.read_text().splitlines() if not line.startswith("#")]
    load(path)
    assert total() == sum((int(r[13]) or int(r[10]) - int(r[9])) * int(r[34]) for r in records if r[9] != "0")
