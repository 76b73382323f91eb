"""Results that are kept on disk under keys made from their inputs and the code, and so are never stale."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from django.conf import settings
from django.core.cache import caches
from filelock import FileLock

K = TypeVar("K")
V = TypeVar("V")
_only_kept = ContextVar("only_kept", default=False)


class _NotKept(Exception):
    pass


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
    kept: dict[str, V] = _kept(keys.values())
    if lacking := [key for key in keys.values() if key not in kept]:
        if _only_kept.get():
            raise _NotKept
        with _turn(digest(*lacking)):
            kept |= _kept(lacking)
            if missing := [name for name, key in keys.items() if key not in kept]:
                new = {keys[name]: result for name, result in work_out(missing).items()}
                if new and keep_if():
                    with suppress(OSError):
                        caches["results"].set_many(new)
                kept |= new
    return {name: kept[key] for name, key in keys.items() if key in kept}


def remember_one(inputs: object, work_out: Callable[[], V], *, keep_if: Callable[[], bool]) -> V:
    """Return a single result, as `remember` does."""
    return remember({0: inputs}, lambda _: {0: work_out()}, keep_if=keep_if)[0]


def if_kept(read: Callable[[], V]) -> V | None:
    """Return what a function gives, or None as soon as it asks for a result that is not kept."""
    token = _only_kept.set(True)
    try:
        return read()
    except _NotKept:
        return None
    finally:
        _only_kept.reset(token)


def _kept(keys: Iterable[str]) -> dict[str, Any]:
    # Another user of the machine may own the folder, or the disk may be full.
    with suppress(OSError):
        return caches["results"].get_many(keys)
    return {}


@contextmanager
def _turn(work: str) -> Iterator[None]:
    """Wait for whoever does the same work. After an import, all threads and processes miss the same keys."""
    path = Path(str(settings.CACHES["results"]["LOCATION"]), f"{work}.lock")
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(0o700, exist_ok=True)
            held.enter_context(FileLock(path))
            held.callback(_remove, path)
        yield


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def forget_all() -> None:
    """Delete every kept result."""
    with suppress(OSError):
        caches["results"].clear()
