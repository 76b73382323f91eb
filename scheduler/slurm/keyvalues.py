"""The `Key=Value` records of `scontrol show`, on one line (-o) or several."""

import re
from collections.abc import Iterator

from scheduler import limits
from scheduler.reading.batches import Reject
from scheduler.reading.text import Text

_KEY = re.compile(r"(?:^|\s)([A-Z][A-Za-z_:/]+)=")
_COUNTED = {"CPUTot", "Gres", "State", "Partitions", "CfgTRES", "NumNodes", "NumCPUs"}


def records(text: Text, start: re.Pattern[str], rejects: list[Reject]) -> Iterator[tuple[int, str]]:
    """Yield each record's first line number and text."""
    first, lines, size, previous = 0, list[str](), 0, ""
    for number, line in text.lines(rejects):
        if start.match(line):
            if lines:
                previous = "\n".join(lines)
                yield first, previous
            first, lines, size = number, [line], len(line)
        elif lines:
            lines.append(line)
            size += len(line) + 1
            if size > limits.LINE_BYTES:
                rejects.append(Reject(first, "the record is longer than the limit of 1 MiB", lines[0][:1000]))
                lines = []
    last = "\n".join(lines)
    if lines and text.unterminated_line and _is_cut(last, previous):
        rejects.append(Reject(first, "the record stops short, with no newline", last))
    elif lines:
        yield first, last


def _is_cut(record: str, previous: str) -> bool:
    """Tell whether a record ends before or inside a value that counts, where the one above it goes on."""
    keys, usual = _KEY.findall(record), _KEY.findall(previous)
    return not _COUNTED.isdisjoint(set(usual[:-1]) - set(keys[:-1]))


def pairs(text: str) -> dict[str, str]:
    """Split a record into keys and values.

    Nothing is quoted, so a value runs up to the next key. Free text comes late, so a key's first value holds.
    """
    parts = _KEY.split(text)
    return {key: value.strip() for key, value in zip(parts[-2:0:-2], parts[:1:-2], strict=True)}
