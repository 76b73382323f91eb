"""What every user may see of their own runs, on the clusters where their sign-in name is their login."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal

import polars as pl
from django.db.models import QuerySet
from django.utils import timezone

from accounting.access.visibility import AnyUser
from accounting.billing.allocations.balances import Balance, balances
from accounting.common.periods import Interval, Period, months_later
from accounting.reporting.storage.loaded import LoadedStorage
from accounting.reporting.storage.standing import figures_today, listed
from accounting.reporting.summaries import unit_measures
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.models import DailyUsage, Owner, Run
from accounting.usage.reports.query import Row, UsageQuery, UsageReport, usage_report
from accounting.usage.reports.single_runs import measures_of
from scheduler.models import Cluster

RATIOS = ("cpu_efficiency_percent", "memory_efficiency_percent", "time_limit_use_percent")
_HINTED = (*RATIOS, "gpu_efficiency_percent", "wasted_core_seconds")
_LOW_PERCENT, _WORTH_A_HINT_SECONDS, _WORTH_A_HINT_MIB = 50, 600, 4096


def open_clusters() -> QuerySet[Cluster]:
    return Cluster.objects.filter(logins_sign_in=True)


def _owners(user: AnyUser) -> QuerySet[Owner]:
    return Owner.objects.filter(user=user.get_username(), cluster__in=open_clusters())


def own_runs(user: AnyUser) -> QuerySet[Run]:
    return Run.objects.filter(owner__in=_owners(user))


def own_groups(user: AnyUser, *, today: date) -> set[str]:
    """Return the groups in which a user ran in the last twelve months."""
    owners, grouping = _owners(user).in_bulk(), Grouping.load()
    used = DailyUsage.objects.filter(owner__in=owners, date__gte=months_later(today, -11)).order_by()
    days = used.values_list("owner_id", "date").distinct()
    return {grouping.group(owners[pk], day) for pk, day in days} - {NO_NAME}


def own_storage(user: AnyUser, *, today: date) -> list[Row]:
    """Return a user's figures of today.

    A file system may serve any cluster, so there are none if their login may be a namesake's on one.
    """
    login, storage = user.get_username(), LoadedStorage()
    namesakes = Owner.objects.filter(user=login).exclude(cluster__in=open_clusters())
    if not storage.is_loaded or login == NO_NAME or namesakes.exists():
        return []

    def of_everybody() -> list[pl.DataFrame]:
        with_users = ((each, each.users) for each in storage.filesystems if each.users)
        return [figures_today(storage, each, rows, UsageQuery(), today) for each, rows in with_users]

    figures = (
        each.filter(user=login) for each in storage.remembered(("users' figures", today), of_everybody)
    )
    return [row for frame in figures for row in listed(frame.sort("mountpoint", "owner", "part"))]


@dataclass
class OwnUsage:
    """A user's usage in the last twelve months, this one included."""

    monthly: UsageReport  # by cluster
    whole: UsageReport  # by group
    balances: list[Balance]
    storage: list[Row]
    groups: set[str]

    @classmethod
    def of(cls, user: AnyUser, *, now: datetime) -> "OwnUsage":
        today = timezone.localdate(now)
        span = Period(months_later(today, -11), months_later(today, 1))
        query = UsageQuery(
            by=("cluster",),
            first_date=span.first_date,
            end_date=span.end_date,
            filters={"user": [user.get_username()], "cluster": [each.name for each in open_clusters()]},
            measures=(*unit_measures(), *RATIOS, "wait_mean_seconds"),
            with_hints=False,
        )
        whole = usage_report(query=replace(query, by=("group",), interval=Interval.TOTAL), now=now)
        groups = own_groups(user, today=today)
        allocations = balances(on=today, since=today, groups=groups) if groups else []
        return cls(
            usage_report(query=query, now=now), whole, allocations, own_storage(user, today=today), groups
        )


def hints_for(runs: list[Run]) -> dict[int, list[str]]:
    """Say in plain words what each run asked for and left unused, by the run's id."""
    measured = measures_of([run.pk for run in runs], _HINTED)
    return {run.pk: _hints(run, measured[run.pk]) for run in runs}


def _hints(run: Run, measured: Row) -> list[str]:
    cpu, memory, time, gpu, wasted = (measured[key] for key in _HINTED)

    def is_low(percent: Decimal | None) -> bool:
        return percent is not None and percent < _LOW_PERCENT and run.elapsed >= _WORTH_A_HINT_SECONDS

    hints = []
    if is_low(gpu):
        asked_for = f"{run.gpus:,} GPU{'s' if run.gpus > 1 else ''}"
        hints.append(f"You asked for {asked_for} and kept at most {_short(run.gpus * gpu / 100)} busy.")
    if is_low(cpu) and run.cores > 1 and wasted:
        hints.append(f"You asked for {run.cores:,} cores and kept {_short(run.cores * cpu / 100)} busy.")
    if is_low(memory) and (run.memory or 0) >= _WORTH_A_HINT_MIB:
        asked, each = (run.memory or 0) / (run.nodes or 1) / 1024, " a node" if (run.nodes or 1) > 1 else ""
        hints.append(
            f"You asked for {_short(asked)} GiB{each} and used {_short((run.peak_memory or 0) / 1024)}."
        )
    if is_low(time and time * 5) and run.outcome == "completed":
        asked_hours, hours = _short((run.time_limit or 0) / 3600), _short(run.elapsed / 3600)
        hints.append(f"You asked for {asked_hours} hours and needed {hours}. Shorter jobs start sooner.")
    return hints


def _short(number: Decimal | float) -> str:
    return f"{number:,.1f}".removesuffix(".0")
