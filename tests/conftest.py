"""Chooses the tests that run on the database at hand, and their order."""

import gc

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


def _uses_database(item):
    return item.get_closest_marker("django_db") or "db" in item.fixturenames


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
    # Those with no database are the shortest, so they fill the end evenly.
    stored = slow | {item.path for item in items if _uses_database(item)}
    items.sort(
        key=lambda item: (
            item.path not in slow,
            not item.nodeid.startswith("tests/system/"),
            item.path not in stored,
        )
    )
    # What has been imported stays, so no collection of garbage need look through it again.
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    """Run the test as pytest would, below a frame so large that the block which holds it has room to spare.

    CPython keeps frames in blocks of 16 kB, and maps and unmaps one for each call that crosses a block's end.
    """
    return item.config.pluginmanager.getplugin("runner").pytest_runtest_protocol(item, nextitem)


pytest_runtest_protocol.__code__ = pytest_runtest_protocol.__code__.replace(co_stacksize=2**15)
