"""A migrated installation, from which tests get their own."""

import hashlib
import os
import shutil
import sqlite3
import tempfile
import uuid
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from django.db import connection
from filelock import FileLock

from accounting.imports.rebuilding import SUMS_FORMAT
from tests.support import servers
from tests.support.processes import ROOT
from tests.support.site import Site


def _kept(suffix, make):
    """Return a file that is kept until something changes that shapes the database."""
    patterns = [
        "*/migrations/*.py",
        "accounting/*/roles.py",
        "accounting/common/schema.py",
        "accounting/billing/rules/kinds.py",
        "requirements.txt",
    ]
    inputs = [path for pattern in patterns for path in ROOT.glob(pattern)]
    content = b"".join(path.read_bytes() for path in sorted(inputs)) + bytes(SUMS_FORMAT)
    (folder := ROOT / ".database_cache").mkdir(exist_ok=True)
    path = folder / f"{hashlib.sha256(content).hexdigest()}.{suffix}"
    with FileLock(folder / f"{suffix}.lock"), tempfile.TemporaryDirectory(dir=folder) as scratch:
        if not path.exists():
            make(Path(scratch)).rename(path)
    return path


@cache
def migrated_sqlite():
    def make(folder):
        Site(folder).run("migrate")
        with closing(sqlite3.connect(path := folder / "data/hpcreport.sqlite3")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return path

    return _kept("sqlite3", make)


@cache
def _migrated_mariadb():
    def make(folder):
        with servers.mariadb(*servers.UNSAFE_AND_QUICK) as server:
            Site(folder, DATABASE_URL=(url := server.create_database("site", "utf8mb4"))).run("migrate")
            (folder / "dump").write_bytes(servers.dump(url))
        return folder / "dump"

    return _kept("sql", make)


def as_if_migrated(site):
    """Give the site's empty database a copy of the tables, since migrating takes longer than most tests."""
    if url := site.settings.get("DATABASE_URL"):
        fill_mariadb(url)
    else:
        site.settings["DATA_DIR"].mkdir(mode=0o700, parents=True)
        shutil.copy(migrated_sqlite(), site.settings["DATA_DIR"] / "hpcreport.sqlite3")
    return site


def fill_mariadb(url):
    servers.run_script(url, _migrated_mariadb().read_bytes())


@contextmanager
def migrated(folder):
    with unmigrated(folder) as site:
        yield as_if_migrated(site)


@contextmanager
def unmigrated(folder):
    site, database = _empty_site(folder)
    yield site
    _drop(database)


def _empty_site(folder):
    """Return a site and the name of its database on the server, if it has one."""
    if connection.vendor == "sqlite":
        return Site(folder), None
    name = f"test_site_{uuid.uuid4().hex}"
    return Site(folder, DATABASE_URL=new_database(name)), name


def new_database(name):
    """Create a database on the server under test, and return its URL."""
    with connection._nodb_cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    return urlsplit(os.environ["HPCREPORT_DATABASE_URL"])._replace(path=name).geturl()


def _drop(database):
    if database:
        with connection._nodb_cursor() as cursor:
            cursor.execute(f"DROP DATABASE {database}")
