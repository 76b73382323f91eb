import errno
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from tests.imports.support import load
from tests.storage.support import picture
from tests.support.site import Site
from tests.system.support import jobs


def test_a_damaged_backup_is_refused(tmp_path):
    (tmp_path / "backup.zip").write_bytes(b"PK\x03\x04 cut short")
    assert "not a backup" in Site(tmp_path).run("restore", tmp_path / "backup.zip", status=1).stderr


@pytest.mark.django_db(transaction=True)
def test_a_backup_that_overlaps_another_to_the_same_path_leaves_a_whole_one(tmp_path, file, monkeypatch):
    def second_backup(*arguments):
        monkeypatch.undo()
        with ThreadPoolExecutor() as pool:
            pool.submit(lambda: (call_command("backup", path), connection.close())).result()
        kept.append(path.read_bytes())
        raise OSError(errno.ENOSPC, "No space left on device")

    load(file(jobs(range(1, 50))))
    (path := tmp_path / "backups/site.zip").parent.mkdir()
    kept = []
    # The first has written its tables when the second starts, and then fails.
    monkeypatch.setattr(zipfile.ZipFile, "writestr", second_backup)
    with pytest.raises(CommandError, match="No space left"):
        call_command("backup", path)

    assert ([path.read_bytes()], list(path.parent.iterdir())) == (kept, [path])
    assert (zipfile.ZipFile(path).testzip(), path.stat().st_mode & 0o777) == (None, 0o600)


@pytest.mark.django_db(transaction=True)
def test_a_backup_holds_few_pictures_in_memory_at_once(tmp_path):
    for day in range(1, 13):
        picture(f"2026-03-{day:02}", geo=day)
    call_command("backup", tmp_path / "site.zip")
    batches = zipfile.ZipFile(tmp_path / "site.zip").read("accounting_picture.jsonl").splitlines()
    assert [len(json.loads(batch)) for batch in batches] == [5, 5, 2]
