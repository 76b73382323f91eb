"""Dumps that are read in shared frames give what each gives alone."""

import io
from zoneinfo import ZoneInfo

import polars as pl
from polars.testing import assert_frame_equal

from scheduler.reading.batches import FILE, LINES_PER_FILE, ReadOptions
from scheduler.reading.text import Text
from scheduler.slurm.sacct import reader
from tests.imports.support import sacct

OPTIONS = ReadOptions(ZoneInfo("Europe/Berlin"), modified_at=0)
USUAL = {"AllocTRES": "billing=1,cpu=1,mem=1G,node=1", "MaxRSS": "", "Restarts": 0, "JobName": "job"}


def dump(*rows, **options):
    return sacct(*(USUAL | row for row in rows), **options)


def jobs(*numbers, **changes):
    return [{"JobID": each, "Submit": f"2026-03-02T09:{each:02}:07", **changes} for each in numbers]


# Each has a sign that only its own rows show, or that another's rows would hide.
SHARED = [
    dump(*jobs(1, 2, 3)),
    dump(*jobs(4, 5, 6, Start="2026-03-02T10:30:00", Elapsed="00:30:00")),
    dump(*jobs(7, Restarts=1)),
    dump(*jobs(7, State="REQUEUED")),
    dump(*jobs(8, State="ODD", MaxRSS="much", AllocTRES="")),
    dump(*jobs(9), {"JobID": "9.0"}),
    dump(*jobs(1, NCPUS=8)),
    dump(*jobs(10, JobName="a|b"), delimiter="<abcd1234>"),
    dump(*jobs(11), delimiter="<efgh5678>"),
]
LEFT_OUT = [
    dump({"JobID": "9.0"}),
    dump(*jobs(1), *jobs(1, NCPUS=8)),
    dump(*jobs(1, JobName="a\nb")),
    dump(*jobs(1, JobName="sacct: error: slurmdbd is gone")),
    dump(*jobs(1, State="RUNNING", End="Unknown", Elapsed="")),
    dump(*jobs(1)) * 2,
    dump(*jobs(1))[:-1],
]


def test_each_dump_has_its_own_records_and_warnings_or_is_left_out():
    texts, found = dict(enumerate(SHARED + LEFT_OUT, 1)), {}
    for batch in reader.read_together(texts, OPTIONS):
        for file, notes in batch.files.items():
            content = texts[file].encode()
            first, last = reader.read(Text(io.BytesIO(content), size=len(content)), OPTIONS)
            assert (notes.warnings, notes.unshown) == (first.warnings + last.warnings, first.unshown)
            for name, rows in batch.records.items():
                own = rows.filter(FILE.eq(file)).with_columns(pl.col("line") % LINES_PER_FILE)
                assert_frame_equal(*(each.drop("text", strict=False) for each in (own, first.records[name])))
            found[file] = len(notes.warnings)
    assert found == {1: 1, 2: 1, 3: 1, 4: 0, 5: 3, 6: 0, 7: 0, 8: 0, 9: 0}
