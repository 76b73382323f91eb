"""How long a request waits for a lock. Commands and tasks wait for as long as it takes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from django.db import Error, OperationalError, connection

REQUEST_SECONDS = 2.0
# MySQL's codes for a lock that was not had in time, and for a deadlock.
_BUSY_CODES = (1205, 1213)
_seconds: ContextVar[float | None] = ContextVar("seconds", default=None)


class Busy(Exception):
    pass


def seconds() -> float | None:
    return _seconds.get()


def is_busy(error: BaseException) -> bool:
    return isinstance(error, Busy) or (
        isinstance(error, OperationalError)
        and ("database is locked" in str(error) or any(code in error.args for code in _BUSY_CODES))
    )


@contextmanager
def at_most(limit: float | None) -> Iterator[None]:
    token = _seconds.set(limit)
    _apply()
    try:
        yield
    finally:
        _seconds.reset(token)
        _apply()


@contextmanager
def unless_busy() -> Iterator[None]:
    """For a write that may be left out."""
    try:
        with at_most(0.1):
            yield
    except OperationalError as error:
        if not is_busy(error):
            raise


def _apply() -> None:
    # A database that can't be reached fails again, and better, where it is used.
    with suppress(Error), connection.wrap_database_errors:
        connection.ensure_connection()
        limit = seconds()
        if connection.vendor == "sqlite":
            limit = limit or connection.settings_dict["OPTIONS"]["timeout"]
            connection.connection.execute(f"PRAGMA busy_timeout = {int(limit * 1000)}")
        else:
            # A dump can lock whole tables for long. The server's own limit for a row is short.
            connection.connection.query(f"SET lock_wait_timeout = {math.ceil(limit) if limit else 'DEFAULT'}")
