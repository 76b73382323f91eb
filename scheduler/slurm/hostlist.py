"""Slurm's folded lists of hosts: `n[01-04,9],rack[1-2]-gpu[0-3]`."""

import itertools
import math
import re

SHAPE = r"(?:[\w.,-]|\[[\d,x-]+\])+"
MOST_NAMES = 1_000_000
_ENTRY = re.compile(r"(?:[^\s,\[\]]|\[\d{1,18}(?:-\d{1,18})?(?:,\d{1,18}(?:-\d{1,18})?)*\])+")


class BadHostList(ValueError):
    pass


def expand(text: str) -> list[str]:
    entries = _ENTRY.findall(text)
    if ",".join(entries) != text:
        raise BadHostList(f"{text[:60]!r} is not a list of hosts")
    names: list[str] = []
    for entry in entries:
        parts = re.split(r"\[|\]", entry)
        brackets = [_ranges(part) for part in parts[1::2]]
        if (
            len(names) + math.prod(sum(len(numbers) for numbers, _ in ranges) for ranges in brackets)
            > MOST_NAMES
        ):
            raise BadHostList(f"the list has more than the limit of {MOST_NAMES:,} hosts")
        choices = [[part] for part in parts]
        choices[1::2] = [
            [f"{n:0{width}}" for numbers, width in ranges for n in numbers] for ranges in brackets
        ]
        names += map("".join, itertools.product(*choices))
    return names


def _ranges(text: str) -> list[tuple[range, int]]:
    ranges = []
    for part in text.split(","):
        first, _, last = part.partition("-")
        if int(last or first) < int(first):
            raise BadHostList(f"the range {part} runs backwards")
        ranges.append((range(int(first), int(last or first) + 1), len(first)))
    return ranges
