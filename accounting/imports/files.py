"""The file of one import: its bytes as they stood when it was opened, and their checksums."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.core.files import File

from scheduler import limits
from scheduler.limits import Refused
from scheduler.reading.text import Text

_PIECE = 2**20


class SourceFile:
    """An open accounting file. A scheduler may append to it, so every pass stops at its first size."""

    def __init__(self, file: IO[bytes], *, modified_at: int, first_line: int = 1) -> None:
        self.stream = file
        # Above 1 where these bytes are the new part of a longer file.
        self.first_line = first_line
        self.size = file.seek(0, os.SEEK_END)
        self.modified_at = modified_at

    def text(self, *, offset: int = 0, first_line: int = 1) -> Text:
        return Text(self.stream, size=self.size, offset=offset, first_line=first_line)

    def as_upload(self, name: str) -> "File[bytes]":
        return File(self.stream, name=name)

    def checksums(self, sizes: Iterable[int]) -> dict[int, str]:
        """Return the SHA-256 of the whole file and of its first so many bytes, from one pass."""
        self.stream.seek(0)
        digest, done, found = hashlib.sha256(), 0, {}
        for size in sorted({self.size, *(size for size in sizes if size < self.size)}):
            while done < size and (piece := self.stream.read(min(_PIECE, size - done))):
                digest.update(piece)
                done += len(piece)
            found[size] = digest.hexdigest()
        return found

    def end_of_last_line(self) -> int | None:
        start = max(0, self.size - limits.LINE_BYTES)
        self.stream.seek(start)
        newline = self.stream.read(self.size - start).rfind(b"\n")
        return start + newline + 1 if newline >= 0 else None


@contextmanager
def opened(path: Path) -> Iterator[SourceFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise Refused(f"It cannot be read: {error.strerror}.") from error
    with file, rereadable(file, modified_at=int(path.stat().st_mtime)) as source:
        yield source


@contextmanager
def rereadable(file: IO[bytes], *, modified_at: int) -> Iterator[SourceFile]:
    """Wrap a stream as a `SourceFile`. A pipe is copied first, since the file is read more than once."""
    if file.seekable():
        yield SourceFile(file, modified_at=modified_at)
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        yield SourceFile(copy, modified_at=modified_at)
