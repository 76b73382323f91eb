"""How files reach `loadaccounting`, and what becomes of bad ones."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
from random import Random

import pytest
from django.core.management import CommandError, call_command

from accounting.models import Import, RejectedLine, Run
from scheduler.models import Cluster, GEJob
from scheduler.reading.compression import zstd
from tests.imports.support import GRID_ENGINE, MARCH_1, ge_line, load, sacct, total, usage

pytestmark = pytest.mark.django_db


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("accounting", content)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, zipped])
def test_compression_is_detected_and_damage_is_refused(file, compress):
    packed = compress((GRID_ENGINE / "accounting").read_bytes())
    cut = load(file(packed[: len(packed) // 2]))
    assert (cut.status, Run.objects.count()) == (1, 0)
    assert "damaged" in cut.messages
    assert load(file(packed)).status == 0
    assert total() == 1687


def test_folder_loads_each_file_and_names_the_refused(file, tmp_path):
    (
        file(ge_line(1)),
        file(gzip.compress(ge_line(2).encode())),
        file(""),
        file("Minutes of the meeting\n", "notes"),
    )
    result = load(tmp_path)
    assert (result.status, result.counts["new"], total()) == (1, 2, 400)
    assert "notes: The format is not recognised" in result.messages
    assert Import.objects.get(status="refused").file_name.endswith("notes")


def test_bad_lines_are_kept_and_the_rest_loads(file):
    bad = [
        ge_line(2, slots="many"),
        "not a record\n",
        ge_line(4, end=MARCH_1 + 10**9),
        ge_line(5, group="g" * 256),
    ]
    path = file(ge_line(1) + "".join(bad) + ge_line(6))
    for _ in range(2):
        result = load(path)
        assert (result.status, result.counts["rejected"], total()) == (3, 4, 400)
        assert f"{path}:2: slots 'many' is not a number" in result.messages
        assert f"{path}:4: it runs past the limit of 5 years" in result.messages
    assert [reject.text + "\n" for reject in RejectedLine.objects.all()] == bad
    first = Import.objects.last()
    assert first.checksum == hashlib.sha256(path.read_bytes()).hexdigest()
    assert list(Run.objects.order_by("id").values_list("imported_by", "line")) == [
        (first.pk, 1),
        (first.pk, 6),
    ]


def test_strict_refuses_for_one_bad_line(file, small_blocks):
    result = load(file("".join(map(ge_line, range(1, 40))) + "broken\n"), "--strict")
    assert (result.status, GEJob.objects.count(), Cluster.objects.count(), total()) == (1, 0, 0, 0)
    assert ":40: it has no colon" in result.messages


def test_dry_run_counts_and_stores_nothing(file):
    assert load(file(ge_line(1) + ge_line(2)), "--dry-run").counts["new"] == 2
    assert not (Import.objects.exists() or Cluster.objects.exists() or Run.objects.exists())


@pytest.mark.parametrize("keep", [1, 30, -40, -8, -5, -3, -2])
def test_half_written_record_waits_for_the_next_load(file, keep):
    first, second = ge_line(1), ge_line(2)
    result = load(file(first + second[:keep], "accounting"))
    assert (result.status, result.counts["records"], total()) == (0, 1, 200)
    assert "half-written" in result.messages
    result = load(file(first + second + ge_line(3), "accounting"))
    assert (result.counts["new"], result.counts["unchanged"], total()) == (2, 1, 600)
    assert list(Run.objects.order_by("id").values_list("line", flat=True)) == [1, 2, 3]


@pytest.mark.parametrize("keep", [1, 2, 20, 50])
def test_half_written_sacct_record(file, keep):
    lines = sacct({"JobName": "first"}, {"JobID": 22, "JobName": "second"}).splitlines(keepends=True)
    result = load(file("".join(lines[:2]) + lines[2][:keep]))
    assert (result.status, Run.objects.get().name) == (0, "first")
    assert "half-written" in result.messages


@pytest.mark.parametrize(
    "text",
    [ge_line(1) + ge_line(2), sacct(*({"JobID": n, "AllocTRES": "cpu=1,mem=1G,node=1"} for n in (1, 2)))],
)
def test_complete_last_record_needs_no_newline(file, text):
    result = load(file(text.rstrip("\n")))
    assert (result.status, result.counts["new"], result.messages) == (0, 2, "")


def test_a_grown_file_is_read_from_where_it_stopped_but_a_rewritten_one_whole(file):
    load(file(ge_line(1)))
    load(file(ge_line(1) + ge_line(2)))
    assert Import.objects.first().continues == Import.objects.last()
    result = load(file(ge_line(1, slots=3) + ge_line(2) + ge_line(3)))
    assert (result.counts["updated"], result.counts["new"], total()) == (1, 1, 700)
    assert Run.objects.get(job_id="1").versions.get().cores == 2


def test_the_checksum_skips_only_the_same_cluster_and_options(file):
    path = file(sacct({}))
    assert [load(path, "--cluster", name, "--force").counts["new"] for name in "ab"] == [1, 1]
    assert load(path, "--cluster", "a").counts["unchanged"] == 1
    assert "wrong time zone" in load(path, "--cluster", "a", "--timezone", "UTC").messages


def test_each_cluster_in_a_file_gets_its_own_runs_and_zone(file):
    Cluster.objects.create(name="west", time_zone="America/Los_Angeles")
    path = file(sacct({"Cluster": "east"}, {"Cluster": "west", "NCPUS": 2}))
    assert load(path).counts["new"] == load(path).counts["unchanged"] == 2
    assert usage("cluster") == {"east": 3600, "west": 7200}
    assert sorted(run.started_at.hour for run in Run.objects.all()) == [9, 18]


def test_long_lines(file):
    result = load(file(ge_line(1) + ge_line(2, name="x" * 2**20) + ge_line(3)))
    assert (result.status, result.counts["new"]) == (3, 2)
    assert ":2: the line is longer than the limit of 1 MiB" in result.messages
    endless = load(file(gzip.compress(ge_line(4).encode() + bytes(2**25))))
    assert (endless.status, total()) == (1, 400)


def test_text_reaches_the_database_unaltered(file):
    names = ["NULL", r"\N", 'a"b""c', "back\\slash\\", "tab\there", "nul\0", "😀", "%s ?"]
    load(file("".join(ge_line(number, name=name, group=name) for number, name in enumerate(names, 1))))
    assert list(GEJob.objects.order_by("id").values_list("ge_job_name", flat=True)) == names
    assert usage("group") == dict.fromkeys(names, 200)


@pytest.mark.parametrize("option", ["--timezone=Mars", "--observed-at=noon", "--format=condor"])
def test_bad_options_are_named(file, option):
    with pytest.raises(CommandError, match=option.partition("=")[0]):
        load(file(ge_line()), option)


def test_a_new_site_zone_needs_a_rebuild(file, settings):
    april = MARCH_1 + 31 * 86400
    load(file(ge_line(start=april - 3600, end=april)))
    assert usage("period") == {"2026-04": 7200}
    settings.TIME_ZONE = "UTC"
    assert "rebuildusage" in load(file(ge_line(2))).messages
    assert usage("period") == {"2026-04": 7200}
    call_command("rebuildusage", stdout=io.StringIO())
    assert usage("period") == {"2026-03": 7200}


@pytest.mark.full
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_search_for_the_cluster_hands_a_long_file_on_where_it_stopped(file, monkeypatch, pack):
    for name in ("HEAD_BYTES", "BLOCK_BYTES"):
        monkeypatch.setattr(f"scheduler.reading.text.{name}", 20_000)
    rows = [{"JobID": number, "JobName": Random(number).randbytes(400).hex()} for number in range(1, 101)]
    assert load(file(pack(sacct(*rows).encode()))).counts["new"] == 100
    assert total() == 100 * 3600
