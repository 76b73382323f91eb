"""What a cluster's nodes were like on each day, by its lists of nodes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cached_property
from typing import NamedTuple

from django.utils import timezone

from accounting.common.periods import Period
from accounting.usage.models.inventory import Node, NodeList

ALWAYS = date(1970, 1, 2)


class Size(NamedTuple):
    cores: int
    gpus: int | None
    gpu_type: str
    queues: str


# Each size holds from its day until the next. None is a node that the lists lack.
Timeline = tuple[tuple[date, Size | None], ...]


class NodeSizes:
    """Like a capacity, a size holds from the start of its list's day. The first list also holds before it."""

    def __init__(self, cluster_id: int, *, among: Iterable[str] | None = None) -> None:
        lists = NodeList.objects.filter(cluster=cluster_id).order_by("observed_at")
        first, zone = lists.values_list("observed_at", flat=True).first(), timezone.get_default_timezone()
        self.first_date = first.astimezone(zone).date() if first else ALWAYS
        rows = Node.objects.filter(cluster=cluster_id).order_by("observed_at")
        rows = rows if among is None else rows.filter(name__in=among)
        found: dict[str, dict[date, Size | None]] = defaultdict(dict)
        for name, since, until, *size in rows.values_list(
            "name", "observed_at", "replaced_at", *Size._fields
        ):
            day = since.astimezone(zone).date()
            found[name][day if first and day > self.first_date else ALWAYS] = Size(*size)
            if until:
                day = until.astimezone(zone).date()
                found[name][day if day > self.first_date else ALWAYS] = None
        self.timelines: dict[str, Timeline] = {name: tuple(days.items()) for name, days in found.items()}

    @cached_property
    def change_dates(self) -> list[date]:
        return sorted({day for timeline in self.timelines.values() for day, _ in timeline})

    def listed_name(self, name: str) -> str | None:
        """Accounting and node lists may differ in whether they give a host's domain."""
        return name if name in self.timelines else self._by_host.get(name.partition(".")[0])

    def of(self, name: str, day: date) -> Size | None:
        timeline = self.timelines.get(name, ())
        index = bisect_right(timeline, day, key=lambda step: step[0])
        return timeline[index - 1][1] if index else None

    def nearest(self, name: str, day: date) -> Size | None:
        """For an event, which shows that the node was there although that day's list may lack it."""
        known = [(since, size) for since, size in self.timelines.get(name, ()) if size]
        earlier = [size for since, size in known if since <= day]
        return earlier[-1] if earlier else known[0][1] if known else None

    def on(self, day: date) -> dict[str, Size]:
        return {name: size for name in self.timelines if (size := self.of(name, day))}

    def during(self, name: str, period: Period) -> list[Size | None]:
        timeline = self.timelines.get(name, ())
        later = (size for day, size in timeline if period.first_date < day < period.end_date)
        return [self.of(name, period.first_date), *later]

    @cached_property
    def _by_host(self) -> dict[str, str]:
        return {name.partition(".")[0]: name for name in self.timelines}
