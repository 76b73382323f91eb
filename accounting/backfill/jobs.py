"""Joins each job's plans with its run. Nothing of the join is stored, so either may arrive first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise
from operator import attrgetter
from typing import NamedTuple

from django.db.models import QuerySet

from accounting.backfill.models import Plan
from accounting.usage.models import Run
from scheduler.models import Cluster, SlurmJob
from scheduler.reading import hostlist
from scheduler.slurm import states

_NUMBERS_AT_ONCE = 2_000
# A snapshot's time is known only roughly.
_SLACK = timedelta(minutes=2)
# The owner's fields in a plan, and in a record.
_NAMES = {"partition": "partition", "account": "account", "unix_group": "group_name", "user": "user_name"}


class JobRecord(NamedTuple):
    """What is known of an attempt besides its plans, under the names of `SlurmJob`."""

    id: int
    printed_id: str | None
    submit_time: datetime | None
    start_time: datetime | None
    nodes: str | None
    accounted: bool
    partition: str | None = None
    group_name: str | None = None
    user_name: str | None = None
    # Only Slurm's mirror gives these.
    account: str | None = None
    job_id: int | None = None
    job_state: str | None = None
    other_submit_time: datetime | None = None
    is_slurms: bool = False  # `id` is that of a `SlurmJob`


@dataclass
class PlannedJob:
    """One attempt of a job, with all that was seen of it while it waited."""

    cluster: Cluster
    plans: list[Plan]
    record: JobRecord | None

    @property
    def full_plans(self) -> list[Plan]:
        return [plan for plan in self.plans if plan.nodes and plan.start_at]

    @property
    def job_id(self) -> str:
        return (self.record and self.record.printed_id) or self.plans[-1].printed_id

    @property
    def started_at(self) -> datetime | None:
        record = self.record
        if record is None or record.nodes == "" or states.is_pending(record.job_state):
            return None
        return record.start_time if record.accounted or record.nodes else None

    @property
    def nodes(self) -> str | None:
        return self.record.nodes if self.record and self.started_at else None

    @property
    def run_id(self) -> int | None:
        return self.record.id if self.record and self.record.accounted else None

    @property
    def plan_changes(self) -> int:
        """Count how often the nodes or the start moved. A spell without a plan is no change."""
        return sum(
            one != other for one, other in pairwise((plan.nodes, plan.start_at) for plan in self.full_plans)
        )

    @property
    def start_error(self) -> int | None:
        """Return the seconds by which the job started after its first plan, negative if it was early."""
        planned = self.full_plans[0].start_at if self.full_plans else None
        return int((self.started_at - planned).total_seconds()) if self.started_at and planned else None

    @property
    def kept_nodes(self) -> bool | None:
        if not self.nodes or not self.full_plans:
            return None
        planned = hostlist.expand_or_keep(self.full_plans[0].nodes or "")
        return set(hostlist.expand_or_keep(self.nodes)) == set(planned)

    def owner(self) -> Plan:
        """Return an unsaved plan with the job's names, from its record or else from the snapshots."""
        names = {
            name: getattr(self.record, field, None) or max(getattr(plan, name) for plan in self.plans)
            for name, field in _NAMES.items()
        }
        return Plan(cluster_id=self.cluster.pk, **names)


def planned_jobs(cluster: Cluster, plans: QuerySet[Plan]) -> Iterator[PlannedJob]:
    """Yield every attempt that shares a job number with one of `plans`, in order of number."""
    numbers = iter(
        plans.filter(cluster=cluster).order_by("job_number").values_list("job_number", flat=True).distinct()
    )
    while lot := list(islice(numbers, _NUMBERS_AT_ONCE)):
        waiting = Plan.objects.filter(cluster=cluster, job_number__in=lot, running=False)
        yield from _attempts(cluster, waiting.order_by("job_number", "first_seen_at", "job_id"), lot)


def job_of(plan: Plan) -> PlannedJob:
    """Return the attempt that a plan, or a running job in a snapshot, belongs to."""
    plans = Plan.objects.filter(cluster=plan.cluster, job_number=plan.job_number, job_id=plan.job_id)
    attempts = _attempts(plan.cluster, plans.order_by("first_seen_at"), [plan.job_number])
    job = next(job for job in attempts if plan in job.plans)
    job.plans = [each for each in job.plans if not each.running]
    return job


