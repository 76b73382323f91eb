"""A file as text and as blocks of numbered lines, and what tells one kind of text from another."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import IO

import polars as pl

from scheduler import limits
from scheduler.limits import Refused
from scheduler.reading import compression
from scheduler.reading.batches import Batch, Reject
from scheduler.reading.decoding import Decoder

HEAD_BYTES = 2**18
# A file of this size is one block.
SHORT_BYTES = 2**21
BLOCK_BYTES = 2**24
BLOCK_LINES = 100_000
_TOO_LONG = "the line is longer than the limit of 1 MiB"
Block = tuple[pl.DataFrame, list[Reject]]


class Text:
    """One pass over a file. `size` and `offset` apply to a plain file, which may be growing."""

    def __init__(self, file: IO[bytes], *, size: int, offset: int = 0, first_line: int = 1) -> None:
        try:
            self._stream = compression.unpack(file)
        except compression.DAMAGE as error:
            raise compression.refusal(error) from error
        self._left = size - offset if self._stream is file else None
        if offset:
            file.seek(offset)
        start = self._read(HEAD_BYTES)
        if start[257:262] == b"ustar":
            raise Refused("This is a tar archive. Unpack it and load the folder.")
        self._decoder = Decoder(start)
        self._start = self._decoder.decode(start)
        if self._start[:4].count("\0") == 2:
            raise Refused("This looks like UTF-32, or UTF-16 with no byte order mark. Save it as UTF-8.")
        self._only_returns = "\n" not in self._start and "\r" in self._start
        self.head = self._with_newlines(self._start)
        # Byte offsets fall on line starts only in a plain file with one-byte newlines.
        self.seekable = self._stream is file and not self._decoder.is_wide and not self._only_returns
        self.next_line = first_line
        self.unterminated_line: int | None = None
        self.held_back = False

    def whole(self) -> str | None:
        """Return the text if it is all in the first block. This ends the pass."""
        text = next(self.chunks())
        return None if self._read(1) or self._decoder.decode(b"", final=True) else self._with_newlines(text)

    def chunks(self, size: int = 0) -> Iterator[str]:
        yield self._start + self._decoder.decode(self._read(min(BLOCK_BYTES, SHORT_BYTES - HEAD_BYTES)))
        blank = 0
        while data := self._read(size or BLOCK_BYTES):
            chunk = self._decoder.decode(data)
            blank = blank + len(data) if chunk.isspace() else 0
            if blank >= BLOCK_BYTES:
                raise Refused("The file has nothing but blank lines for over 16 MiB.")
            yield chunk
        yield self._decoder.decode(b"", final=True)

    def blocks(self, size: int = 0) -> Iterator[Block]:
        """Yield frames of `line` and `text`, each with the lines that were too long for it.

        Each is from `size` bytes of the file, or else from `BLOCK_BYTES`.
        """
        rest = ""
        for chunk in self.chunks(size):
            whole, newline, rest = self._with_newlines(rest + chunk).rpartition("\n")
            if newline:
                yield from self._numbered(whole)
            if len(rest) > BLOCK_BYTES // 2:
                raise Refused(f"Line {self.next_line} is far longer than the limit of 1 MiB.")
        if rest:
            self.unterminated_line = self.next_line
            yield from self._numbered(rest.removesuffix("\r"))

    def lines(self, rejects: list[Reject]) -> Iterator[tuple[int, str]]:
        for block, too_long in self.blocks():
            rejects += too_long
            yield from block.iter_rows()

    def hold_back(self, batch: Batch, line: int | None) -> None:
        """Treat a bad last record, which starts at `line` and has no newline, as still being written."""
        if any(reject.line == line for reject in batch.rejects):
            self.held_back = True
            batch.rejects = [reject for reject in batch.rejects if reject.line != line]
            batch.warnings.append(
                f"The last record (line {line}) is half-written. It waits for the next load."
            )

    def _numbered(self, text: str) -> Iterator[Block]:
        lines = pl.Series([text]).str.split("\n")[0]
        for start in range(0, len(lines), BLOCK_LINES):
            part = lines.slice(start, BLOCK_LINES)
            numbers = pl.int_range(self.next_line, self.next_line + len(part), eager=True)
            self.next_line += len(part)
            # Joined files have a byte order mark in the middle.
            frame = pl.DataFrame({"line": numbers, "text": _unquoted(part.str.strip_prefix("\ufeff"))})
            too_long = pl.col("text").str.len_bytes() > limits.LINE_BYTES
            long = frame.filter(too_long).with_columns(pl.col("text").str.head(1000))
            rejects = [Reject(number, _TOO_LONG, line) for number, line in long.iter_rows()]
            yield frame.filter(~too_long), rejects

    def _with_newlines(self, text: str) -> str:
        if "\r" not in text:
            return text
        text = text.replace("\r\n", "\n")
        return text.replace("\r", "\n") if self._only_returns else text

    def _read(self, size: int) -> bytes:
        try:
            data = self._stream.read(size if self._left is None else min(size, self._left))
        except compression.DAMAGE as error:
            raise compression.refusal(error) from error
        if self._left is not None:
            self._left -= len(data)
        return data


def _unquoted(lines: pl.Series) -> pl.Series:
    """Remove the quotes that a spreadsheet adds where it took a whole record for one cell."""
    if not lines.str.starts_with('"').any():
        return lines
    is_cell = lines.str.contains(r'^"(?:[^"]|"")*"$') & (lines.str.count_matches("[|:]") > 4)
    return lines.str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True).zip_with(is_cell, lines)


@lru_cache(maxsize=1024)
def plain(heading: str) -> str:
    """Drop a heading's case, spaces and punctuation: `Job ID`, `job_id` and `JobID` all become `jobid`."""
    return re.sub(r"[\W_]", "", heading.lower())
