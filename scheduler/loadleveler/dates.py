"""Reads printed dates in a cluster's zone."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from scheduler.reading import days

_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d)(?: (?P<half>[ap]m))?"
_ZONE = r"(?: (?P<zone>[a-z]{1,8}|[-+]\d\d(?:\d\d)?))?"
_TIME = re.compile(rf"(?P<day>.{{1,40}}?)[t ]{_CLOCK}{_ZONE}(?P<year> \d{{4}})?")


class Dates:
    def __init__(self, zone: ZoneInfo) -> None:
        self._zone = zone
        self._foreign: set[str] = set()

    def readings(self, text: str) -> tuple[int, int] | None:
        """Return the first and last instants that the text can mean. They differ in the repeated hour."""
        plain = " ".join(text.lower().split())
        match = _TIME.fullmatch(plain)
        spelt = match["day"] + (match["year"] or "") if match else ""
        if not (match and days.looks_like_date(spelt)):
            raise ValueError("is not a date such as Thu Sep  8 14:09:02 2016; print it with LC_ALL=C")
        year, month, day = days.read_day(spelt).timetuple()[:3]
        hour, minute, second = map(int, match.group("hour", "minute", "second"))
        if year in (1969, 1970):  # time 0, which means "not yet"
            return None
        if match["half"]:
            hour = hour % 12 + (12 if match["half"] == "pm" else 0)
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
