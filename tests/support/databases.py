"""Ways to spend less time on filling the test database."""

import itertools
from functools import wraps

import pytest
from django.core.cache import caches
from django.db import connection, transaction
from django.utils import timezone


def by_turns(*cases):
    """Run every other case on MariaDB and the rest on SQLite, for cases too slow to run on both."""
    marks = itertools.cycle([(), pytest.mark.mysql])
    return [pytest.param(*(case if isinstance(case, tuple) else [case]), marks=next(marks)) for case in cases]


def built_once(build):
    """Decorate a function or fixture that only fills the database, so that later calls copy its rows.

    The copy is made only on SQLite, for the same arguments, day and time zone, and into a database that holds
    what it held before the first call. Arguments that are functions, such as the fixture `file`, don't count,
    and neither do users if `build` adds none. Don't call the function after patching what it runs.
    """
    builds = {}

    @wraps(build)
    def build_or_copy(*arguments, **fixtures):
        if connection.vendor != "sqlite":
            build(*arguments, **fixtures)
            return
        values = tuple(each for each in (*arguments, *fixtures.values()) if not callable(each))
        known = builds.setdefault((values, timezone.localdate(), timezone.get_default_timezone_name()), [])
        present = _rows()
        for before, written in known:
            if all(present[table] == rows for table, rows in before.items()):
                _replace(written)
                return
        build(*arguments, **fixtures)
        written = {table: rows for table, rows in _rows().items() if rows != present[table]}
        if "auth_user" not in written:
            del present["auth_user"]
        known.append((present, written))

    return build_or_copy


def _rows():
    tables = connection.introspection.table_names()
    return {table: connection.connection.execute(f"SELECT * FROM `{table}`").fetchall() for table in tables}


def _replace(tables):
    with transaction.atomic():
        for table, rows in tables.items():
            connection.connection.execute(f"DELETE FROM `{table}`")
            if rows:
                marks = ", ".join("?" * len(rows[0]))
                connection.connection.executemany(f"INSERT INTO `{table}` VALUES ({marks})", rows)
    # The copies have the same stamps, and an earlier test may have changed its rows without changing those.
    caches["results"].clear()
