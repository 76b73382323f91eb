"""When a figure was taken, where its file says so."""

import re
from datetime import date, datetime, tzinfo

from dateutil import parser

from accounting.common.periods import midnight
from accounting.common.sheets import values
from scheduler import limits

_WITH_CLOCK = re.compile(
    r"(.+?)(?:T|,? +)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?:Z| ?UTC| ?[-+]\d\d(?::?\d\d)?)?)",
    re.IGNORECASE,
)


def read(text: str, zone: tzinfo, *, clock: tzinfo) -> tuple[date, int]:
    """Return a date's or time's day in `zone`, and its Unix seconds. With no offset, a time is by `clock`."""
    if parts := _WITH_CLOCK.fullmatch(text := text[:60]):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            day = values.day(parts[1])
            try:
                moment = parser.parse(f"{day} {parts[2].upper()}")
            except ValueError:
                raise ValueError(f"{text!r} is not a time such as 2026-03-31 14:30.") from None
        moment = moment if moment.tzinfo else moment.replace(tzinfo=clock)
    else:
        moment = midnight(values.day(text), zone)
    if not limits.FIRST_TIME <= (seconds := int(moment.timestamp())) <= limits.LAST_TIME:
        raise ValueError(f"{text!r} is not between 1980 and 2100.")
    return moment.astimezone(zone).date(), seconds
