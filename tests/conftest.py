"""Chooses the tests that run on the database at hand, and their order."""

import pytest
from django.db import connection

pytest_plugins = ["tests.support.fixtures"]

# A browser, or an installation that runs as processes of its own.
_FULL_FIXTURES = {"browser", "site_template"}


def _databases(item):
    """Return the kinds of database on which a test runs."""
    if item.get_closest_marker("mysql"):
        return {"mysql"}
    return {"mysql", "sqlite"} if item.get_closest_marker("both") else {"sqlite"}


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if _FULL_FIXTURES.intersection(item.fixturenames):
            item.add_marker("full")
    config.hook.pytest_deselected(items=[item for item in items if connection.vendor not in _databases(item)])
    items[:] = [item for item in items if connection.vendor in _databases(item)]
    yield
    # Files that wait for servers or take long go first, or one of them would end the run alone.
    slow = {item.path for item in items if item.get_closest_marker("full")}
    items.sort(key=lambda item: (item.path not in slow, not item.nodeid.startswith("tests/system/")))
