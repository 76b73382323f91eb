import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.db import Error, connection
from filelock import FileLock, Timeout


@contextmanager
def sole_run(source_id: int) -> Iterator[bool]:
    """Whether no other run of the source is under way. A killed run leaves no lock behind."""
    name = f"{connection.settings_dict['NAME']}.source-{source_id}.lock"
    with ExitStack() as held:
        if connection.vendor == "sqlite":
            try:
                is_sole = bool(held.enter_context(FileLock(name, timeout=0)))
            except Timeout:
                is_sole = False
        else:
            key = hashlib.sha256(name.encode()).hexdigest()[:48]
            if is_sole := _succeeds("GET_LOCK(%s, 0)", key):
                held.enter_context(_releasing(key))
        yield is_sole


@contextmanager
def _releasing(key: str) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(Error):
            _succeeds("RELEASE_LOCK(%s)", key)


def _succeeds(call: str, key: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {call}", [key])
        return cursor.fetchone() == (1,)
