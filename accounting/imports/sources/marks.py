"""Marks that know a file by its contents, so that it is found again under any name, copied or compressed."""

import hashlib
import io
import os
from collections.abc import Iterable
from typing import IO, Any, NamedTuple

from scheduler import limits

_SAMPLE = 4096


class Mark(NamedTuple):
    """The point up to which one file has been read."""

    stamp: str = ""  # the file's state when nothing was left to read
    offset: int = 0
    line: int = 1
    digest: str = ""
    refusal: str = ""


def stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}/{status.st_size}/{status.st_mtime_ns}"


def digest(file: IO[bytes], offset: int) -> str:
    """Hash the first bytes and those before the offset. Reading all would cost more as the file grows."""
    size = min(_SAMPLE, offset)
    samples = (os.pread(file.fileno(), size, start) for start in (0, offset - size))
    return hashlib.sha256(b"".join(samples)).hexdigest()


def furthest(marks: Iterable[Mark], file: IO[bytes], size: int) -> Mark:
    fitting = sorted((mark for mark in marks if 0 < mark.offset <= size), key=lambda mark: -mark.offset)
    return next((mark for mark in fitting if mark.digest == digest(file, mark.offset)), Mark())


def whole_lines(file: IO[bytes], start: int, size: int) -> tuple[int, int]:
    """Return where the last whole line after `start` ends, and how many lines there are."""
    end, count = start, 0
    for at in range(start, size, limits.LINE_BYTES):
        piece = os.pread(file.fileno(), min(limits.LINE_BYTES, size - at), at)
        if newlines := piece.count(b"\n"):
            end, count = at + piece.rfind(b"\n") + 1, count + newlines
    return end, count


def part(file: IO[bytes], start: int, end: int) -> IO[bytes]:
    return io.BufferedReader(_Part(file.fileno(), start, end - start))


class _Part(io.RawIOBase):
    def __init__(self, descriptor: int, start: int, size: int) -> None:
        self._descriptor, self._start, self._size, self._at = descriptor, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        wanted = max(0, min(len(buffer), self._size - self._at))
        data = os.pread(self._descriptor, wanted, self._start + self._at)
        if wanted and not data:
            raise OSError("it was truncated while it was being read")
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
