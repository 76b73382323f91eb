"""Calendar days, as people and spreadsheets spell them."""

import re
from datetime import date
from functools import lru_cache

from dateutil import parser

_DAY = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?"
_MONTH = f"(?:{'|'.join(name for names in parser.parserinfo.MONTHS for name in names)})"
_WEEKDAY = f"(?:{'|'.join(name for names in parser.parserinfo.WEEKDAYS for name in names)})"
_GAP = "[-./, ]{1,3}"
_YEAR_LAST = r"\d\d?([-./]) ?\d\d?[-./] ?\d{4}"
# dateutil makes a date of almost anything, and takes what is missing from today. These shapes lack nothing.
SHAPE = "|".join(
    [
        r"\d{8}|\d{4}[-./]\d\d?[-./]\d\d?",
        _YEAR_LAST,
        rf"(?:{_WEEKDAY}{_GAP})?(?:{_DAY}(?:{_GAP})?{_MONTH}|{_MONTH}{_GAP}{_DAY}){_GAP}\d\d(?:\d\d)?",
        rf"\d{{4}}{_GAP}{_MONTH}{_GAP}{_DAY}",
    ]
)


class Ambiguous(ValueError):
    """A date in which either the day or the month could come first."""


@lru_cache(maxsize=4096)
def looks_like_date(text: str) -> bool:
    return bool(re.fullmatch(SHAPE, text, re.IGNORECASE | re.ASCII))


@lru_cache(maxsize=4096)
def read_day(text: str) -> date:
    """Parse a date, or raise ValueError with a reason that is worded to follow the text."""
    if not looks_like_date(text):
        raise ValueError("is not a date such as 2026-03-31")
    numeric = re.fullmatch(_YEAR_LAST, text)
    # With dots the day goes first wherever they are used.
    orders = [False] if not numeric else [True] if numeric[1] == "." else [True, False]
    spaced = re.sub("[-./, ]+", " ", text)
    try:
        first, *others = (parser.parse(spaced, dayfirst=order).date() for order in orders)
    except (ValueError, OverflowError):
        raise ValueError("is not in the calendar") from None
    if others and others != [first]:
        raise Ambiguous(f"is ambiguous. Write {first} or {others[0]}")
    return first
