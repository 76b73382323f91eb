import itertools
import shutil

import pytest
from django.db import connection
from playwright.sync_api import sync_playwright

from tests.support.template import Template

_DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "site"}


def _databases(item):
    """The kinds of database on which a test runs. One that needs none, or a browser, runs with SQLite."""
    for vendor in ("mysql", "sqlite"):
        if item.get_closest_marker(vendor):
            return {vendor}
    if "page" in item.fixturenames:
        return {"sqlite"}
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
        page.set_default_timeout(120_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors


@pytest.fixture(scope="session")
def site_template(tmp_path_factory, django_db_blocker):
    """Migrating takes seconds, so it is done once and the result copied."""
    with django_db_blocker.unblock():
        template = Template(tmp_path_factory.mktemp("template"))
    yield template
    with django_db_blocker.unblock():
        template.drop()


@pytest.fixture
def site(tmp_path, site_template, django_db_blocker):
    """A separate installation, with an empty database of the kind under test."""
    with django_db_blocker.unblock(), site_template.copy(tmp_path) as site:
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
    monkeypatch.setattr("scheduler.text.BLOCK_LINES", 17)
