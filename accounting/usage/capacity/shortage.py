"""The waits that more hardware would have shortened, as opposed to those beside free cores or GPUs."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from fractions import Fraction
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import F, Sum

from accounting.common.periods import DAY, Period, months_later
from accounting.usage.capacity.availability import Pool, stored_availability
from accounting.usage.capacity.node_sizes import Hardware
from accounting.usage.capacity.parts import PartAvailability
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.models import DailyUsage, RollupZone
from accounting.usage.sums import stamps
from scheduler.runs import gpu_counts

# A scheduler never fills every gap, so from this share of a day's capacity on, the rest is no free room.
FULL_PERCENT = 80


class Part(NamedTuple):
    """The cores or GPUs of a cluster or, with a `dimension`, of one of its queues or GPU types."""

    cluster_id: int
    resource: Hardware
    dimension: str = ""
    name: str = ""


def queued_while_full(
    span: Period, *, filters: Mapping[str, Collection[str]], now: datetime
) -> dict[tuple[Part, date], int]:
    """Return the seconds queued for each part on the days on which it, or its whole cluster, was full.

    All usage fills a part. The `filters` on queue and GPU type choose whose waits count.
    """
    used, queued, chosen = (Counter[tuple[Part, date]]() for _ in range(3))
    for day, whole, names, in_use, waiting in _amounts(span):
        is_chosen = all(name in filters.get(dimension, [name]) for dimension, name in names.items())
        for part in (whole, *(whole._replace(dimension=key, name=name) for key, name in names.items())):
            used[part, day] += in_use
            queued[part, day] += waiting
            if is_chosen:
                chosen[part, day] += waiting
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
    """Yield the seconds used and queued for each day, resource, queue and GPU type."""
    months = stamps.remembered_by_month("days by queue and type", [span], _read)
    for day, cluster_id, queue, gpu_type, *seconds in chain.from_iterable(months.values()):
        if not span.first_date <= day < span.end_date:
            continue
        cores, queued_cores, gpus, queued_gpus = map(int, seconds)
        names, counts = {"queue": queue or NO_NAME}, gpu_counts(gpu_type)
        yield day, Part(cluster_id, "cores"), names, cores, queued_cores
        if not (gpus or queued_gpus):
            continue
        for name, count in counts.items():
            share = Fraction(count, sum(counts.values()) or 1)
            typed = names | {"gpu_type": name or NO_NAME}
            yield day, Part(cluster_id, "gpus"), typed, round(gpus * share), round(queued_gpus * share)


def _read(months: list[date]) -> dict[date, list[tuple[Any, ...]]]:
    """Return each month's sums by date, cluster, queue and GPU type."""
    days = DailyUsage.objects.values_list("date", "owner__cluster_id", "owner__queue", "owner__gpu_type")
    sums = days.annotate(
        cores=Sum("core_seconds"),
        queued_cores=Sum(F("queued_core_seconds") - F("queued_beside_gpu_seconds")),
        gpus=Sum("gpu_seconds"),
        queued_gpus=Sum("queued_gpu_seconds"),
    )
    return {month: list(sums.filter(date__gte=month, date__lt=months_later(month, 1))) for month in months}
