"""The ways in which a call to a source can fail, and the limits on what one call may cost."""

import time
from typing import IO

from django.conf import settings

MOST_BYTES = 2**31
PIECE = 2**16


class Failed(Exception):
    """A source gave no usable answer. The message is for staff, and holds no secret."""


class NotFound(Failed):
    """A service does not have the path that was asked for."""


class NotAllowed(Failed):
    """A source's field asks for more than the settings allow."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Deadline:
    def __init__(self) -> None:
        self._end = time.monotonic() + settings.SOURCE_SECONDS

    def left(self) -> float:
        """Return the seconds that are left, or raise `Failed` once there are none."""
        if (left := self._end - time.monotonic()) <= 0:
            raise self.missed()
        return left

    def missed(self) -> Failed:
        return Failed(f"It took longer than {settings.SOURCE_SECONDS} seconds (HPCREPORT_SOURCE_SECONDS).")


def append(output: IO[bytes], piece: bytes) -> None:
    if output.tell() + len(piece) > MOST_BYTES:
        raise Failed("The output is larger than the limit of 2 GiB.")
    output.write(piece)


def short_text(output: IO[bytes]) -> str | None:
    """Return all of the output, or None if it is long."""
    output.seek(0)
    text = output.read(4097)
    return text.decode(errors="replace") if len(text) <= 4096 else None
