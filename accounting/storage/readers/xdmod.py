"""Open XDMoD's storage JSON: an array with an object for each user, group, mount point and time."""

from collections.abc import Iterator
from datetime import UTC
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from accounting.storage.models import Rows
from accounting.storage.readers import collecting, moments
from accounting.storage.readers.collecting import Collector, Key, checked_name, checked_size, quota_of
from accounting.storage.readers.reports import Reading
from scheduler.limits import Refused
from scheduler.reading import jsontext
from scheduler.reading.text import Text

FORMAT = "storage-xdmod"


def read(text: Text, zone: ZoneInfo) -> Reading:
    if '"logical_usage"' not in text.head:
        raise Refused("This JSON is not Open XDMoD's for storage: its first objects have no logical_usage.")
    found = Collector(FORMAT)

    @lru_cache(maxsize=2**14)
    def placed(resource: str, mountpoint: str, dt: str) -> tuple[int, int]:
        day, at = moments.read(dt, zone, clock=UTC)
        return found.report(Key(resource, Rows.GROUPS.value, mountpoint, day)), at

    for _, item, line, source in jsontext.items(_chunks(text)):
        try:
            if not isinstance(item, dict):
                raise ValueError("It is not a JSON object.")
            group, user = _name(item, "pi", needed=True), _name(item, "user")
            if (used := _number(item, "logical_usage")) is None:
                raise ValueError("It has no logical_usage.")
            quota = quota_of(_number(item, "soft_threshold") or 0, _number(item, "hard_threshold") or 0)
            files = (count := _number(item, "file_count")) and checked_size(count)
            place = _name(item, "resource", needed=True), _name(item, "mountpoint")
            report, at = placed(*place, _name(item, "dt", needed=True))
            found.add((report, group, user, "", checked_size(used), quota, files, line, at))
        except ValueError as error:
            found.reject(line, str(error), source)
    for figures in found.figures():
        found.keep_latest(figures)
    return found.reading()


def _chunks(text: Text) -> Iterator[str]:
    size = 0
    for chunk in text.chunks():
        if (size := size + len(chunk)) > collecting.MOST_TEXT_BYTES:
            raise collecting.past_limit(collecting.MOST_TEXT_BYTES >> 20, "MiB of text")
        yield chunk


def _name(item: dict[str, Any], key: str, *, needed: bool = False) -> str:
    value = item.get(key)
    if type(value) is not str or not value.isascii():
        if not (value is None or type(value) in (str, int)):
            raise ValueError(f"Its {key} is not text.")
        value = jsontext.as_text(value) or ""
    if not (name := checked_name(value.strip())) and needed:
        raise ValueError(f"It has no {key}.")
    return name


def _number(item: dict[str, Any], key: str) -> int | None:
    value = item.get(key)
    if value is None or type(value) is int:
        return value
    if (type(value) is float and value.is_integer()) or (type(value) is str and value.isdecimal()):
        return int(value)
    raise ValueError(f"Its {key} is not a whole number.")
