"""Reads the JSON of `qstat` and `pbsnodes`, which has a member to a line and is not always escaped."""

import json
import re
from collections.abc import Iterator
from typing import Any

from scheduler.limits import Refused
from scheduler.reading import jsontext
from scheduler.reading.batches import Reject
from scheduler.reading.text import BLOCK_BYTES, Text

_MEMBER = re.compile(r'(\s*"[^"\\]*": ?)([^\s{\[].*?)(,?)\s*')
_ENVIRONMENT = re.compile(r'(\s*)"Variable_List": ?\{\s*')


def document(text: Text) -> dict[str, Any]:
    """Return the file's top-level members. If the file holds several documents, the last wins."""
    return {member.key: member.value for member in jsontext.members(_mended(text))}


def word(record: object, path: str) -> str | None:
    return jsontext.as_text(jsontext.dig(record, path))


def count(record: object, path: str) -> int | None:
    text = word(record, path) or ""
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else None


def _mended(text: Text) -> Iterator[str]:
    """Yield the same lines, with each job's environment emptied and any value that is no JSON quoted."""
    if "\n" not in text.head.strip():
        yield from text.chunks()
        return
    too_long: list[Reject] = []
    lines, size, environment_ends = [], 0, ""
    for _, line in text.lines(too_long):
        if environment_ends and not line.startswith(environment_ends):
            line = ""
        elif opening := _ENVIRONMENT.fullmatch(line):
            environment_ends = opening[1] + "}"
        else:
            environment_ends = ""
            if member := _MEMBER.fullmatch(line):
                try:
                    json.loads(member[2])
                except ValueError:
                    line = member[1] + json.dumps(member[2].strip('"')) + member[3]
        lines.append(line + "\n")
        if (size := size + len(line) + 1) > BLOCK_BYTES:
            yield "".join(lines)
            lines, size = [], 0
    if too_long:
        raise Refused(f"Line {too_long[0].line}: {too_long[0].reason}.")
    yield "".join(lines)
