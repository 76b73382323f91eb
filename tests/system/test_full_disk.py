"""The disk is a small file system in memory. Mounting it needs root."""

import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.support import servers
from tests.support.site import Site
from tests.support.template import as_if_migrated
from tests.system.support import assert_exact, column, jobs, statuses

FEW, MANY = range(1, 500), range(1, 20_000)


class Disk:
    def __init__(self, path):
        self.path = path

    def fill(self, *, leaving):
        with (self.path / "ballast").open("wb", buffering=0) as ballast, suppress(OSError):
            ballast.write(bytes(shutil.disk_usage(self.path).free - leaving))

    def clear(self):
        (self.path / "ballast").unlink()


@pytest.fixture
def disk(tmp_path_factory):
    path = tmp_path_factory.mktemp("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", path], check=True)
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


def fails_whole_and_then_loads(site, disk, file, cause, recover=lambda: None):
    site.run("loadaccounting", file(jobs(FEW)))
    path = file(jobs(MANY[100:]))
    disk.fill(leaving=2**20)

    message = site.run("loadaccounting", path, status=1).stderr

    assert message.startswith(f"{path}: ")
    assert cause in message
    disk.clear()
    recover()
    assert column(site, "SELECT COUNT(*) FROM accounting_run") == [len(FEW)]
    site.run("loadaccounting", path)
    assert statuses(site) == ["finished", "repeated", "finished"]
    assert_exact(site, MANY)


def test_under_sqlite(site, disk, file):
    site.settings["DATA_DIR"] = shutil.copytree(site.settings["DATA_DIR"], disk.path / "data")
    fails_whole_and_then_loads(site, disk, file, "disk is full")


@pytest.mark.mysql
def test_under_mariadb(tmp_path, disk, file):
    with servers.mariadb("--innodb-log-file-size=32M", within=disk.path) as server:
        site = Site(tmp_path, DATABASE_URL=server.create_database("site"))
        as_if_migrated(site)
        # The server may answer that a table is full, or stop.
        fails_whole_and_then_loads(site, disk, file, "The database failed", recover=server.restart)


@pytest.mark.mysql
def test_under_the_temporary_files(site, disk, file, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(disk.path))
    fails_whole_and_then_loads(site, disk, file, "No space left")


def test_under_the_uploads(site, disk, file):
    site.settings["FILES_DIR"] = disk.path
    disk.fill(leaving=2**20)

    assert "No space left" in site.run("loadaccounting", "--queue", file(jobs(MANY)), status=1).stderr
    assert (statuses(site), list((disk.path / "uploads").iterdir())) == ([], [])
