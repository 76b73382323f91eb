"""Opens a file's contents, whichever way it was compressed."""

import bz2
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from scheduler.errors import Refused

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, zstd.ZstdError)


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
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"PK\x03\x04": _unzip,
}


def unpack(file: IO[bytes]) -> IO[bytes]:
    """The contents from their first byte. A plain file is returned itself."""
    file.seek(0)
    magic = file.read(6)
    file.seek(0)
    for start, opener in _OPENERS.items():
        if magic.startswith(start):
            return opener(file)
    return file
