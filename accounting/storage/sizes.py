"""Sizes of storage as people write them. A TB is 10¹² bytes, and a TiB 2⁴⁰."""

import re
from decimal import Decimal
from fractions import Fraction

from accounting.common.tables import plain

TB, TIB = 10**12, 2**40
# No file system comes near it, and it leaves room in a column of 64 bits.
MOST_BYTES = 10**18
DECIMAL_UNITS = {"B": 1, **{f"{letter}B": 1000**power for power, letter in enumerate("kMGTPE", 1)}}
BINARY_UNITS = {f"{letter}iB": 1024**power for power, letter in enumerate("KMGTPE", 1)}
# By its name in lower case, the bytes of each unit.
UNITS = {name.lower(): size for name, size in (DECIMAL_UNITS | BINARY_UNITS).items()}
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20}) ?([a-z]*)", re.ASCII)


def parse(text: str, *, bare: int | None = None) -> int:
    """Return the bytes of a size such as `20TB`, or raise ValueError. `bare` is the unit of a number."""
    match = _SIZE.fullmatch(text.strip().lower())
    if match and f"{match[2]}ib" in UNITS:
        number, letter = match[1], match[2].upper()
        raise ValueError(f"{text!r} is ambiguous. Write {number}{letter}B or {number}{letter}iB.")
    if not match or not (unit := UNITS.get(match[2]) if match[2] else bare):
        raise ValueError(f"{text!r} is not a size with its unit, such as 20TB or 1TiB.")
    if (size := round(Fraction(match[1]) * unit)) > MOST_BYTES:
        raise ValueError(f"{text!r} is past the limit of {spelt(MOST_BYTES)}.")
    return size


def unit_for(size: int) -> tuple[str, int]:
    """Return the name and the bytes of the largest decimal unit that a size, or a change of one, reaches."""
    return next((each for each in reversed(DECIMAL_UNITS.items()) if abs(size) >= each[1]), ("B", 1))


def spelt(size: int) -> str:
    """Spell a size in the shortest way that `parse` reads back exactly."""
    texts = [
        f"{plain(number)} {name}"
        for name, unit in (DECIMAL_UNITS | BINARY_UNITS).items()
        if size >= unit or unit == 1
        for number in (round(Decimal(size) / unit, places) for places in (0, 1, 2, 3, 6))
        if round(number * unit) == size
    ]
    return min(texts, key=len)
