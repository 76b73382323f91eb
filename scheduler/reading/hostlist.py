"""Expands and folds Slurm's lists of hosts, one at a time: `n[01-04,9],rack[1-2]-gpu[0-3]`."""

import itertools
import math
import re
from collections.abc import Callable, Iterable

SHAPE = r"(?:[\w.,-]|\[[\d,x-]+\])+"
MOST_NAMES = 1_000_000
_ENTRY = re.compile(r"(?:[^\s,\[\]]|\[\d{1,18}(?:-\d{1,18})?(?:,\d{1,18}(?:-\d{1,18})?)*\])+")


class BadHostList(ValueError):
    pass


class TooManyHosts(BadHostList):
    pass


def expand(text: str) -> list[str]:
    entries = _ENTRY.findall(text)
    if ",".join(entries) != text:
        raise BadHostList(f"{text[:60]!r} is not a list of hosts")
    names: list[str] = []
    for entry in entries:
        parts = re.split(r"\[|\]", entry)
        brackets = [_ranges(part) for part in parts[1::2]]
        count = math.prod(sum(len(numbers) for numbers, _ in ranges) for ranges in brackets)
        if len(names) + count > MOST_NAMES:
            raise TooManyHosts(f"the list has more than the limit of {MOST_NAMES:,} hosts")
        choices = [[part] for part in parts]
        choices[1::2] = [
            [f"{n:0{width}}" for numbers, width in ranges for n in numbers] for ranges in brackets
        ]
        names += map("".join, itertools.product(*choices))
    return names


def expand_or_keep(text: str, warn: Callable[[str], None] = lambda message: None) -> list[str]:
    """Expand a list, or keep it as one name if it can't be expanded, like Blue Gene's `bg[000x011]`."""
    try:
        return expand(text)
    except BadHostList as error:
        if isinstance(error, TooManyHosts):
            warn(f"{text[:60]} is kept as text: {error}.")
        return [text]


def natural_order(name: str) -> list[tuple[str, int]]:
    """Return a sort key that puts n9 before n10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]{0,18})", name)]


def fold(names: Iterable[str]) -> str:
    """Spell names as the shortest usual list, with each name's last number in brackets."""
    families: dict[tuple[str, str | None], list[list[str]]] = {}
    for name in sorted(set(names), key=natural_order):
        parts = re.fullmatch(r"([^\[]*?)([0-9]{1,18})([^0-9\]]*)", name)
        if parts is None:
            families[name, None] = []
            continue
        before, digits, after = parts.groups()
        runs = families.setdefault((before, after), [])
        if runs and f"{int(runs[-1][1]) + 1:0{len(runs[-1][0])}}" == digits:
            runs[-1][1] = digits
        else:
            runs.append([digits, digits])
    entries = []
    for (before, after), runs in families.items():
        numbers = ",".join(first if first == last else f"{first}-{last}" for first, last in runs)
        if numbers and not numbers.isdigit():
            numbers = f"[{numbers}]"
        entries.append(before + numbers + (after or ""))
    return ",".join(entries)


def _ranges(text: str) -> list[tuple[range, int]]:
    ranges = []
    for part in text.split(","):
        first, _, last = part.partition("-")
        if int(last or first) < int(first):
            raise BadHostList(f"the range {part} runs backwards")
        ranges.append((range(int(first), int(last or first) + 1), len(first)))
    return ranges
