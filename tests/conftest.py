import os
import shutil
import uuid
from urllib.parse import urlsplit

import pytest
from django.db import connection
from playwright.sync_api import sync_playwright

from tests.support.site import Site

_DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "site"}


def _databases(item):
    """The kinds of database on which a test runs. One that needs none runs once, with SQLite."""
    for vendor in ("mysql", "sqlite"):
        if item.get_closest_marker(vendor):
            return {vendor}
    if item.get_closest_marker("django_db") or _DATABASE_FIXTURES.intersection(item.fixturenames):
        return {"mysql", "sqlite"}
    return {"sqlite"}


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if connection.vendor not in _databases(item)])
    items[:] = [item for item in items if connection.vendor in _databases(item)]


@pytest.fixture
def page(monkeypatch):
    """A page in the system's Chromium. An error in a page's script fails the test."""
    # Playwright keeps an event loop in this thread, which Django mistakes for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH. bin/test installs it."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors


@pytest.fixture
def site(tmp_path, django_db_blocker):
    """A separate installation, with an empty database of the kind under test."""
    if connection.vendor == "sqlite":
        yield Site(tmp_path)
        return
    name = f"test_site_{uuid.uuid4().hex}"
    url = urlsplit(os.environ["HPCREPORT_DATABASE_URL"])._replace(path=name).geturl()
    with django_db_blocker.unblock(), connection._nodb_cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name}")
        site = Site(tmp_path, DATABASE_URL=url)
        site.run("migrate")
        yield site
        cursor.execute(f"DROP DATABASE {name}")
