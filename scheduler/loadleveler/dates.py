"""Reads printed dates in a cluster's zone."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", f"(?P<month>{'|'.join(_MONTHS)})", r"(?P<year>\d{4})"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d)(?: (?P<half>[ap]m))?"
_ZONE = r"(?: (?P<zone>[a-z]{1,8}|[-+]\d\d(?:\d\d)?))?"
_SPELLINGS = [
    re.compile(rf"(?:[a-z]{{3}},? )?{spelling}")
    for spelling in (
        f"{_MONTH} {_DAY} {_CLOCK}{_ZONE} {_YEAR}",
        f"{_DAY} {_MONTH} {_YEAR} {_CLOCK}{_ZONE}",
        rf"{_YEAR}-(?P<month>\d\d)-{_DAY}[t ]{_CLOCK}{_ZONE}",
    )
]


class Dates:
    def __init__(self, zone: ZoneInfo) -> None:
        self._zone = zone
        self._foreign: set[str] = set()

    def readings(self, text: str) -> tuple[int, int] | None:
        """The first and last instants that the text can mean. They differ in the repeated hour."""
        plain = " ".join(text.lower().split())
        if not (match := next(filter(None, (spelling.fullmatch(plain) for spelling in _SPELLINGS)), None)):
            raise ValueError("is not a date such as Thu Sep  8 14:09:02 2016; print it with LC_ALL=C")
        year, day, hour, minute, second = map(int, match.group("year", "day", "hour", "minute", "second"))
        if year in (1969, 1970):  # time 0, which means "not yet"
            return None
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"] == "pm")
        month = int(match["month"]) if match["month"].isdigit() else _MONTHS.index(match["month"]) + 1
        name = (match["zone"] or "").upper()
        try:
            first = datetime(year, month, day, hour, minute, second, 0, UTC if name == "UTC" else self._zone)
        except ValueError as error:
            raise ValueError("is not in the calendar") from error
        both = [first, first.replace(fold=1)]
        if both[0].timestamp() > both[1].timestamp():
            raise ValueError(f"does not exist in {self._zone.key}; is that the file's zone (--timezone)?")
        named = [reading for reading in both if reading.tzname() == name]
        if name and not named:
            self._foreign.add(name)
        both = named or both
        return int(both[0].timestamp()), int(both[-1].timestamp())

    def warnings(self) -> list[str]:
        return [
            f"Times marked {name} were read in {self._zone.key}. If that is wrong, give --timezone."
            for name in sorted(self._foreign)
        ]
