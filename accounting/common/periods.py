"""Spans of site days, and the intervals that reports divide them into."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from enum import StrEnum, auto
from itertools import pairwise
from typing import Any

from dateutil.relativedelta import relativedelta
from django.conf import settings

DAY = timedelta(days=1)
FIRST_YEAR, LAST_YEAR = 1900, 9000
# Billing, which lies above, adds the function that reads it from the closings.
FIXED_FISCAL_MONTH: list[Callable[[], int | None]] = []

_PERIOD = re.compile(r"(\d{4})(?:-(?:Q([1-4])|(0?[1-9]|1[0-2])))?", re.ASCII | re.IGNORECASE)
_FISCAL = re.compile(r"FY ?(\d{4})", re.ASCII | re.IGNORECASE)


def midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone)


def months_later(day: date, months: int) -> date:
    """Return the first day of the month that is so many months after the day's."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, 1)


def end_after(last_date: date | None) -> date:
    """Return the `end_date` of days that last until `last_date`, or for ever if that is None."""
    return last_date + DAY if last_date and last_date < date.max else date.max


def change_days(rules: Iterable[Any]) -> set[date]:
    """Return the first day of each rule, and the day after its last. One with no end gives `date.max`."""
    return {day for each in rules for day in (each.first_date, end_after(getattr(each, "last_date", None)))}


def first_fiscal_month() -> int:
    """Return the month in which the fiscal year begins: as the closings have fixed it, else as it is set."""
    return next(filter(None, (read() for read in FIXED_FISCAL_MONTH)), settings.FISCAL_YEAR_FIRST_MONTH)


def fiscal_year(day: date, first_month: int | None = None) -> "Period":
    """Return the fiscal year that holds the day. It is named after the calendar year in which it ends."""
    first = months_later(day, -((day.month - (first_month or first_fiscal_month())) % 12))
    return Period(first, months_later(first, 12))


def parse_date(text: str) -> date:
    try:
        day = datetime.strptime(text.strip(), "%Y-%m-%d").date()  # noqa: DTZ007
    except ValueError:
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
        if fiscal := _FISCAL.fullmatch(text.strip()):
            _check_year(int(fiscal[1]))
            return fiscal_year(date(int(fiscal[1]), 1, 1))
        match = _PERIOD.fullmatch(text.strip())
        if match is None:
            raise ValueError(f"{text!r} is not a period such as 2026, FY2026, 2026-Q1 or 2026-03.")
        year, quarter, month = (int(part or 0) for part in match.groups())
        _check_year(year)
        if quarter:
            return Interval.QUARTER.around(date(year, 3 * quarter, 1))
        return (Interval.MONTH if month else Interval.YEAR).around(date(year, month or 1, 1))

    @property
    def last_date(self) -> date:
        return self.end_date - DAY

    @property
    def length(self) -> int:
        return (self.end_date - self.first_date).days

    def within(self, other: "Period") -> "Period | None":
        """Return the days that both periods have, if there are any."""
        first, end = max(self.first_date, other.first_date), min(self.end_date, other.end_date)
        return Period(first, end) if first < end else None

    def offsets(self, other: "Period") -> range:
        """Return the days that another period has too, by their numbers in this one. The first is 0."""
        first, end = max(self.first_date, other.first_date), min(self.end_date, other.end_date)
        return range((first - self.first_date).days, (end - self.first_date).days)

    def dates(self) -> Iterator[date]:
        return (self.first_date + offset * DAY for offset in range(self.length))

    def cut_at(self, changes: Iterable[date]) -> list["Period"]:
        """Return the stretches between those of some distinct days that lie inside the period."""
        inside = sorted(day for day in changes if self.first_date < day < self.end_date)
        return [Period(*ends) for ends in pairwise([self.first_date, *inside, self.end_date])]

    def midnights(self, zone: tzinfo) -> tuple[datetime, datetime]:
        return midnight(self.first_date, zone), midnight(self.end_date, zone)

    def a_year_earlier(self) -> "Period":
        return Period(*(day - relativedelta(years=1) for day in (self.first_date, self.end_date)))

    def split(self, interval: "Interval") -> Iterator["Period"]:
        """Yield the calendar's intervals, with the first and the last cut to this period."""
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
        first = months_later(day, -((day.month - 1) % months))
        return Period(first, months_later(first, months))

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
