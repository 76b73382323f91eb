import sqlite3
from contextlib import chdir, closing
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.utils import timezone

from tests.manual import scenes
from tests.manual.reader import Reader
from tests.support.manual import examples_of
from tests.support.template import migrated_sqlite

TODAY = datetime(2026, 4, 10, 10, tzinfo=UTC)


def _copy():
    connection.ensure_connection()
    connection.connection.backup(copy := sqlite3.connect(":memory:"))
    return copy


def _put_back(copy):
    connection.ensure_connection()
    copy.backup(connection.connection)


@pytest.fixture(scope="session")
def stages(django_db_setup, django_db_blocker, tmp_path_factory):
    """Copies of the database before each step of the tour, by the step's command, and at its end."""
    scenes.lay_out_a_checkout(folder := tmp_path_factory.mktemp("tour"))
    with django_db_blocker.unblock(), chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(timezone, "now", lambda: TODAY)
        before, copies = _copy(), {}
        try:
            # Earlier tests may have used up ids that the manual shows.
            with closing(sqlite3.connect(f"file:{migrated_sqlite()}?immutable=1", uri=True)) as new:
                _put_back(new)
            for example in examples_of("docs/tour.md"):
                if example.arguments:
                    copies[example.arguments[0][0]] = _copy()
                Reader().follow(example)
            scenes.add_users()
            copies["end"] = _copy()
        finally:
            _put_back(before)
    return copies


@pytest.fixture
def start_at(stages, django_db_blocker, tmp_path, monkeypatch, settings):
    """Gives the test the tour's site at a stage. Commands commit there, as they do on a real site."""

    def refuse(address):
        pytest.fail("This command needs a server. List it in ELSEWHERE, with the test that runs it.")

    scenes.lay_out_a_checkout(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(timezone, "now", lambda: TODAY)
    monkeypatch.setattr("accounting.management.server.require_free", refuse)
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    settings.SOURCE_FOLDERS = []
    with django_db_blocker.unblock():
        before = _copy()
        yield lambda stage="end": _put_back(stages[stage])
        _put_back(before)
