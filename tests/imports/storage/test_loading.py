import gzip
import os
from datetime import date, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.utils import timezone

from accounting.imports.storage import guards
from accounting.models import Filesystem, Import, Picture, RejectedLine, StorageOwner
from accounting.operating.monitoring import metrics
from tests.imports.storage.support import command, counts, held, load, table, zfs
from tests.storage.support import TB
from tests.support.site import GRID_ENGINE_SAMPLE

pytestmark = pytest.mark.django_db
FIVE = dict.fromkeys("abcde", 1)


def test_the_output_says_what_was_loaded_and_a_dry_run_stores_nothing(file):
    path = file(zfs(geo=3, **{"4711": 1}) + zfs("User", ada=4))
    arguments = ("loadstorage", path, "--filesystem=tank", "--observed-at=2026-03-01")
    status, dry = command(*arguments, "--dry-run")

    assert not (Import.objects.exists() or Filesystem.objects.exists() or StorageOwner.objects.exists())
    assert (status, dry.replace(" (dry run: nothing stored)", "")) == command(*arguments)
    assert "The file system tank is new." in dry
    assert (
        "tank on 2026-03-01: 2 groups with 4 TB. These rows count. Of them, 1 with 1 TB needs an alias" in dry
    )
    assert "1 user with 4 TB. These rows are detail" in dry
    assert held("2026-03-01", "tank") == {"geo": 3, "4711": 1}


@pytest.mark.both
def test_the_same_bytes_add_nothing_even_after_a_correction(file):
    first, correction = file(table(geo=1, bio=2)), file(table(geo=5, bio=2, Geo=7))

    assert counts(load(first, first)) == [2, 0, 2, 0]
    assert counts(load(correction)) == [1, 1, 1, 0]
    assert counts(load(first)) == [0, 0, 2, 0]
    assert "that stands" in load(first, "--partial").messages
    assert (held("2026-03-01"), Picture.objects.count()) == ({"geo": 5, "bio": 2, "Geo": 7}, 2)


def test_a_report_is_dated_by_itself_then_by_the_option_then_by_its_file(file):
    path = file(zfs(geo=1), "quota-20260214.txt")
    os.utime(path, (0, datetime(2026, 3, 2, 0, 30, tzinfo=timezone.get_default_timezone()).timestamp()))
    assert (
        "Its name says 2026-02-14, but it counts for 2026-03-02"
        in load(path, "--filesystem=scratch").messages
    )
    load(path, "--filesystem=scratch", "--observed-at=2026-03-03T08:00")
    assert "does not date it" in load(file(table(geo=1)), "--observed-at=2026-03-09").messages
    assert sorted(Picture.objects.values_list("date__day", flat=True)) == [1, 2, 3]


def test_a_correction_with_a_bare_date_counts_and_one_with_an_earlier_time_says_that_it_does_not(file):
    load(file(zfs(geo=1)), "--filesystem=scratch", "--observed-at=2026-03-01T08:00")
    load(file(zfs(geo=2)), "--filesystem=scratch", "--observed-at=2026-03-01")
    early = load(file(zfs(geo=3)), "--filesystem=scratch", "--observed-at=2026-03-01T07:00")

    assert (held("2026-03-01"), counts(early)) == ({"geo": 2}, [0, 0, 1, 0])
    assert "1 of its figures don't count" in early.messages


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (zfs(geo=1), [], "--filesystem"),
        (zfs(geo=1), ["--filesystem=x", "--observed-at=2099-01-01"], "in the future"),
        (zfs(geo=1), ["--filesystem=x", "--rows=users"], "rows of groups"),
        (table(geo=1) + "home,geo,2026-03-01,1 TB\n", ["--filesystem=x"], "several file systems"),
        (table(**FIVE), [], "past the limit of 4"),
        (GRID_ENGINE_SAMPLE.read_bytes(), [], "hpcreport loadaccounting"),
    ],
    ids=["unnamed", "future", "other rows", "several", "large", "jobs"],
)
def test_a_refusal_names_its_cause_and_stands_in_the_log(file, monkeypatch, content, options, cause):
    monkeypatch.setattr("accounting.imports.storage.arrivals.MOST_FIGURES", 4)
    result = load(file(content), *options)

    assert (result.status, Import.objects.get().status, Filesystem.objects.count()) == (1, "refused", 0)
    assert cause in result.messages


def test_loadaccounting_names_the_command_for_storage(file):
    status, text = command("loadaccounting", file(gzip.compress(table(geo=1).encode())))
    assert (status, "hpcreport loadstorage" in text) == (1, True)


def test_rows_that_the_file_does_not_name_come_from_the_option_or_the_file_system(file):
    path = file("name,id,size,hard,files,hard\nada,1001,2000000000000,0,5,0\n")
    assert "--rows" in load(path, "--filesystem=scratch").messages
    load(path, "--filesystem=scratch", "--rows=users", "--observed-at=2026-03-01")
    Filesystem.objects.create(name="home", counts="projects")
    load(path, "--filesystem=home")

    assert set(StorageOwner.objects.values_list("rows", "user")) == {("users", "ada"), ("projects", "")}


def test_warnings_of_a_near_name_a_retired_file_system_and_other_rows_that_count(file):
    load(file(zfs("User", ada=1)), "--filesystem=scratch", "--observed-at=2026-03-01")
    assert "groups now count in place of users" in load(file(table(geo=1))).messages
    assert "much like scratch" in load(file(table(filesystem="scartch", geo=1))).messages
    Filesystem.objects.update(retired_on=date(2026, 3, 2))
    assert "retired since 2026-03-02" in load(file(table("2026-03-02", geo=1))).messages


