"""Results that are kept on disk under keys made from their inputs and the code, and so are never stale."""

import hashlib
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

import polars as pl
from django.core.cache import caches

K = TypeVar("K")
V = TypeVar("V")
_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()


def digest(*parts: object) -> str:
    """Return a hash of the parts' `repr`, which stays the same from one release to the next."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _code_version() -> str:
    """Hash the source itself, since a checkout changes without a new version number."""
    root = Path(__file__).parents[2]
    # Python and polars decide what a pickle looks like.
    code = hashlib.sha256(f"{sys.version} {pl.__version__}".encode())
    for package in ("accounting", "scheduler"):
        for path in sorted((root / package).rglob("[!.]*.py"), key=str):
            code.update(path.read_bytes())
    return code.hexdigest()


# Taken at start-up: after an update, a server that still runs the old code must not write under the new keys.
_CODE_VERSION = _code_version()


def remember(
    inputs: Mapping[K, object], work_out: Callable[[list[K]], Mapping[K, V]], *, keep_if: Callable[[], bool]
) -> dict[K, V]:
    """Return the result for each name in `inputs`, and work out in one call those that are not yet kept.

    `inputs` maps a name, such as a month, to all that its result depends on. A name that `work_out` leaves
    out has no result. New results are kept only if `keep_if` then finds that the inputs still hold.
    """
    keys = {name: digest(_CODE_VERSION, parts) for name, parts in inputs.items()}
    kept: dict[str, V] = {}
    # After an import, all of a server's threads miss the same keys.
    with _locks.setdefault(digest(*keys.values()), threading.Lock()):
        # Another user of the machine may own the folder, or the disk may be full.
        with suppress(OSError):
            kept = caches["results"].get_many(keys.values())
        if missing := [name for name, key in keys.items() if key not in kept]:
            new = {keys[name]: result for name, result in work_out(missing).items()}
            if new and keep_if():
                with suppress(OSError):
                    caches["results"].set_many(new)
            kept |= new
    return {name: kept[key] for name, key in keys.items() if key in kept}


def forget_all() -> None:
    """Delete every kept result."""
    with suppress(OSError):
        caches["results"].clear()
