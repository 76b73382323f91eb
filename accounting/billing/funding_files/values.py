"""Dates and percentages as people spell them. Each function raises ValueError with the reason."""

import re
import time
from contextlib import suppress
from datetime import date
from decimal import Decimal

from accounting.usage.periods import parse_date

_MIDNIGHT = re.compile(r"[T ]+(?:0?0:00(?::00(?:\.0+)?)?Z?|12:00(?::00)? ?AM)$", re.IGNORECASE)
_WITH_NAME = [
    order.replace("%b", month)
    for order in ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y")
    for month in ("%b", "%B")
]


def day(text: str) -> date:
    bare = _MIDNIGHT.sub("", text)
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", bare) or re.fullmatch(
        r"(\d{4})(\d\d)(\d\d)", bare
    ):
        return _checked(text, *match.groups())
    if match := re.fullmatch(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})", bare):
        first, mark, second, year = match.groups()
        if int(second) > 12:
            return _checked(text, year, first, second)
        # With dots the day goes first wherever they are used.
        if mark == "." or int(first) > 12 or int(first) == int(second):
            return _checked(text, year, second, first)
        either = _checked(text, year, second, first), _checked(text, year, first, second)
        raise ValueError(f"{text!r} is ambiguous. Write {either[0]} or {either[1]}.")
    words = " ".join(re.findall(r"[^\s,./-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", bare)))
    for spelling in _WITH_NAME:
        with suppress(ValueError):
            return _checked(text, *map(str, time.strptime(words, spelling)[:3]))
    raise ValueError(f"{text!r} is not a date such as 2026-03-31.")


def _checked(text: str, *year_month_day: str) -> date:
    try:
        return parse_date("-".join(year_month_day))
    except ValueError:
        raise ValueError(f"{text!r} is not a day of the calendar.") from None


def percent(text: str) -> Decimal:
    # No share reaches a thousand, so a comma is always a decimal mark.
    match = re.fullmatch(r"\+?([0-9]{1,9}(?:[.,][0-9]*)?|[.,][0-9]+|[0-9][.,][0-9]+E[+-]0[0-9])\s*%?", text)
    if not match or (share := Decimal(match[1].replace(",", "."))) > 100:
        raise ValueError(f"{text!r} is not a percentage from 0 to 100.")
    return round(share, 4)
