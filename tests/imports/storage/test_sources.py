import gzip
import os
import re
from datetime import datetime, timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from accounting.imports.queueing import queue_again
from accounting.imports.sources.models import sources_behind
from accounting.models import Import, Picture, Source
from tests.imports.sources.support import run
from tests.imports.storage.support import command, held, table, zfs

FIVE = dict.fromkeys("abcde", 1)


def at(day, minutes=0):
    return datetime(2026, 3, day, 4, minutes, tzinfo=timezone.get_default_timezone())


def write(path, content, day):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (0, at(day).timestamp()))


@pytest.fixture
def quotas(db, folder):
    """Return a source that has loaded a first day's report."""
    source = Source.objects.create(name="quotas", kind="storage", path=str(folder), filesystem="scratch")
    write(folder / "quota", zfs(**FIVE), 1)
    assert run(source) == "collected"
    return source


def test_a_file_is_read_once_it_has_come_to_rest_and_again_each_day(quotas, folder):
    write(folder / "quota", zfs(a=1, b=1, c=1), 2)
    assert (run(quotas, at(2, 1)), Picture.objects.count()) == ("still catching up", 1)
    write(folder / "quota", zfs(**FIVE), 2)
    assert [run(quotas), run(quotas)] == ["collected"] * 2
    assert (Import.objects.count(), sorted(Picture.objects.values_list("date__day", flat=True))) == (
        2,
        [1, 2],
    )


def test_a_withdrawn_report_is_not_brought_back(quotas, folder):
    assert "does not bring this report again" in command("withdrawimport", quotas.last_import_id)[1]
    write(folder / "quota.1.gz", gzip.compress(zfs(**FIVE).encode()), 1)
    assert command("collect", "quotas", "--again") == (0, "quotas: collected\n")
    assert (Import.objects.count(), held("2026-03-01")) == (1, {})


@pytest.mark.parametrize("way", ["command", "admin", pytest.param("api", marks=pytest.mark.both)])
def test_a_refused_report_is_logged_once_and_can_be_accepted_after_it_is_overwritten(
    quotas, folder, admin_client, way
):
    write(folder / "quota", zfs(a=2), 2)
    assert [run(quotas), run(quotas)] == ["failed"] * 2
    write(folder / "quota", zfs(**FIVE), 3)
    queue_again()
    assert (run(quotas), Picture.objects.count(), Import.objects.count()) == ("failed", 2, 3)
    pk = quotas.awaiting().get().pk
    assert (f"Import {pk} of" in quotas.error, sources_behind(moment=timezone.now())) == (True, [quotas])

    if way == "command":
        command("acceptimport", pk)
        with pytest.raises(CommandError, match="does not wait"):
            command("acceptimport", pk)
    elif way == "admin":
        page = f"/admin/accounting/import/{pk}/"
        assert page in admin_client.get(f"/admin/accounting/source/{quotas.pk}/change/").text
        assert f"{page}accept/" in admin_client.get(f"{page}change/").text
        assert [admin_client.post(f"{page}accept/").status_code for _ in "12"] == [302, 302]
    else:
        assert [admin_client.post(f"/api/v1/imports/{pk}/accept/").status_code for _ in "12"] == [202, 409]
    assert (held("2026-03-02"), run(quotas, force=False)) == ({"a": 2}, "collected")
    assert (Import.objects.count(), Import.objects.filter(upload__gt="").count()) == (3, 0)


def test_a_refused_report_loads_with_the_rest_of_its_day_or_can_be_discarded(quotas, folder):
    write(folder / "first", zfs(a=2, b=2), 2)
    assert run(quotas) == "failed"
    write(folder / "second", zfs(c=2, d=2), 2)
    assert (run(quotas), held("2026-03-02")) == ("collected", dict.fromkeys("abcd", 2))
    write(folder / "third", table("2026-03-03", a=9), 3)
    assert run(quotas) == "failed"
    command("withdrawimport", quotas.awaiting().get().pk)
    assert (run(quotas, force=False), held("2026-03-03")["a"]) == ("collected", 2)


def test_an_unreadable_file_fails_the_source_and_is_logged_once(quotas, folder):
    write(folder / "notes", "Not a report.\n", 2)
    assert [run(quotas, timezone.now() + timedelta(hours=n), force=False) for n in (1, 2)] == ["failed"] * 2
    assert (Import.objects.filter(status="refused").count(), quotas.awaiting().count()) == (1, 0)


def test_only_a_source_of_storage_needs_no_cluster(admin_client, folder):
    fields = {"name": "x", "path": str(folder), "enabled": "on", "first_date": "2026-01-01"}
    add = "/admin/accounting/source/add/"
    assert re.search('<select name="cluster"[^>]* data-kinds="files ', admin_client.get(add).text)
    assert "needs a cluster" in admin_client.post(add, fields | {"kind": "files"}).text
    assert admin_client.post(add, fields | {"kind": "storage"}).status_code == 302
    change = f"/admin/accounting/source/{Source.objects.get().pk}/change/"
    admin_client.post(change, fields | {"partial": "on"})
    assert Source.objects.get().partial
