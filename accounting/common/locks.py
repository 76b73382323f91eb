"""Locks, and how long to wait for them and for the database's own.

A lock ends with its process or connection, so a killed holder leaves none behind. A request waits briefly,
and a command for as long as it takes. A worker's task gives way, and is started again later.
"""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path

from django.db import Error, OperationalError, connection
from django.http import HttpRequest, HttpResponse
from filelock import FileLock, Timeout

from scheduler.models import Cluster

REQUEST_SECONDS = 2.0
# MySQL's codes for a lock that was not had in time, and for a deadlock.
_BUSY_CODES = (1205, 1213)
_seconds: ContextVar[float | None] = ContextVar("seconds", default=None)
_gives_way: ContextVar[bool] = ContextVar("gives_way", default=False)


class Busy(Exception):
    """A lock was not had in time."""


def is_busy(error: BaseException) -> bool:
    return isinstance(error, Busy) or (
        isinstance(error, OperationalError)
        and ("database is locked" in str(error) or any(code in error.args for code in _BUSY_CODES))
    )


@contextmanager
def at_most(limit: float | None) -> Iterator[None]:
    """Wait no longer than `limit` seconds for any lock, or without a limit if that is None."""
    token = _seconds.set(limit)
    _tell_the_database()
    try:
        yield
    finally:
        _seconds.reset(token)
        _tell_the_database()


def answer_promptly(respond: Callable[[HttpRequest], HttpResponse], request: HttpRequest) -> HttpResponse:
    """Answer a request, and wait no longer than `REQUEST_SECONDS` for any lock."""
    token = _seconds.set(REQUEST_SECONDS)
    _tell_the_database()
    try:
        response = respond(request)
    finally:
        _seconds.reset(token)
    # Lifting the limit takes a trip to MySQL, and only a download goes on using the connection.
    if response.streaming or connection.vendor == "sqlite":
        _tell_the_database()
    return response


@contextmanager
def unless_busy() -> Iterator[None]:
    """Leave the enclosed write out if the database is busy."""
    try:
        with at_most(0.1):
            yield
    except OperationalError as error:
        if not is_busy(error):
            raise


@contextmanager
def giving_way() -> Iterator[None]:
    """Raise `Busy` in place of waiting for a cluster or for a passing lock, whatever `at_most` says."""
    token = _gives_way.set(True)
    try:
        yield
    finally:
        _gives_way.reset(token)


def is_giving_way() -> bool:
    return _gives_way.get()


def give_way_to(*clusters: str) -> None:
    """Raise `Busy` now if work for these clusters would have to give way later."""
    for name in clusters if is_giving_way() else ():
        with cluster_lock(name):
            pass


@contextmanager
def repeatable() -> Iterator[None]:
    """Let work that can be cut off anywhere give way to the database's own locks too."""
    if not is_giving_way():
        yield
        return
    _give_way_to_the_writer()
    try:
        with at_most(1):
            yield
    except OperationalError as error:
        if is_busy(error):
            raise Busy from error
        raise


@contextmanager
def unrepeatable(work: str = "") -> Iterator[None]:
    """Give way only before work that must record what it has done, such as sending mail.

    Tasks that name the same `work` would wait at each other's rows, so they run one at a time.
    """
    _give_way_to_the_writer()
    with _lock(work, wait=True, may_give_way=True) if work and is_giving_way() else nullcontext():
        yield


def _give_way_to_the_writer() -> None:
    if connection.vendor == "sqlite":
        give_way_to("")


def _tell_the_database() -> None:
    # A database that can't be reached fails again, and better, where it is used.
    with suppress(Error), connection.wrap_database_errors:
        connection.ensure_connection()
        limit = _seconds.get()
        if connection.vendor == "sqlite":
            limit = limit or connection.settings_dict["OPTIONS"]["timeout"]
            connection.connection.execute(f"PRAGMA busy_timeout = {int(limit * 1000)}")
        else:
            # A dump can lock whole tables for long. The server's own limit for a row is short.
            seconds = math.ceil(limit) if limit else "DEFAULT"
            rows = f", innodb_lock_wait_timeout = {seconds}" if is_giving_way() else ""
            connection.connection.query(f"SET lock_wait_timeout = {seconds}{rows}")


def cluster_lock(name: str, *, wait: bool = True) -> AbstractContextManager[bool]:
    """Make the writers of one cluster wait their turn."""
    # SQLite has one writer anyway.
    return _lock(
        "writer" if connection.vendor == "sqlite" else f"cluster-{name}", wait=wait, may_give_way=True
    )


def try_lock(work: str) -> AbstractContextManager[bool]:
    """Take the lock for some work without waiting, and tell whether that succeeded."""
    return _lock(work, wait=False, reentrant=False)


def one_writer(work: str) -> AbstractContextManager[object]:
    """Make transactions take turns that check what is stored before they add to it. SQLite's do anyway."""
    return nullcontext() if connection.vendor == "sqlite" else _lock(work, wait=True)


@contextmanager
def passing_lock(work: str) -> Iterator[None]:
    """Wait for the lock of some work that is done only once, and leave no file of it behind."""
    with _lock(work, wait=True, reentrant=False, may_give_way=True):
        try:
            yield
        finally:
            forget(work)


def forget(work: str) -> None:
    """Remove the lock file of work that is done for good."""
    if connection.vendor == "sqlite":
        Path(_path(work)).unlink(missing_ok=True)


@contextmanager
def all_clusters_locked() -> Iterator[set[int]]:
    """Wait for every import, and for whoever else holds all clusters. Yield the clusters' ids."""
    with ExitStack() as locks:
        # No cluster has the empty name, so this lock exists even before the first cluster does.
        locks.enter_context(cluster_lock(""))
        clusters = dict(Cluster.objects.values_list("pk", "name"))
        for name in sorted(clusters.values()):
            locks.enter_context(cluster_lock(name))
        yield set(clusters)


@contextmanager
def _lock(name: str, *, wait: bool, reentrant: bool = True, may_give_way: bool = False) -> Iterator[bool]:
    path, blocks = _path(name), wait and not (may_give_way and is_giving_way())
    with ExitStack() as held:
        if connection.vendor == "sqlite":
            is_held = False
            with suppress(Timeout):
                lock = FileLock(path, is_singleton=reentrant)
                is_held = bool(held.enter_context(lock.acquire(_seconds.get(), blocking=blocks)))
        else:
            # Lock names are short, and shared by all databases of the server.
            key = hashlib.sha256(path.encode()).hexdigest()[:48]
            limit = _seconds.get() if blocks else 0
            call = f"GET_LOCK(%s, {60 if limit is None else math.ceil(limit)})"
            while not (is_held := _succeeds(call, key)) and limit is None:
                pass
            if is_held:
                held.callback(_release, key)
        if wait and not is_held:
            raise Busy
        yield is_held


def _path(name: str) -> str:
    return f"{connection.settings_dict['NAME']}.{name}.lock"


def _release(key: str) -> None:
    with suppress(Error):
        _succeeds("RELEASE_LOCK(%s)", key)


def _succeeds(call: str, key: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {call}", [key])
        return cursor.fetchone() == (1,)
