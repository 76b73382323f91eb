"""Spans of site days, and the intervals that reports divide them into."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from enum import StrEnum, auto

DAY = timedelta(days=1)
FIRST_YEAR, LAST_YEAR = 1900, 9000

_PERIOD = re.compile(r"(\d{4})(?:-(?:Q([1-4])|(0?[1-9]|1[0-2])))?", re.ASCII | re.IGNORECASE)


def midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone)


def parse_date(text: str) -> date:
    try:
        day = date(*map(int, re.findall(r"^(\d{4})-(\d\d?)-(\d\d?)$", text.strip(), re.ASCII)[0]))
    except (IndexError, ValueError):
        raise ValueError(f"{text!r} is not a date such as 2026-03-31.") from None
    _check_year(day.year)
    return day


def _check_year(year: int) -> None:
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise ValueError(f"The year must be between {FIRST_YEAR} and {LAST_YEAR}.")


@dataclass(frozen=True)
class Period:
    """The days from `first_date` up to, not including, `end_date`."""

    first_date: date
    end_date: date

    @classmethod
    def parse(cls, text: str) -> "Period":
        match = _PERIOD.fullmatch(text.strip())
        if match is None:
            raise ValueError(f"{text!r} is not a period such as 2026, 2026-Q1 or 2026-03.")
        year, quarter, month = (int(part or 0) for part in match.groups())
        _check_year(year)
        if quarter:
            return Interval.QUARTER.around(date(year, 3 * quarter, 1))
        return (Interval.MONTH if month else Interval.YEAR).around(date(year, month or 1, 1))

    @property
    def last_date(self) -> date:
        return self.end_date - DAY

    def split(self, interval: "Interval") -> Iterator["Period"]:
        """The calendar's intervals, with the first and the last cut to this period."""
        day = self.first_date
        while day < self.end_date:
            part = Period(day, min(interval.around(day).end_date, self.end_date))
            yield part
            day = part.end_date


class Interval(StrEnum):
    DAY = auto()
    WEEK = auto()
    MONTH = auto()
    QUARTER = auto()
    YEAR = auto()
    TOTAL = auto()

    def around(self, day: date) -> Period:
        if self is Interval.TOTAL:
            return Period(date.min, date.max)
        if self is Interval.DAY:
            return Period(day, day + DAY)
        if self is Interval.WEEK:
            monday = day - day.weekday() * DAY
            return Period(monday, monday + 7 * DAY)
        months = {Interval.MONTH: 1, Interval.QUARTER: 3, Interval.YEAR: 12}[self]
        first = (day.month - 1) // months * months
        years, end = divmod(first + months, 12)
        return Period(date(day.year, first + 1, 1), date(day.year + years, end + 1, 1))

    def label(self, day: date) -> str:
        if self is Interval.WEEK:
            return "{}-W{:02}".format(*day.isocalendar())
        return {
            Interval.DAY: day.isoformat(),
            Interval.MONTH: f"{day.year}-{day.month:02}",
            Interval.QUARTER: f"{day.year}-Q{(day.month + 2) // 3}",
            Interval.YEAR: str(day.year),
            Interval.TOTAL: "total",
        }[self]
