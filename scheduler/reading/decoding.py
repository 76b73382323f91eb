"""Turns bytes into text, for every reader. Beautiful Soup's `UnicodeDammit` chooses the encoding."""

import codecs
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from scheduler.limits import Refused

if TYPE_CHECKING:
    from bs4 import UnicodeDammit

# Schedulers copy users' bytes as they come, so the library gets each stretch outside ASCII by itself.
# Given a whole line or block, it would let one stray byte change every other name.
_STRETCH = re.compile(rb"([\0-\x7f]*+)([\x80-\xff]{,1000}+[\x80-\xbf]{,3}+[\0-\x7f]?)")
_OUTSIDE_ASCII = bytes(range(128, 256))
_AT_ONCE = 2**14


@lru_cache(maxsize=4096)
def _read(data: bytes) -> "UnicodeDammit":
    # Importing it takes a tenth of a second, and most files are all ASCII.
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, ["utf-8", "windows-1252", "latin-1"])


class Decoder:
    """A decoder for one file's blocks, which may be cut anywhere. It raises `Refused` for damaged UTF-16."""

    def __init__(self, start: bytes) -> None:
        marked = "" if start[:4].isascii() else _read(start[:8]).detector.sniffed_encoding
        # A newline takes more than one byte in these.
        self.is_wide = marked in ("utf-16le", "utf-16be")
        self._wide, self._rest = codecs.getincrementaldecoder("utf-16")(), b""

    def decode(self, data: bytes, *, final: bool = False) -> str:
        if self.is_wide:
            try:
                return self._wide.decode(data, final)
            except UnicodeDecodeError as error:
                raise Refused(f"The text is damaged or cut short (UTF-16: {error.reason}).") from error
        size = len(data) + 1 if data.isascii() else _AT_ONCE
        starts = range(0, len(data) + 1, size)
        return "".join(self._part(data[at : at + size], final=final and at == starts[-1]) for at in starts)

    def _part(self, data: bytes, *, final: bool) -> str:
        data = self._rest + data
        # The last stretch may go on in the next part.
        whole = data if final or len(self._rest) > _AT_ONCE else data.rstrip(_OUTSIDE_ASCII)
        self._rest = data[len(whole) :]
        if whole.isascii():
            return whole.decode()
        return "".join(
            plain.decode() + (_read(other).unicode_markup or "") if other else plain.decode()
            for plain, other in _STRETCH.findall(whole)
        )
