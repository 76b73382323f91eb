"""Reads the numbers, sizes, lengths of time, dates, host names and step ids that LoadLeveler prints."""

import json
import re
import zlib
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from scheduler.reading.days import looks_like_date, read_day

_NUMBER = r"-?\d{1,19}(?:\.\d+)?"
_BRACKETED = re.compile(r"\((-?\d{1,19}) (?:seconds|bytes)\)", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,9})\+)?(\d{1,9}):(\d\d):(\d\d(?:\.\d+)?)")
_SIZE = re.compile(rf"({_NUMBER}) ?(?:([kmgtpe]?)b|bytes|seconds)?", re.IGNORECASE)
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;]*[mK]|\x00")
_TIME_OF_DAY = r"(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d)(?: (?P<half>[ap]m))?"
_ZONE = r"(?: (?P<zone>[a-z]{1,8}|[-+]\d\d(?:\d\d)?))?"
_TIME = re.compile(rf"(?P<day>.{{1,40}}?)[t ]{_TIME_OF_DAY}{_ZONE}(?P<year> \d{{4}})?")
KB, MB = 2**10, 2**20


class BadRecord(ValueError):
    def __init__(self, reason: str, *, label: str = "") -> None:
        super().__init__(reason)
        self.label = label


class CutShort(BadRecord):
    """A record that lacks its end."""


def plain(line: str) -> str:
    """Remove from a line what copying from a terminal or a web page adds."""
    return line if line.isprintable() else _TERMINAL_CODES.sub("", line).replace("\xa0", " ")


def integer(number: float) -> int:
    if not -(2**63) <= number < 2**63:
        raise ValueError("is out of range")
    return round(number)


def seconds(text: str) -> float:
    if not (match := _CLOCK.fullmatch(text)):
        raise ValueError("is not a length of time such as 1+02:03:04")
    days, hours, minutes, rest = (float(part or 0) for part in match.groups())
    return days * 86400 + hours * 3600 + minutes * 60 + rest


def amount(text: str, *, unit: int = 1) -> int | None:
    """Parse a count, seconds, or a size in `unit`s of bytes. A bare number is in those units already."""
    if text.lower() in ("undefined", "unlimited"):
        return None
    if match := _BRACKETED.search(text):
        return integer(int(match[1]) // unit)
    if match := _SIZE.fullmatch(text):
        factor = unit if match[2] is None else 1024 ** " kmgtpe".index(match[2].lower() or " ")
        return integer(float(match[1]) * factor / unit)
    if ":" in text:
        return integer(seconds(text))
    raise ValueError("is not a number")


class Dates:
    """Reads printed dates in a cluster's zone."""

    def __init__(self, zone: ZoneInfo) -> None:
        self._zone = zone
        self._foreign: set[str] = set()

    def readings(self, text: str) -> tuple[int, int] | None:
        """Return the first and last instants that the text can mean. They differ in the repeated hour."""
        words = " ".join(text.lower().split())
        match = _TIME.fullmatch(words)
        spelt = match["day"] + (match["year"] or "") if match else ""
        if not (match and looks_like_date(spelt)):
            raise ValueError("is not a date such as Thu Sep  8 14:09:02 2016; print it with LC_ALL=C")
        year, month, day = read_day(spelt).timetuple()[:3]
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


def as_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, allow_nan=False)


def short_name(host: str) -> str:
    """Drop a host's domain, which one command prints and another leaves out."""
    return host.lower() if re.fullmatch(r"[\d.]+", host) else host.partition(".")[0].lower()


def name_key(host: str) -> int:
    """Return the number by which a node is looked up."""
    return zlib.crc32(short_name(host).encode())


def split_step_id(text: str) -> dict[str, str | int]:
    if not (match := re.fullmatch(r"(\S+)[. ](\d{1,18})\.(\d{1,9})", text)):
        raise BadRecord(f"the step id {text[:60]!r} is not host.job.step", label="job step id")
    return {"from_host": match[1], "job_number": int(match[2]), "proc": int(match[3])}
