"""Makes the writers of one cluster wait their turn."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.db import Error, connection
from filelock import BaseFileLock, FileLock, Timeout

from scheduler.models import Cluster


@contextmanager
def cluster_lock(name: str) -> Iterator[None]:
    """Ends with its process or connection, so a killed import leaves no lock behind."""
    if connection.vendor == "sqlite":
        # SQLite has one writer anyway.
        with _file_lock():
            yield
        return
    key = _key(name)
    with connection.cursor() as cursor:
        while cursor.execute("SELECT GET_LOCK(%s, 60)", [key]) and cursor.fetchone() != (1,):
            pass
    try:
        yield
    finally:
        with suppress(Error), connection.cursor() as cursor:
            cursor.execute("SELECT RELEASE_LOCK(%s)", [key])


@contextmanager
def all_clusters_locked() -> Iterator[set[int]]:
    """Waits for every import, and for whoever else holds all clusters. Gives their ids."""
    with ExitStack() as locks:
        # No cluster has the empty name, so this lock exists even before the first cluster does.
        locks.enter_context(cluster_lock(""))
        clusters = dict(Cluster.objects.values_list("pk", "name"))
        for name in sorted(clusters.values()):
            locks.enter_context(cluster_lock(name))
        yield set(clusters)


def is_locked(name: str) -> bool:
    if connection.vendor == "sqlite":
        try:
            with _file_lock().acquire(blocking=False):
                return False
        except Timeout:
            return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT IS_FREE_LOCK(%s)", [_key(name)])
        return bool(cursor.fetchone() != (1,))


def _file_lock() -> BaseFileLock:
    return FileLock(f"{connection.settings_dict['NAME']}.lock", is_singleton=True)


def _key(name: str) -> str:
    """Lock names are short, and shared by all databases of the server."""
    return hashlib.sha256(f"{connection.settings_dict['NAME']}/{name}".encode()).hexdigest()[:48]