@pytest.mark.both
def test_a_picture_that_drops_most_owners_is_refused_unless_the_rest_of_its_day_comes_too(file):
    load(file(table(**FIVE)))
    parts = [file(table("2026-03-02", **own)) for own in ({"a": 2, "new": 1}, {"b": 2}, {"c": 2})]
    later = file(table("2026-03-03", **FIVE))
    refused = load(*parts[:2], later)

    assert (refused.status, refused.counts["refused"]) == (1, list(map(str, parts[:2])))
    assert "lacks 3 of the 5 groups" in refused.messages
    assert (held("2026-03-02"), StorageOwner.objects.count()) == (FIVE, 5)
    assert load(*parts).status == 0
    assert held("2026-03-02") == {"a": 2, "b": 2, "c": 2, "new": 1}


def test_a_small_picture_loads_as_partial_or_by_force_and_its_day_can_then_grow(file):
    load(file(table(**FIVE)))
    load(file(table("2026-03-02", a=2)), "--partial")
    assert "It was forced" in load(file(table("2026-03-03", a=3)), "--force").messages
    assert load(file(table("2026-03-03", b=3))).status == 0
    assert (held("2026-03-02"), held("2026-03-03")) == (FIVE | {"a": 2}, {"a": 3, "b": 3})


@pytest.mark.parametrize(("column", "value"), [("user", "ada"), ("mountpoint", "/scratch")])
def test_the_same_bytes_are_not_counted_in_two_ways(file, column, value):
    def divided(day):
        return file(f"filesystem,group,{column},date,used\nscratch,geo,{value},{day},1 TB\n")

    load(file(table(geo=1)))
    for arguments in ([divided("2026-03-01")], [divided("2026-03-09"), "--partial"]):
        assert "count twice" in load(*arguments).messages
    assert held("2026-03-09") == {"geo": 1}
    # A whole picture ends the figures of its own mount point only.
    assert load(divided("2026-03-09")).status == (column == "mountpoint")
    assert load(divided("2026-03-01"), "--force").status == 0


@pytest.mark.both
def test_a_bad_line_hides_nobody_and_waits_until_the_mended_file_comes(file):
    load(file(table(geo=1, bio=2, gone=4)))
    path = file(table("2026-03-02", geo=1, bio="x"))
    damaged = load(path)

    assert (damaged.status, counts(damaged), counts(load(path))) == (3, [1, 0, 0, 1], [0, 0, 1, 1])
    assert (f"{path}:3: " in damaged.messages, held("2026-03-02")["bio"]) == (True, 2)
    assert b"hpcreport_rejected_storage_lines 1.0" in metrics(now=timezone.now())
    load(file(table("2026-03-02", geo=1)), "--partial")
    assert RejectedLine.unreviewed().count() == 1
    load(file(table("2026-03-02", geo=1, bio=3)))
    assert (RejectedLine.unreviewed().count(), held("2026-03-02")) == (0, {"geo": 1, "bio": 3})


def test_a_load_that_fails_stores_nothing_and_loading_again_settles_it(file, monkeypatch):
    def fail(*arguments):
        raise OperationalError("gone")

    path = file(table(geo=1))
    with monkeypatch.context() as patch, pytest.raises(Exception, match="The database failed"):
        patch.setattr(guards, "doubts", fail)
        load(path)
    assert (Import.objects.get().status, Filesystem.objects.count()) == ("interrupted", 0)
    load(path)
    assert [each.status for each in Import.objects.all()] == ["finished", "repeated"]


def test_an_upload_in_the_admin_and_the_api(admin_client):
    def upload(**fields):
        return {
            "file": SimpleUploadedFile("quota", zfs(geo=2).encode()),
            "observed_at": "2026-03-01",
            **fields,
        }

    add = "/admin/accounting/import/add/?kind=storage"
    assert "Give the name with the option “File system”" in admin_client.post(add, upload(), follow=True).text
    assert "1 group with 2 TB" in admin_client.post(add, upload(filesystem="scratch"), follow=True).text
    again = admin_client.post("/api/v1/imports/", upload(storage="true", filesystem="scratch")).json()
    assert (again["status"], again["unchanged"], again["contents"][0]["bytes"]) == ("finished", 1, 2 * TB)
    for mixed in ({"storage": "true", "cluster": "orion"}, {"filesystem": "scratch"}):
        assert admin_client.post("/api/v1/imports/", upload(**mixed)).status_code == 400
    assert Picture.objects.count() == 1


def lfs(*outputs):
    heading = "Filesystem  kbytes   quota   limit   grace   files   quota   limit   grace"
    return "".join(
        f"Disk quotas for prj {pid} (pid {pid}):\n{heading}\n{path} {size * TB // 1024} 0 0 - 1 0 0 -\n"
        for pid, path, size in outputs
    )


def test_the_paths_of_lfs_quota_are_one_file_system_unless_an_owner_differs_by_path(file):
    options = ("--filesystem=scratch", "--observed-at=2026-03-01")
    assert (
        load(file(lfs((7, "/projects/a", 1), (8, "/projects/b", 2), (7, "/projects", 1))), *options).status
        == 0
    )
    assert held("2026-03-01") == {"7": 1, "8": 2}
    status, text = command("loadstorage", file(lfs((7, "/home", 3), (7, "/scratch", 4))), *options)
    assert (status, "several file systems" in text) == (1, True)


def test_joined_outputs_that_name_no_file_system_and_differ_are_refused(file):
    status, text = command("loadstorage", file(zfs(geo=3) + zfs(geo=1)), "--filesystem=tank")
    assert (status, "Line 2: geo is listed again" in text, Picture.objects.exists()) == (1, True, False)
