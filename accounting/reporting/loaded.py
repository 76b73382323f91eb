"""Tells which days' jobs are loaded. A change against days that are not would be an invented one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import pairwise

from django.db.models import Q, QuerySet
from django.utils import timezone

from accounting.common.periods import DAY, Interval, Period, midnight
from accounting.common.tables import some
from accounting.imports.models import Import
from accounting.imports.sources.models import Source, sources_behind
from accounting.usage.models import Capacity, DailyUsage, Owner
from accounting.usage.reports.query import UsageQuery, usage_report
from accounting.usage.sums import stamps
from scheduler.models import Cluster

# So few of a period's days, or so small a cluster, hardly move a sum. A holiday is then no gap.
NEGLIGIBLE = 0.02
# A cluster with no usage for this long before a period is not expected to have any in it.
_RETIRED_AFTER = 35 * DAY


@dataclass(frozen=True)
class _History:
    stretches: list[Period]  # in order; whole months in which no run ended lie between them
    heaviest_month: int  # in core-seconds

    @property
    def span(self) -> Period:
        return Period(self.stretches[0].first_date, self.stretches[-1].end_date)


class Loaded:
    """The days whose jobs are loaded.

    A day is missing if no cluster has it, or if one lacks it that has a capacity or jobs on both sides.
    """

    def __init__(self, *, now: datetime, clusters: Collection[str] | None = None) -> None:
        self._today = timezone.localdate(now)
        histories = stamps.remembered("loaded days", partial(_histories, now))
        chosen = Cluster.objects.filter(Q(name__in=clusters) if clusters else Q(), pk__in=histories)
        every = {each: histories[each.pk] for each in chosen}
        least = NEGLIGIBLE * sum(history.heaviest_month for history in every.values())
        self._histories = {each: own for each, own in every.items() if own.heaviest_month >= least} or every

    def cut(self, period: Period) -> Period:
        """Drop the days before the period's first usage and after its last, unless those are few or all."""
        used = _used_part(DailyUsage.objects.filter(Q(core_seconds__gt=0) | Q(runs__gt=0)), period)
        return period if self._is_enough(period, self._days(period, [used])) else used

    def gaps(self, period: Period, *, in_detail: bool) -> str:
        """Return a sentence on the missing days, unless they are few. Details tell of everyone's usage."""
        days, lacking = self._days(period, [period]), []
        missing = days - self._days(period, (part for h in self._histories.values() for part in h.stretches))
        capacities = list(Capacity.objects.filter(queue="").order_by("first_date"))
        for cluster, history in self._histories.items():
            sizes = [(each.first_date, each.cores) for each in capacities if each.cluster_id == cluster.pk]
            sized = [Period(first, end) for (first, n), (end, _) in pairwise([*sizes, (date.max, 0)]) if n]
            if own := self._days(period, [history.span, *sized]) - self._days(period, history.stretches):
                missing |= own
                lacking.append(cluster.name)
        if self._is_enough(period, days - missing):
            return ""
        dates = f"{period.first_date} to {period.last_date}"
        if not in_detail:
            return f"The loaded jobs don't cover all days from {dates}."
        whose = f" of {some(lacking)}" if lacking and len(self._histories) > 1 else ""
        return f"The loaded jobs{whose} cover {len(days - missing):,} of the {len(days):,} days from {dates}."

    def in_part(self, *periods: Period) -> list[str]:
        """Name the clusters that began or ended within or between these periods, and so explain a change."""
        return [
            cluster.name
            for cluster, history in self._histories.items()
            if any(self._days(each, [history.span]) for each in periods)
            and not all(self._is_enough(each, self._days(each, [history.span])) for each in periods)
        ]

    def _is_enough(self, period: Period, loaded: set[int]) -> bool:
        return len(loaded) >= (1 - NEGLIGIBLE) * len(self._days(period, [period]))

    def _days(self, period: Period, parts: Iterable[Period]) -> set[int]:
        """Return the numbers of the period's days that lie in the parts. A day counts once it has ended."""
        end = min(period.end_date, self._today)
        edges = ((max(part.first_date, period.first_date), min(part.end_date, end)) for part in parts)
        return {day for first, after in edges for day in range(first.toordinal(), after.toordinal())}


def only_in_part(clusters: Sequence[str]) -> str:
    """Return a sentence on the clusters that `Loaded.in_part` names."""
    return f"Of the time compared, only a part has jobs of {some(clusters)}." if clusters else ""


def _histories(now: datetime) -> dict[int, _History]:
    """Return each cluster's loaded stretches.

    A month counts if runs ended in it: a dump's longest runs reach back into months that it lacks.
    """
    ids = dict(Cluster.objects.values_list("name", "pk"))
    months: dict[int, list[Period]] = defaultdict(list)
    heaviest: dict[int, int] = defaultdict(int)
    for row in usage_report(query=UsageQuery(by=("cluster",), with_hints=False), now=now).rows:
        if row["runs"] and row["core_seconds"]:
            cluster, month = ids[row["cluster"]], Period.parse(row["period"])
            own = months[cluster]
            first = own.pop().first_date if own and own[-1].end_date == month.first_date else month.first_date
            own.append(Period(first, month.end_date))
            heaviest[cluster] = max(heaviest[cluster], row["core_seconds"])
    return {
        pk: _History([_used_months(pk, each) for each in own], heaviest[pk]) for pk, own in months.items()
    }


def _used_months(cluster_id: int, months: Period) -> Period:
    """Cut these months to their days with usage, reading only the first and the last, which have some."""
    rows = DailyUsage.objects.filter(owner__in=Owner.objects.filter(cluster=cluster_id), core_seconds__gt=0)
    first, last = map(Interval.MONTH.around, (months.first_date, months.last_date))
    return Period(_used_part(rows, first).first_date, _used_part(rows, last).end_date)


def _used_part(rows: QuerySet[DailyUsage], period: Period) -> Period:
    """Cut the period to its first and last day with a row. It stays whole if it has none."""
    inside = rows.filter(date__range=(period.first_date, period.last_date))
    days = inside.order_by("date").values_list("date", flat=True)
    return Period(days.first() or period.first_date, (days.last() or period.last_date) + DAY)


def coverage(*, period: Period, clusters: Collection[str] | None) -> tuple[list[str], list[str]]:
    """Name the clusters that are loaded to the period's end, and those in use that are not.

    A source says how far it has come. Files are taken to reach the end if they have later usage, or if
    the period has usage and one was loaded after it.
    """
    end = midnight(period.end_date, timezone.get_default_timezone())
    sources = Source.objects.filter(enabled=True).defer("marks")
    collected = {source.cluster_id for source in sources if source.carries_accounting}
    behind = {source.cluster_id for source in sources_behind(moment=end)}
    before = _used(date__gte=period.first_date - _RETIRED_AFTER, date__lt=period.first_date)
    during = _used(date__gte=period.first_date, date__lt=period.end_date)
    since = Import.objects.filter(status=Import.Status.FINISHED, has_runs=True, finished_at__gte=end)
    reloaded = during.intersection(since.order_by().values_list("cluster", flat=True).distinct())
    loaded = (collected | reloaded | _used(date__gte=period.end_date)) - behind
    missing = (before | during | behind) - loaded
    chosen = Cluster.objects.filter(name__in=clusters) if clusters else Cluster.objects.all()
    return [c.name for c in chosen if c.pk in loaded], [c.name for c in chosen if c.pk in missing]


def _used(**dates: date) -> set[int]:
    return set(DailyUsage.objects.filter(**dates).values_list("owner__cluster", flat=True).distinct())
