"""Reads JSON within the limits, a line or an array's item at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from scheduler import limits
from scheduler.limits import Refused

ITEM_CHARACTERS = 2**26
# Each takes 20 times more memory than text.
ITEM_CONTAINERS = 3_000_000
_TOO_DEEP = f"it is nested deeper than the limit of {limits.JSON_DEPTH}"
_DECODER = json.JSONDecoder(strict=False)
_BLANK = re.compile(r"[\s\ufeff]*")
_NEXT_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+([\[\]{}])', re.DOTALL)
_NEXT_FLAT = re.compile(r"\s*+,\s*+(\{[^{}\[]{0,10000}+\})")


class BadJson(ValueError):
    pass


def parse_line(line: str) -> dict[str, Any]:
    try:
        value = _DECODER.decode(line)
    except RecursionError as error:
        raise BadJson(_TOO_DEEP) from error
    except ValueError as error:
        raise BadJson(f"it is not valid JSON: {getattr(error, 'msg', error)}") from error
    if not isinstance(value, dict):
        raise BadJson("it is not a JSON object")
    if _too_deep(value, limits.JSON_DEPTH):
        raise BadJson(_TOO_DEEP)
    return value


def dig(value: object, path: str) -> Any:
    """Return the value at a dotted path, or None where the path doesn't exist."""
    for key in path.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def as_text(value: object) -> str | None:
    """Return a value as text that can be stored. JSON can spell halves of characters, which UTF-8 can't."""
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


class Member(NamedTuple):
    key: str
    value: Any
    line: int
    text: str


def members(chunks: Iterator[str]) -> Iterator[Member]:
    """Yield the members of top-level objects. An array comes an item at a time, so it can be huge."""
    stream = _Stream(chunks)
    while stream.peek():
        stream.take("{")
        while not stream.accept("}"):
            key = str(stream.value().value)
            stream.take(":")
            if stream.accept("["):
                while not stream.accept("]"):
                    yield stream.value(key)
                    stream.accept(",")
            else:
                yield stream.value(key)
            stream.accept(",")


def items(chunks: Iterator[str]) -> Iterator[Member]:
    """Yield the items of top-level arrays, and any other top-level values."""
    stream = _Stream(chunks)
    while stream.peek():
        if not stream.accept("["):
            yield stream.value()
            continue
        while not stream.accept("]"):
            yield stream.value()
            yield from stream.flat_objects()
            stream.accept(",")


class _Stream:
    """A wrapper of the standard decoder that keeps the line number, which streaming parsers lose."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks, self._buffer, self._at, self._line = chunks, "", 0, 1

    def peek(self) -> str:
        while True:
            blank = _BLANK.match(self._buffer, self._at)
            self._advance(blank.end() if blank else self._at)
            if self._at < len(self._buffer) or not self._refill():
                return self._buffer[self._at : self._at + 1]

    def accept(self, mark: str) -> bool:
        found = self.peek() == mark
        if found:
            self._at += 1
        return found

    def take(self, mark: str) -> None:
        if not self.accept(mark):
            raise Refused(f"Line {self._line} is not valid JSON: {mark} is expected.")

    def value(self, key: str = "") -> Member:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
                # A number at the end of the buffer may go on.
                if end < len(self._buffer) or not self._refill():
                    break
            except RecursionError as error:
                raise Refused(f"The JSON at line {self._line} is refused: {_TOO_DEEP}.") from error
            except ValueError as error:
                self._recover(error)
        if end - self._at > 2 * ITEM_CONTAINERS and isinstance(value, dict | list):
            self._gather()
        self._check_length(end - self._at)
        if _too_deep(value, limits.JSON_DEPTH - 2):
            raise Refused(f"The JSON at line {self._line} is refused: {_TOO_DEEP}.")
        member = Member(key, value, self._line, self._buffer[self._at : end])
        self._advance(end)
        return member

    def flat_objects(self) -> Iterator[Member]:
        """Yield an array's next items for as long as they hold no others, and so need none of the checks."""
        while flat := _NEXT_FLAT.match(self._buffer, self._at):
            try:
                value = msgspec.json.decode(flat[1])
            except ValueError:
                return
            self._advance(flat.start(1))
            yield Member("", value, self._line, flat[1])
            self._advance(flat.end())

    def _recover(self, error: ValueError) -> None:
        """Read on if the value may only be incomplete."""
        at, reason = getattr(error, "pos", self._at), getattr(error, "msg", str(error))
        line = self._line + self._buffer.count("\n", self._at, at)
        if at < len(self._buffer) - 16 and not reason.startswith("Unterminated"):
            raise Refused(f"Line {line} is not valid JSON: {reason}.") from error
        self._check_length(len(self._buffer) - self._at)
        if not self._refill():
            raise Refused(f"The JSON stops short at line {line}. Load it once it is complete.") from error
        if self._buffer[self._at] in "[{":
            self._gather()

    def _gather(self) -> None:
        """Read to the end of an object or array and check its size, which parsing multiplies by 20."""
        length = depth = containers = 0
        while depth or not length:
            if bracket := _NEXT_BRACKET.match(self._buffer, self._at + length):
                length = bracket.end() - self._at
                if bracket[1] in "[{":
                    depth, containers = depth + 1, containers + 1
                else:
                    depth -= 1
                if depth > limits.JSON_DEPTH:
                    raise Refused(f"The JSON at line {self._line} is refused: {_TOO_DEEP}.")
                if containers > ITEM_CONTAINERS:
                    limit = f"{ITEM_CONTAINERS:,} objects and arrays"
                    raise Refused(f"The JSON value at line {self._line} passes the limit of {limit}.")
            else:
                self._check_length(len(self._buffer) - self._at)
                if not self._refill():
                    raise Refused(
                        f"The JSON stops short after line {self._line}. Load it once it is complete."
                    )
        self._check_length(length)

    def _check_length(self, length: int) -> None:
        if length > ITEM_CHARACTERS:
            raise Refused(f"The JSON value at line {self._line} is larger than the limit of 64 MiB.")

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _refill(self) -> bool:
        chunk = next(filter(None, self._chunks), "")
        if chunk:
            self._buffer, self._at = self._buffer[self._at :] + chunk, 0
        return bool(chunk)


def _too_deep(value: Any, depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(depth):
        if not level:
            break
        inner = (item for outer in level for item in (outer.values() if type(outer) is dict else outer))
        level = [item for item in inner if type(item) is dict or type(item) is list]
    return bool(level)
