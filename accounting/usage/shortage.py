"""Tells the waits that more hardware would have shortened from those beside free cores or GPUs."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from django.db.models import F, Sum

from accounting.common.periods import DAY, Interval, Period
from accounting.usage import stamps
from accounting.usage.availability import Pool, stored_availability
from accounting.usage.downtime import Resource
from accounting.usage.grouping import NO_NAME
from accounting.usage.models import DailyUsage, RollupZone
from accounting.usage.part_availability import PartAvailability
from scheduler.gpu_types import gpu_counts

# A scheduler never fills every gap, so from this share of a day's capacity on, the rest is no free room.
FULL_PERCENT = 80


class Part(NamedTuple):
    """The cores or GPUs of a cluster or, with a `dimension`, of one of its queues or GPU types."""

    cluster_id: int
    resource: Resource
    dimension: str = ""
    name: str = ""


def queued_while_full(
    span: Period, *, filters: Mapping[str, Collection[str]], now: datetime
) -> dict[tuple[Part, date], int]:
    """The seconds that were queued for each part on the days on which it, or its whole cluster, was full.

    All usage fills a part. The `filters` on queue and GPU type choose whose waits count.
    """
    used, queued, chosen = (Counter[tuple[Part, date]]() for _ in range(3))
    for day, whole, names, in_use, waiting in _amounts(span):
        is_chosen = all(name in filters.get(dimension, [name]) for dimension, name in names.items())
        for part in (whole, *(whole._replace(dimension=key, name=name) for key, name in names.items())):
            used[part, day] += in_use
            queued[part, day] += waiting
            chosen[part, day] += waiting * is_chosen
    availability = stored_availability(span, zone=RollupZone.current(), now=now)
    parts = PartAvailability(availability)

    @cache
    def is_full(part: Part, day: date) -> bool:
        period = Period(day, day + DAY)
        if part.dimension == "gpu_type":
            available = parts.of_types([part.cluster_id], [part.name], period) or Fraction(0)
        else:
            available = availability.seconds(Pool(part.cluster_id, part.name), period, part.resource)
        in_use = used[part, day]
        return 0 < available * FULL_PERCENT <= in_use * 100 and in_use + queued[part, day] > available

    return {
        (part, day): seconds
        for (part, day), seconds in chosen.items()
        if seconds and (is_full(part, day) or is_full(Part(part.cluster_id, part.resource), day))
    }


def _amounts(span: Period) -> Iterator[tuple[date, Part, dict[str, str], int, int]]:
    """For a day, resource and its names, the seconds that were used and queued."""
    for day, cluster_id, queue, gpu_type, *seconds in _days(span):
        cores, queued_cores, gpus, queued_gpus = map(int, seconds)
        names, counts = {"queue": queue or NO_NAME}, gpu_counts(gpu_type)
        yield day, Part(cluster_id, "cores"), names, cores, queued_cores
        for name, count in counts.items() if gpus or queued_gpus else ():
            share = Fraction(count, sum(counts.values()) or 1)
            typed = names | {"gpu_type": name or NO_NAME}
            yield day, Part(cluster_id, "gpus"), typed, round(gpus * share), round(queued_gpus * share)


def _days(span: Period) -> Iterator[tuple[Any, ...]]:
    """Each month's daily sums are read once, and kept until they change."""
    marks = stamps.current()
    for month, mark in marks.items():
        days = Interval.MONTH.around(month)
        if days.first_date < span.end_date and span.first_date < days.end_date:
            if (rows := stamps.recall(key := stamps.key_of("days by queue and type", month, mark))) is None:
                stamps.keep({key: (rows := _read(days))}, read_at=marks)
            yield from (row for row in rows if span.first_date <= row[0] < span.end_date)


def _read(days: Period) -> list[tuple[Any, ...]]:
    rows = DailyUsage.objects.filter(date__gte=days.first_date, date__lt=days.end_date)
    return list(
        rows.values_list("date", "owner__cluster_id", "owner__queue", "owner__gpu_type").annotate(
            cores=Sum("core_seconds"),
            queued_cores=Sum(F("queued_core_seconds") - F("queued_beside_gpu_seconds")),
            gpus=Sum("gpu_seconds"),
            queued_gpus=Sum("queued_gpu_seconds"),
        )
    )
