"""Opens a file's contents, whichever way it was compressed."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from scheduler.limits import Refused

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, zstd.ZstdError)


def refusal(error: Exception) -> Refused:
    """Explain one of the errors in `DAMAGE`. The libraries tell a lack of memory only in words."""
    if isinstance(error, lzma.LZMAError | zstd.ZstdError) and "memory" in str(error).lower():
        return Refused(
            "Unpacking it needs more memory than the limit of 256 MiB for xz and 128 MiB for zstd. "
            "Unpack it first, or compress it with the default settings."
        )
    return Refused(f"The file is damaged or cut short: {error}")


class _Streams(io.RawIOBase):
    """Reads the streams of an xz or bzip2 file. `lzma.open` and `bz2.open` stop silently at a damaged one."""

    def __init__(
        self, file: IO[bytes], start: Callable[[], lzma.LZMADecompressor | bz2.BZ2Decompressor]
    ) -> None:
        self._file, self._start, self._stream = file, start, start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            packed = b""
            if self._stream.eof:
                # Another stream may follow, after padding.
                packed = self._stream.unused_data.lstrip(b"\0")
                while not packed and (more := self._file.read(2**16)):
                    packed = more.lstrip(b"\0")
                if not packed:
                    return 0
                self._stream = self._start()
            elif self._stream.needs_input and not (packed := self._file.read(2**16)):
                raise EOFError("it ends in the middle of its compressed data")
            data = self._stream.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _unzip(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [member for member in archive.infolist() if not member.is_dir()]
    if "[Content_Types].xml" in archive.namelist():
        raise Refused("This is an Office document. Load the scheduler's own output, or save it as CSV.")
    if len(members) != 1:
        raise Refused(f"This zip archive holds {len(members)} files. Unpack it and load the folder.")
    try:
        return archive.open(members[0])
    except (RuntimeError, NotImplementedError) as error:
        raise Refused(f"This zip archive cannot be opened: {error}") from error


_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": lambda file: io.BufferedReader(_Streams(file, bz2.BZ2Decompressor)),
    # A file can ask for up to 4 GiB, while `xz -9` needs 65 MiB.
    b"\xfd7zXZ\0": lambda file: io.BufferedReader(
        _Streams(file, lambda: lzma.LZMADecompressor(memlimit=2**28))
    ),
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"PK\x03\x04": _unzip,
}


def unpack(file: IO[bytes]) -> IO[bytes]:
    """Open the contents at their first byte. A plain file is returned itself."""
    file.seek(0)
    magic = file.read(6)
    file.seek(0)
    for start, opener in _OPENERS.items():
        if magic.startswith(start):
            return opener(file)
    return file
