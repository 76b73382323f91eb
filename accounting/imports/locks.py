"""Makes the writers of one cluster wait their turn."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection
from filelock import FileLock


@contextmanager
def cluster_lock(name: str) -> Iterator[None]:
    """Ends with its process or connection, so a killed import leaves no lock behind."""
    if connection.vendor == "sqlite":
        # SQLite has one writer anyway.
        with FileLock(f"{connection.settings_dict['NAME']}.lock", is_singleton=True):
            yield
        return
    # Lock names are short, and shared by all databases of the server.
    key = hashlib.sha256(f"{connection.settings_dict['NAME']}/{name}".encode()).hexdigest()[:48]
    with connection.cursor() as cursor:
        while cursor.execute("SELECT GET_LOCK(%s, 60)", [key]) and cursor.fetchone() != (1,):
            pass
    try:
        yield
    finally:
        with suppress(Error), connection.cursor() as cursor:
            cursor.execute("SELECT RELEASE_LOCK(%s)", [key])
