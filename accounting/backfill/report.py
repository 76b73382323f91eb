"""How well backfill's plans held: each job's first plan, and summaries by partition and group."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import Any

from django.db.models import Count, F, Max, Min, OuterRef, Q, QuerySet, Subquery, Sum
from django.utils import timezone

from accounting.backfill.jobs import PlannedJob, planned_jobs
from accounting.backfill.models import HeldCores, Plan, Snapshot
from accounting.common.periods import DAY, Interval, Period, midnight
from accounting.common.tables import TooManyRows
from accounting.usage.groups.grouping import Grouping, counted_between
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.models import Owner, Run
from scheduler.models import Cluster, SlurmJob
from scheduler.reading import hostlist

Row = dict[str, Any]
# After a longer gap between snapshots, nothing is known of what stood idle.
LONGEST_GAP = timedelta(minutes=15)
MOST_OVERSTATED = 20
MOST_ON_A_PAGE, MOST_DOWNLOADED = 5_000, 100_000
_SUMMARIES = ("partition", "group")


@dataclass(frozen=True)
class BackfillQuery:
    cluster: Cluster | None = None
    first_date: date | None = None
    end_date: date | None = None
    partition: str = ""
    group: str = ""
    planned_node: str = ""
    interval: Interval = Interval.MONTH
    most_jobs: int | None = None  # of each cluster; those with the highest numbers are read


@dataclass
class BackfillReport:
    rows: list[Row]
    partitions: list[Row]
    groups: list[Row]
    overstated: list[Row]
    is_cut: bool = False


@dataclass
class _Figures:
    jobs: int = 0
    errors: list[int] = field(default_factory=list)
    kept_nodes: list[bool] = field(default_factory=list)
    runs: int = 0
    backfilled: int = 0
    held_seconds: float = 0

    def row(self) -> Row:
        errors = sorted(self.errors)
        return {
            "planned_jobs": self.jobs,
            "start_error_median": round(median(errors)) if errors else None,
            "start_error_p90": errors[math.ceil(len(errors) * 0.9) - 1] if errors else None,
            "on_planned_nodes_percent": _percent(sum(self.kept_nodes), len(self.kept_nodes)),
            "backfilled_percent": _percent(self.backfilled, self.runs),
            "held_idle_core_seconds": round(self.held_seconds),
        }


def backfill_report(*, query: BackfillQuery) -> BackfillReport:
    return _Calculation(query).run()


def bounded_report(query: BackfillQuery) -> BackfillReport:
    """Return the whole report if it is small enough for a request, or raise `TooManyRows`."""
    calculation = _Calculation(query)
    if any(calculation.first_left_out(pk, MOST_DOWNLOADED) is not None for pk in calculation.clusters):
        raise TooManyRows(
            f"A report here has at most {MOST_DOWNLOADED:,} planned jobs of a cluster. Ask for shorter "
            "periods one by one. The command `hpcreport backfillreport` has no limit."
        )
    return calculation.run()


class _Calculation:
    def __init__(self, query: BackfillQuery) -> None:
        self._query, self._grouping, self._zone = query, Grouping.load(), timezone.get_default_timezone()
        self._is_cut = False
        self.clusters = {query.cluster.pk: query.cluster} if query.cluster else Cluster.objects.in_bulk()
        self._snapshots = Snapshot.objects.filter(self._during("observed_at"), cluster__in=self.clusters)
        self._figures = {by: defaultdict[tuple[str, str, str], _Figures](_Figures) for by in _SUMMARIES}

    def run(self) -> BackfillReport:
        rows = [row for cluster in self.clusters.values() for row in self._job_rows(cluster)]
        self._add_held_cores()
        overstated = self._add_runs()
        partitions, groups = (
            [
                {"period": period, "cluster": cluster, by: name, **figures.row()}
                for (period, cluster, name), figures in sorted(self._figures[by].items())
            ]
            for by in _SUMMARIES
        )
        return BackfillReport(rows, partitions, groups, overstated, self._is_cut)

    def first_left_out(self, cluster_id: int, most: int) -> int | None:
        numbers = self._plans(cluster_id).order_by("-job_number").values_list("job_number", flat=True)
        return next(iter(numbers.distinct()[most : most + 1]), None)

    def _plans(self, cluster_id: int) -> QuerySet[Plan]:
        seen = Plan.objects.filter(self._during("last_seen_at", "first_seen_at"), cluster=cluster_id)
        return seen.filter(running=False, start_at__isnull=False).exclude(nodes="").exclude(nodes=None)

    def _job_rows(self, cluster: Cluster) -> Iterator[Row]:
        plans, most = self._plans(cluster.pk), self._query.most_jobs
        if most and (edge := self.first_left_out(cluster.pk, most)) is not None:
            plans, self._is_cut = plans.filter(job_number__gt=edge), True
        for job in planned_jobs(cluster, plans):
            if not (job.full_plans and self._is_wanted(job)):
                continue
            first, owner = job.full_plans[0], job.owner()
            group, summaries = self._summaries(owner, owner.partition, self._day(first.first_seen_at))
            for figures in summaries:
                figures.jobs += 1
                if (error := job.start_error) is not None:
                    figures.errors.append(abs(error))
                if (kept := job.kept_nodes) is not None:
                    figures.kept_nodes.append(kept)
            if summaries:
                yield {
                    "cluster": cluster.name,
                    "job_id": job.job_id,
                    "partition": owner.partition or NO_NAME,
                    "group": group,
                    "user": owner.user or NO_NAME,
                    "planned_at": self._local(first.first_seen_at),
                    "planned_nodes": first.nodes,
                    "planned_start": self._local(first.start_at),
                    "nodes": job.nodes,
                    "start": self._local(job.started_at),
                    "start_error_seconds": job.start_error,
                    "plan_changes": job.plan_changes,
                    "plan": first.pk,
                    "run": job.run_id,
                }

    def _is_wanted(self, job: PlannedJob) -> bool:
        query, day = self._query, self._day(job.full_plans[0].first_seen_at)
        if not (query.first_date or date.min) <= day < (query.end_date or date.max):
            return False
        lists = {plan.nodes for plan in job.plans if plan.nodes}
        return not query.planned_node or any(
            query.planned_node in hostlist.expand_or_keep(nodes) for nodes in lists
        )

    def _add_held_cores(self) -> None:
        """Add the idle core time. What a snapshot shows is taken to last until the next one."""
        ordered = self._snapshots.order_by("cluster_id", "observed_at")
        times = ordered.values_list("pk", "cluster_id", "observed_at")
        spans = {
            pk: (cluster, self._day(at), (following - at).total_seconds())
            for (pk, cluster, at), (_, next_cluster, following) in pairwise(times)
            if cluster == next_cluster and following - at <= LONGEST_GAP
        }
        held: dict[tuple[Any, ...], float] = defaultdict(float)
        rows = HeldCores.objects.filter(snapshot__in=self._snapshots)
        fields = ("snapshot_id", "partition", "account", "unix_group", "cores")
        for pk, *names, cores in rows.values_list(*fields).iterator():
            if pk in spans:
                cluster, day, seconds = spans[pk]
                held[cluster, day, *names] += cores * seconds
        for (cluster, day, partition, account, unix_group), seconds in held.items():
            owner = Plan(cluster_id=cluster, account=account, unix_group=unix_group)
            for figures in self._summaries(owner, partition, day)[1]:
                figures.held_seconds += seconds

    def _add_runs(self) -> list[Row]:
        """Add the share that backfill started, and return the users who overstate their limits most."""
        owners = Owner.objects.filter(cluster__in=self.clusters).in_bulk()
        users: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        for row in self._run_sums():
            owner = owners[row["owner"]]
            group, summaries = self._summaries(owner, owner.queue, row["day"])
            for figures in summaries:
                figures.runs += row["flagged"]
                figures.backfilled += row["backfilled"]
            if summaries and row["limited"]:
                sums = users[self.clusters[owner.cluster_id].name, owner.user or NO_NAME, group]
                sums.update(runs=row["limited"], asked=int(row["asked"]), used=int(row["used"]))
        rows: list[Row] = [
            {
                "cluster": cluster,
                "user": user,
                "group": group,
                "runs": sums["runs"],
                "limit_used_percent": _percent(sums["used"], sums["asked"]),
                "overstated_core_seconds": sums["asked"] - sums["used"],
            }
            for (cluster, user, group), sums in sorted(users.items())
            if sums["asked"] > sums["used"]
        ]
        return sorted(rows, key=lambda row: -row["overstated_core_seconds"])[:MOST_OVERSTATED]

    def _run_sums(self) -> Iterator[Row]:
        """Yield sums by owner, over the runs that ended in each period that has snapshots."""
        query, snapshots = self._query, self._snapshots.order_by()
        times = snapshots.aggregate(first=Min("observed_at"), last=Max("observed_at"))
        if times["first"] is None:
            return
        first, last = self._day(times["first"]), self._day(times["last"])
        first_date = max(query.first_date or first, query.interval.around(first).first_date)
        end_date = min(query.end_date or last + DAY, query.interval.around(last).end_date)
        runs = Run.objects.filter(
            cluster__in=list(snapshots.values_list("cluster", flat=True).distinct()),
            mirror=SlurmJob.__name__,
            started_at__isnull=False,
            ended_at__isnull=False,
        ).annotate(flags=Subquery(SlurmJob.objects.filter(pk=OuterRef("pk")).values("flags")))
        limited = Q(time_limit__isnull=False, outcome="completed")
        for period in Period(first_date, end_date).split(query.interval):
            ended = runs.filter(counted_between(period.first_date, period.end_date, self._zone))
            for row in ended.values("owner").annotate(
                flagged=Count("pk", filter=Q(flags__contains="Sched")),
                backfilled=Count("pk", filter=Q(flags__contains="SchedBackfill")),
                limited=Count("pk", filter=limited),
                asked=Sum(F("time_limit") * F("cores"), filter=limited),
                used=Sum(F("elapsed") * F("cores"), filter=limited),
            ):
                yield {**row, "day": period.last_date}

    def _summaries(self, owner: Any, partition: str, day: date) -> tuple[str, list[_Figures]]:
        """Return the owner's group and the summaries that it counts in, none if the filters leave it out."""
        query = self._query
        names = {"partition": partition or NO_NAME, "group": self._grouping.group(owner, day)}
        in_partition = query.partition in ("", *names["partition"].split(","))
        if not in_partition or query.group not in ("", names["group"]):
            return names["group"], []
        place = query.interval.label(day), self.clusters[owner.cluster_id].name
        return names["group"], [self._figures[by][*place, name] for by, name in names.items()]

    def _during(self, latest: str, earliest: str = "") -> Q:
        query, condition = self._query, Q()
        if query.first_date:
            condition &= Q(**{f"{latest}__gte": midnight(query.first_date, self._zone)})
        if query.end_date:
            condition &= Q(**{f"{earliest or latest}__lt": midnight(query.end_date, self._zone)})
        return condition

    def _day(self, moment: datetime) -> date:
        return moment.astimezone(self._zone).date()

    def _local(self, moment: datetime | None) -> str | None:
        return moment.astimezone(self._zone).isoformat() if moment else None


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None