def _records(cluster: Cluster, numbers: list[int]) -> dict[str | None, list[JobRecord]]:
    """Return the mirror's rows under each id by which a snapshot may name them."""
    found: dict[str | None, dict[int, JobRecord]] = defaultdict(dict)
    # Two queries, as MariaDB uses neither index for an OR.
    for column in ("job_number", "job_id"):
        rows = SlurmJob.objects.filter(cluster=cluster, **{f"{column}__in": numbers})
        for row in rows.values_list(*JobRecord._fields[:-1]):
            record = JobRecord._make((*row, True))
            found[record.printed_id][record.id] = found[str(record.job_id)][record.id] = record
    if rest := [number for number in numbers if str(number) not in found]:
        for record in _neutral_records(cluster, rest):
            found[record.printed_id][record.id] = record
    return {name: list(records.values()) for name, records in found.items()}


def _neutral_records(cluster: Cluster, numbers: list[int]) -> Iterator[JobRecord]:
    """Yield the runs and the jobs seen running, for a scheduler whose snapshots feed no mirror."""
    if SlurmJob.objects.filter(cluster=cluster).exists():
        return
    mine = {"cluster": cluster, "job_number__in": numbers}
    for run in Run.objects.filter(**mine, started_at__isnull=False).select_related("owner"):
        nodes = hostlist.fold(each.partition("*")[0] for each in (run.hosts or "").split(","))
        names = run.owner.queue, run.owner.unix_group, run.owner.user
        yield JobRecord(run.pk, run.job_id, run.submitted_at, run.started_at, nodes, True, *names)
    for plan in Plan.objects.filter(**mine, running=True):
        yield JobRecord(-plan.pk, plan.job_id, plan.submitted_at, plan.start_at, plan.nodes, accounted=False)


def _attempts(cluster: Cluster, plans: Iterable[Plan], numbers: list[int]) -> list[PlannedJob]:
    records = _records(cluster, numbers)
    jobs: dict[tuple[str, object], PlannedJob] = {}
    latest: dict[str, PlannedJob] = {}
    for plan in plans:
        record = _record_of(plan, records.get(plan.job_id, []))
        job = latest.get(plan.job_id)
        if record or job is None or job.record or not _could_be_one(job, plan):
            key = ("", record.id) if record else (plan.job_id, plan.pk)
            job = latest[plan.job_id] = jobs.setdefault(key, PlannedJob(cluster, [], record))
        job.plans.append(plan)
    return list(jobs.values())


def _could_be_one(job: PlannedJob, plan: Plan) -> bool:
    return len({each.submitted_at for each in (*job.plans, plan)} - {None}) < 2


def _record_of(plan: Plan, records: list[JobRecord]) -> JobRecord | None:
    """Find the record with the plan's submit time or, without one, the record that was pending then."""
    if plan.submitted_at:
        fitting = [
            each for each in records if plan.submitted_at in (each.submit_time, each.other_submit_time)
        ]
        if len({record.start_time for record in fitting if record.accounted}) > 1:
            # PBS keeps a job's submit time when it runs it again.
            fitting.sort(key=lambda record: record.start_time or plan.last_seen_at)
            since = plan.start_at if plan.running and plan.start_at else plan.first_seen_at
            fitting = [each for each in fitting if (each.start_time or since) >= since] or fitting[-1:]
        return max(fitting, key=lambda record: record.accounted, default=None)
    seen = plan.first_seen_at

    def was_waiting(record: JobRecord) -> bool:
        start = None if states.is_pending(record.job_state) else record.start_time
        return plan.running or not start or start >= seen - _SLACK

    submitted = [r for r in records if r.submit_time and r.submit_time <= seen + _SLACK and was_waiting(r)]
    by_then = [record for record in submitted if record.submit_time and record.submit_time <= seen]
    undated = next((record for record in records if record.submit_time is None), None)
    by_time = attrgetter("submit_time")
    return max(by_then, key=by_time, default=min(submitted, key=by_time, default=undated))


def first_plan_of(record: SlurmJob) -> Plan | None:
    numbers = SlurmJob.objects.values_list("job_number", "job_id").get(pk=record.pk)
    plans = Plan.objects.filter(job_number__in=[number for number in numbers if number is not None])
    jobs = planned_jobs(record.cluster, plans)
    return next((job.plans[0] for job in jobs if job.record and job.record.id == record.pk), None)
