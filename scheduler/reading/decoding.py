"""Turns bytes into text, for every reader."""

import codecs
import re

import webencodings
from yelp_encodings import internet

from scheduler.limits import Refused

# The libraries choose the encoding: a byte order mark's, else UTF-8 or Windows-1252 for each piece.
_UNMARKED = webencodings.Encoding("internet", internet.codec_map["internet"])
# Schedulers copy users' bytes as they come, so each stretch outside ASCII is a piece of its own.
_PIECE = re.compile(rb"[\0-\x7f]*+[\x80-\xff]*+.?", re.DOTALL)
_OUTSIDE_ASCII = bytes(range(128, 256))
_AT_ONCE = 2**14


class Decoder:
    """Takes a file in blocks, cut anywhere. Raises `Refused` for damaged UTF-16."""

    def __init__(self) -> None:
        self._decoder = webencodings.IncrementalDecoder(_UNMARKED, errors="strict")
        self._rest = b""

    @property
    def is_wide(self) -> bool:
        """Whether a newline takes more than one byte."""
        return self._decoder.encoding not in (None, _UNMARKED)

    def decode(self, data: bytes, *, final: bool = False) -> str:
        if self._decoder.encoding is None:
            # A file that is marked as UTF-8 can have stray bytes too.
            data = data.removeprefix(codecs.BOM_UTF8)
        size = len(data) + 1 if data.isascii() else _AT_ONCE
        try:
            parts = [self._part(data[at : at + size]) for at in range(0, len(data), size)]
            if final:
                parts.append(self._decoder.decode(self._rest, final=True))
        except UnicodeDecodeError as error:
            raise Refused(f"The text is damaged or cut short ({error.encoding}: {error.reason}).") from error
        return "".join(parts)

    def _part(self, data: bytes) -> str:
        data = self._rest + data
        whole = data.rstrip(_OUTSIDE_ASCII) if len(self._rest) < _AT_ONCE else data
        self._rest = data[len(whole) :]
        return "".join(map(self._decoder.decode, [whole] if whole.isascii() else _PIECE.findall(whole)))
