import gzip
import os
import shutil
from datetime import timedelta

import pytest
from django.utils import timezone

from accounting.models import Import, RejectedLine, Run
from tests.imports.sources.support import run
from tests.support.processes import ROOT
from tests.support.site import GRID_ENGINE_SAMPLE

_LINES = GRID_ENGINE_SAMPLE.read_bytes().splitlines(keepends=True)
BANNER = b"".join(_LINES[:4])
SLURM = ROOT / "tests/samples/slurm"


def records(first, last):
    """Return copies of one real record, as the jobs with these numbers."""
    fields = _LINES[4].split(b":")
    return b"".join(b":".join([*fields[:5], b"%d" % n, *fields[6:]]) for n in range(first, last + 1))


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def read_so_far():
    return sum(entry.records for entry in Import.objects.all()), Run.objects.count()


@pytest.fixture
def log(folder):
    (folder / "accounting").write_bytes(BANNER + records(1, 30))
    (folder / "accounting_notes").write_text("Not a rotated copy.\n")
    return folder / "accounting"


@pytest.fixture
def followed(source, log):
    followed = source("files", path=str(log))
    assert run(followed) == "collected"
    return followed


@pytest.mark.both
def test_only_new_bytes_are_read_under_their_true_line_numbers(followed, log):
    new = records(31, 32) + b"damage\n"
    append(log, new)
    run(followed)

    assert (Import.objects.first().size, Run.objects.count()) == (len(new), 32)
    assert RejectedLine.objects.get().line == 4 + 32 + 1


def test_an_unchanged_file_makes_no_import(followed, log):
    before = followed.reported_until
    run(followed)
    os.utime(log, (1, 1))
    run(followed)

    assert Import.objects.count() == 1
    assert followed.reported_until > followed.delivered_at > before


def test_a_half_written_line_waits_for_its_end(followed, log):
    line = records(31, 31)
    for piece in (line[:40], line[40:-1]):
        append(log, piece)
        assert (run(followed), read_so_far()) == ("collected", (30, 30))
    append(log, b"\n")
    run(followed)

    assert read_so_far() == (31, 31)


def test_a_last_line_without_a_newline_is_read_once_the_file_is_quiet(followed, log):
    append(log, records(31, 31)[:-1])
    run(followed)
    for _ in range(2):
        run(followed, timezone.now() + timedelta(hours=1))

    assert read_so_far() == (31, 31)


def rename(log):
    log.rename(log.with_name("accounting.0"))


def rename_and_compress(log):
    log.with_name("accounting-20260301.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


def copy_and_truncate(log):
    shutil.copy(log, log.with_name("accounting.1"))


@pytest.mark.parametrize("rotate", [rename, rename_and_compress, copy_and_truncate])
@pytest.mark.parametrize("last", [36, 90], ids=["shorter", "longer"])
def test_rotation_loses_no_line_and_repeats_none(followed, log, rotate, last):
    append(log, records(31, 35))
    rotate(log)
    log.write_bytes(BANNER + records(36, last))

    assert (run(followed), read_so_far()) == ("collected", (last, last))


@pytest.mark.parametrize("leaves_a_link", [False, True])
def test_a_live_file_that_is_gone_fails_though_its_copy_is_read(followed, log, leaves_a_link):
    before = followed.reported_until
    append(log, records(31, 35))
    log.rename(log.with_name("accounting.1"))
    if leaves_a_link:
        log.symlink_to(log.with_name("unmounted"))
    assert (run(followed), followed.reported_until, Run.objects.count()) == ("failed", before, 35)
    assert followed.error == f"{log} does not exist."

    log.write_bytes(BANNER + records(36, 37))
    assert (run(followed), read_so_far()) == ("collected", (37, 37))


def test_an_empty_folder_reports_nothing(source, folder):
    unmounted = source("files", path=str(folder))

    assert (run(unmounted), unmounted.reported_until) == ("failed", None)
    assert "holds no files" in unmounted.error


def test_a_copy_that_is_being_compressed_waits(followed, log):
    append(log, records(31, 35))
    packed, before = gzip.compress(log.read_bytes()), followed.reported_until
    log.write_bytes(b"")
    log.with_name("accounting.1.gz").write_bytes(packed[:-20])
    assert (run(followed), followed.reported_until) == ("still catching up", before)

    append(log.with_name("accounting.1.gz"), packed[-20:])
    assert (run(followed), read_so_far()) == ("collected", (35, 35))


def test_a_dump_is_read_whole_when_it_changes(source, folder):
    dumps = source("files", path=str(folder))
    for moment in ("early", "late"):
        shutil.copy(SLURM / moment / "sacct-narrow.txt", folder / "dump")
        run(dumps)
    (folder / "dump").rename(folder / "renamed")
    run(dumps)

    sizes = [(SLURM / moment / "sacct-narrow.txt").stat().st_size for moment in ("late", "early")]
    assert [entry.size for entry in Import.objects.all()] == sizes


def test_a_refused_file_fails_the_source_but_not_its_neighbours(source, folder, log):
    everything = source("files", path=str(folder))

    assert (run(everything), Run.objects.count(), everything.reported_until) == ("failed", 30, None)
    assert "accounting_notes: The format is not recognised" in everything.error
    assert not RejectedLine.objects.exists()

    (folder / "accounting_notes").unlink()
    assert (run(everything), Import.objects.count()) == ("collected", 1)


def test_links_and_pipes_are_not_read(source, folder, tmp_path):
    (tmp_path / "outside").write_bytes(records(1, 3))
    (folder / "link").symlink_to(tmp_path / "outside")
    os.mkfifo(folder / "pipe")
    everything = source("files", path=str(folder))

    assert (run(everything), Import.objects.count()) == ("failed", 0)
    assert "HPCREPORT_SOURCE_FOLDERS" in everything.error
    assert "not a regular file" in everything.error
