"""Finds snapshots, and the plans that belong to a moment or a job."""

from datetime import datetime

from django.db.models import Q

from accounting.backfill.jobs import planned_jobs
from accounting.backfill.models import Plan, Snapshot
from scheduler.models import SlurmJob


def seen_at(moment: datetime) -> Q:
    return Q(first_seen_at__lte=moment, last_seen_at__gte=moment)


def snapshot_at(*, cluster_id: int, moment: datetime) -> Snapshot | None:
    """The last one by then, or else the very first."""
    snapshots = Snapshot.objects.filter(cluster=cluster_id)
    return snapshots.filter(observed_at__lte=moment).first() or snapshots.last()


def neighbours(snapshot: Snapshot) -> dict[str, Snapshot | None]:
    snapshots = Snapshot.objects.filter(cluster=snapshot.cluster_id)
    later = snapshots.filter(observed_at__gt=snapshot.observed_at)
    return {
        "Previous": snapshots.filter(observed_at__lt=snapshot.observed_at).first(),
        "Next": later.last(),
        "Latest": later.first(),
    }


def first_plan_of(record: SlurmJob) -> Plan | None:
    numbers = SlurmJob.objects.values_list("job_number", "job_id").get(pk=record.pk)
    plans = Plan.objects.filter(job_number__in=[number for number in numbers if number is not None])
    jobs = planned_jobs(record.cluster, plans)
    return next((job.plans[0] for job in jobs if job.record and job.record.id == record.pk), None)
