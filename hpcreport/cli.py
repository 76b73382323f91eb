"""The `hpcreport` program, which `manage.py` runs too."""

import atexit
import gc
import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

import django
from django.core.exceptions import ImproperlyConfigured
from django.db import InterfaceError, OperationalError

from hpcreport import __version__

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def main() -> None:
    sys.stdout, sys.stderr = _outlasting_its_reader(sys.stdout), _outlasting_its_reader(sys.stderr)
    if sys.argv[1:2] == ["version"] or "--version" in sys.argv:
        sys.stdout.write(f"hpcreport {__version__}\n")
        return
    # Starting up and loading make many objects and little garbage. Looking for it takes a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        django.setup()
        # That module imports models, which needs Django to be set up.
        from hpcreport.program import Program

        Program(sys.argv).execute()
        sys.stdout.flush()
    except (ImproperlyConfigured, OperationalError, InterfaceError, OSError) as error:
        if "--traceback" in sys.argv:
            raise
        sys.exit(f"hpcreport: {error}")


class _Output(io.FileIO):
    """A standard stream that discards all further output once a write has failed."""

    def write(self, content: "ReadableBuffer") -> int:
        try:
            return super().write(content)
        except OSError as error:
            # What is still buffered would fail once more as Python exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if isinstance(error, BrokenPipeError):
                return memoryview(content).nbytes
            raise


def _outlasting_its_reader(stream: TextIO) -> TextIO:
    """Wrap a stream so that a closed pipe is no error: a load must not stop because `head` saw enough."""
    raw = _Output(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True)
