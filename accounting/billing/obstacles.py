"""Why a month should not be closed yet, and what else its closer should know."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from fractions import Fraction

from django.utils import timezone

from accounting.billing.pricing import Place, Proof
from accounting.imports.models import Import, RejectedLine
from accounting.imports.sources.queries import sources_behind
from accounting.imports.withdrawing import notice_interruptions
from accounting.usage.models import DailyUsage, Owner, Run
from accounting.usage.periods import DAY, Period, midnight
from scheduler.models import Cluster

_NAMED = 5
# A cluster is normally busy if it has usage on this share of the month's days and of the 60 before.
_BUSY_SHARE = 0.8


def obstacles(*, month: Period, proof: Proof, now: datetime) -> list[str]:
    """The reasons to refuse that `force` overrides."""
    end = midnight(month.end_date, timezone.get_default_timezone())
    return [
        *gaps(proof),
        *_unfinished_imports(),
        *_unreviewed_lines(),
        *_runaways(month, end, now),
        *_late_sources(end),
    ]


def gaps(proof: Proof) -> Iterator[str]:
    if proof.unpriced_by_queue:
        yield f"Usage is unpriced, as no rate applies to it: {_listed(proof.unpriced_by_queue, 'queue')}."
    if proof.unassigned_by_group:
        yield (
            f"Usage is unassigned, as no cost centre funds it: {_listed(proof.unassigned_by_group, 'group')}."
        )


def warnings(*, month: Period, proof: Proof, now: datetime) -> Iterator[str]:
    if proof.free_by_queue:
        yield (
            "Some usage costs nothing, as it has none of what its rates are for: "
            f"{_listed(proof.free_by_queue, 'queue')}."
        )
    first, end = month.first_date - 60 * DAY, min(month.end_date, timezone.localdate(now))
    for cluster in Cluster.objects.all():
        used = DailyUsage.objects.filter(
            owner__in=Owner.objects.filter(cluster=cluster), date__gte=first, date__lt=end
        )
        days = set(used.filter(core_seconds__gt=0).values_list("date", flat=True).distinct())
        since = min(days, default=end)
        empty = [day for offset in range((end - since).days) if (day := since + offset * DAY) not in days]
        missing = [day for day in empty if day >= month.first_date]
        # A month that has stopped arriving must not make its own cluster look quiet.
        is_busy = len(days) >= 7 and len(days) >= _BUSY_SHARE * ((max(days) - since).days + 1)
        if missing and is_busy:
            yield (
                f"{cluster} is normally busy, but has no data on "
                f"{_some([day.isoformat() for day in missing])}."
            )


def _unfinished_imports() -> Iterator[str]:
    notice_interruptions()
    if entries := [
        f"{entry.pk} ({entry.file_name}, {entry.status})"
        for entry in Import.objects.filter(status__in=Import.UNFINISHED)
    ]:
        yield f"These imports have not finished: {_some(entries)}. Load them again, or withdraw them."


def _unreviewed_lines() -> Iterator[str]:
    lines = RejectedLine.objects.filter(reviewed=False, found_by__status=Import.Status.FINISHED)
    if count := lines.count():
        yield f"{count:,} rejected lines are unreviewed, such as {lines[0]}. Review them in the admin."


def _runaways(month: Period, end: datetime, now: datetime) -> Iterator[str]:
    """Runs still open after twice their limit and a day: their end has not been loaded, or never came."""
    running = DailyUsage.objects.filter(outcome="running", date__lt=month.end_date)
    owners = list(running.values_list("owner_id", flat=True).distinct())
    runs = Run.objects.filter(
        owner__in=owners, outcome="running", started_at__lt=end, time_limit__isnull=False
    )
    overdue = [
        str(run)
        for run in runs.prefetch_related("cluster")
        if run.started_at and now > run.started_at + timedelta(days=1, seconds=2 * (run.time_limit or 0))
    ]
    if overdue:
        yield f"Runs are still open far past their time limit: {_some(overdue)}. Load their final records."


def _late_sources(end: datetime) -> Iterator[str]:
    if names := [source.name for source in sources_behind(moment=end)]:
        yield f"These sources have not reported past the month's end: {_some(names)}."


def _listed(seconds: Mapping[Place, Fraction], what: str) -> str:
    largest = sorted(seconds.items(), key=lambda item: -item[1])
    return _some(
        [
            f"{float(used / 3600):,.2f} core-hours of {what} {name or '(none)'} on {cluster}"
            for (cluster, name), used in largest
        ]
    )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
