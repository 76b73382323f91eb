import itertools
import shutil
import sys
import uuid

import pytest
from django.contrib.auth.models import Permission
from django.db import connection

from accounting.imports.operations import import_file
from accounting.imports.options import ImportOptions
from accounting.models import Source
from scheduler.models import Cluster
from tests.support.processes import ROOT
from tests.support.site import GRID_ENGINE_SAMPLE
from tests.support.template import fill_mariadb, migrated, migrated_sqlite, new_database

# A browser, or an installation that runs as processes of its own.
_FULL_FIXTURES = {"page", "site_template"}


def _databases(item):
    """Return the kinds of database on which a test runs."""
    if item.get_closest_marker("mysql"):
        return {"mysql"}
    return {"mysql", "sqlite"} if item.get_closest_marker("both") else {"sqlite"}


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "both: runs on SQLite and on MariaDB; unmarked tests run on SQLite alone"
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if _FULL_FIXTURES.intersection(item.fixturenames):
            item.add_marker("full")
    config.hook.pytest_deselected(items=[item for item in items if connection.vendor not in _databases(item)])
    items[:] = [item for item in items if connection.vendor in _databases(item)]
    yield
    # Files that wait for servers go first, or one of them would end the run alone with the cores idle.
    slow = {item.path for item in items if _FULL_FIXTURES.intersection(item.fixturenames)}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    """It starts from a copy, since migrating takes longer than most tests."""
    if connection.vendor == "sqlite":
        shutil.copy(migrated_sqlite(), connection.settings_dict["NAME"])
    else:
        with django_db_blocker.unblock():
            fill_mariadb(new_database(name := f"test_{uuid.uuid4().hex}"))
        connection.close()
        connection.settings_dict["NAME"] = name


@pytest.fixture
def page(monkeypatch):
    """A page in the system's Chromium. An error in a page's script fails the test."""
    from playwright.sync_api import expect, sync_playwright

    # Playwright keeps an event loop in this thread, which Django mistakes for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH. bin/test --all installs it."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        # Both passes of the suite share the cores, so a page can take far longer than the default 5 s.
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors


@pytest.fixture(scope="session")
def site_template():
    """Gives a site for as long as a `with` block lasts, to a fixture that outlives one test."""
    return migrated


@pytest.fixture
def site(tmp_path, site_template, django_db_blocker):
    """A separate installation, with an empty database of the kind under test."""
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
    """Makes records and their steps fall into different batches, as they do in a large file."""
    monkeypatch.setattr("scheduler.reading.text.BLOCK_LINES", 17)


@pytest.fixture
def samples(db):
    """Grid Engine's sample in the cluster `ge`, and Slurm's in `orion`."""
    import_file(path=GRID_ENGINE_SAMPLE, options=ImportOptions(cluster="ge"))
    import_file(path=ROOT / "tests/samples/slurm/late/sacct-narrow.txt", options=ImportOptions())


@pytest.fixture
def log_in_with(client, django_user_model):
    """Logs `client` in as a member of staff who has just these permissions, for every group."""

    def log_in(*codenames):
        user = django_user_model.objects.create_user("clerk", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=[*codenames, "see_all_groups"]))
        client.force_login(user)
        return user

    return log_in


@pytest.fixture
def folder(tmp_path, settings):
    """An allowed folder."""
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
    """Installs and allows a stand-in for a scheduler's program, written in Python."""

    def install(name, code):
        path = tmp_path / name
        path.write_text(f"#!{sys.executable} -IS\nimport os, sys, time\n{code}\n")
        path.chmod(0o755)
        settings.SOURCE_PROGRAMS = [*settings.SOURCE_PROGRAMS, str(path)]
        return path

    return install
