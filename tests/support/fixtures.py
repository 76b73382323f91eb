"""The fixtures that tests of any subject may use."""

import itertools
import shutil
import sys
import uuid

import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission
from django.db import connection

from accounting.imports.operations import import_file
from accounting.imports.options import ImportOptions
from accounting.models import Source
from scheduler.models import Cluster
from tests.support.databases import built_once
from tests.support.processes import ROOT
from tests.support.site import GRID_ENGINE_SAMPLE
from tests.support.template import fill_mariadb, migrated, migrated_sqlite, new_database


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    """Start from a copy of a migrated database, since migrating takes longer than most tests."""
    if connection.vendor == "sqlite":
        shutil.copy(migrated_sqlite(), connection.settings_dict["NAME"])
    else:
        with django_db_blocker.unblock():
            fill_mariadb(new_database(name := f"test_{uuid.uuid4().hex}"))
        connection.close()
        connection.settings_dict["NAME"] = name


@pytest.fixture(scope="session")
def site_template():
    """Return a context manager that makes a site, for a fixture that outlives one test."""
    return migrated


@pytest.fixture
def site(tmp_path, site_template, django_db_blocker):
    """Yield a separate installation, with an empty database of the kind under test."""
    with django_db_blocker.unblock(), site_template(tmp_path) as site:
        yield site


@pytest.fixture
def file(tmp_path):
    numbers = itertools.count(1)

    def write(content, name=None):
        path = tmp_path / (name or f"file{next(numbers)}")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Make records and their steps fall into different batches, as they do in a large file."""
    monkeypatch.setattr("scheduler.reading.text.BLOCK_LINES", 17)


@built_once
def _load_samples():
    import_file(path=GRID_ENGINE_SAMPLE, options=ImportOptions(cluster="ge"))
    import_file(path=ROOT / "tests/samples/slurm/late/sacct-narrow.txt", options=ImportOptions())


@pytest.fixture
def samples(db):
    """Load Grid Engine's sample into the cluster `ge`, and Slurm's into `orion`."""
    _load_samples()


@pytest.fixture
def log_in_with(client, django_user_model):
    """Return a function that logs `client` in as staff with just these permissions, for every group."""

    def log_in(*codenames):
        user = django_user_model.objects.create_user("clerk", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=[*codenames, "see_all_groups"]))
        client.force_login(user)
        return user

    return log_in


@pytest.fixture
def menu_once(monkeypatch):
    """Leave the menu to the first page. It is the same beside every other, and a fifth of what one costs."""
    whole = admin.site.get_app_list

    def get_app_list(request, app_label=None):
        return whole(request, app_label) if app_label or request.path == "/admin/" else []

    monkeypatch.setattr(admin.site, "get_app_list", get_app_list)


@pytest.fixture
def folder(tmp_path, settings):
    """Return a folder that sources may read."""
    (tmp_path / "allowed").mkdir()
    settings.SOURCE_FOLDERS = [str(tmp_path / "allowed")]
    return tmp_path / "allowed"


@pytest.fixture
def source(db):
    def create(kind, **fields):
        cluster, _ = Cluster.objects.get_or_create(name="orion")
        return Source.objects.create(**{"name": kind, "kind": kind, "cluster": cluster, **fields})

    return create


@pytest.fixture
def program(tmp_path, settings):
    """Return a function that installs and allows a Python script in place of a scheduler's program."""

    def install(name, code):
        path = tmp_path / name
        path.write_text(f"#!{sys.executable} -IS\nimport os, sys, time\n{code}\n")
        path.chmod(0o755)
        settings.SOURCE_PROGRAMS = [*settings.SOURCE_PROGRAMS, str(path)]
        return path

    return install
