import errno
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from tests.imports.support import SLURM, load
from tests.support.site import GRID_ENGINE_SAMPLE, Site
from tests.support.template import as_if_migrated, unmigrated
from tests.system.support import jobs, run_all

EVERYTHING = """
import json
from django.apps import apps
models = apps.get_models(include_auto_created=True)
print(json.dumps({m._meta.label: sorted(map(repr, m._base_manager.values())) for m in models}))
"""


def contents(site):
    return json.loads(site.run("shell", "--verbosity=0", "--command", EVERYTHING).stdout)


@pytest.fixture
def server(tmp_path, django_db_blocker):
    with django_db_blocker.unblock(), unmigrated(tmp_path) as site:
        yield site


@pytest.mark.mysql
def test_a_site_moves_from_sqlite_to_mysql_and_back_with_nothing_lost(tmp_path, server):
    first, last = Site(tmp_path, DATA_DIR=tmp_path / "first"), Site(tmp_path, DATA_DIR=tmp_path / "last")
    (tmp_path / "funding.csv").write_text("group,cost_centre,share,from\ncfd,007,33.3333,2026-01-01\n")
    run_all(
        as_if_migrated(first),
        ["loadaccounting", GRID_ENGINE_SAMPLE, SLURM / "early/sacct-all.txt", SLURM / "late/sacct-all.txt"],
        ["setrate", "--resource=core", "--price=12.34567891", "--from=2026-01-01"],
        ["loadfunding", tmp_path / "funding.csv"],
        ["closeperiod", "2026-09", "--force"],
        ["createsuperuser", "--no-input", "--username=root", "--email=root@example.org"],
        ["createtoken", "root"],
    )
    before = contents(first)
    assert all(
        before[name] for name in ("accounting.StatementLine", "accounting.RunVersion", "accounting.ApiToken")
    )

    for source, target in ((first, server), (server, last)):
        source.run("backup", tmp_path / "backup.zip")
        target.run("restore", tmp_path / "backup.zip")
        assert contents(target) == before
    assert "not empty" in server.run("restore", tmp_path / "backup.zip", status=1).stderr
    run_all(server, ["closeperiod", "2026-10", "--force"], ["reconcile"])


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
