"""The upkeep of what staff attach to a run, such as a waiver, when the run is withdrawn and loaded again."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.db.models import Exists, F, OuterRef, Q, QuerySet, prefetch_related_objects

from accounting.usage.models import Run, RunVersion
from accounting.usage.models.runs import RunAttachment
from scheduler.reading.localtime import WIDEST_ZONE_GAP, ZONE_STEP

_ONE_TASK = r"[_+]"
_AT_ONCE = 5_000
Attachment = TypeVar("Attachment", bound=RunAttachment)


def reattach(*, cluster_id: int) -> None:
    """Move the attachments of withdrawn runs to the rows of the same runs, once they are loaded again."""
    for model in RunAttachment.__subclasses__():
        rows: QuerySet[Any] = model._default_manager.all()
        for attachment, withdrawn in orphans(rows.all()):
            run = _same_run(withdrawn) if withdrawn.cluster_id == cluster_id else None
            if run and not rows.filter(run=run).exists():
                attachment.run, attachment._change_reason = run, "Its run was loaded again"
                attachment.save()
        _follow_splits(rows, cluster_id)


def submit_times(*, cluster_id: int) -> list[int]:
    """Return when the cluster's runs that have an attachment were submitted, withdrawn ones included."""
    found: list[datetime | None] = []
    for model in RunAttachment.__subclasses__():
        ids = model._default_manager.values("run_id")
        for runs in (Run.objects.filter(pk__in=ids), RunVersion.objects.filter(run_id__in=ids)):
            found += runs.filter(cluster=cluster_id).values_list("submitted_at", flat=True)
    return [int(each.timestamp()) for each in found if each]


def _follow_splits(rows: QuerySet[Any], cluster_id: int) -> None:
    """Copy an attachment to each phase of a run that turns out to have released nodes."""
    versions = RunVersion.objects.filter(
        superseded_by__status="running",
        superseded_by__cluster=cluster_id,
        run_id__in=rows.values("run_id"),
        started_at__lt=F("run__started_at"),
    )
    for old in versions:
        attachment = rows.get(run=old.run_id)
        phases = Run.objects.filter(
            cluster=cluster_id,
            job_number=old.job_number,
            job_id=old.job_id,
            started_at__gte=old.started_at,
            ended_at__lte=old.run.started_at,
        )
        for run in phases.exclude(pk__in=rows.values("run_id")):
            attachment.pk, attachment.run, attachment._change_reason = None, run, "Its run was split"
            attachment.save()


def orphans(attachments: QuerySet[Attachment]) -> Iterator[tuple[Attachment, RunVersion]]:
    """Return the attachments whose run has been withdrawn, each with that run's last version."""
    lost = attachments.filter(~Exists(Run.objects.filter(pk=OuterRef("run_id"))))
    versions = RunVersion.objects.filter(run_id__in=lost.values("run_id")).order_by("pk")
    last = {version.run_id: version for version in versions.prefetch_related("cluster")}
    return ((attachment, last[attachment.run_id]) for attachment in lost if attachment.run_id in last)


def strays(
    lost: Sequence[RunVersion], attachments: QuerySet[RunAttachment]
) -> Iterator[tuple[RunVersion, Run]]:
    """Yield the `lost` runs that another cluster or time zone seems to have, each with that bare copy.

    Only staff can tell whether the attachment was meant for the job, or for its wrong copy alone.
    """
    for first in range(0, len(lost), _AT_ONCE):
        olds, by_id = lost[first : first + _AT_ONCE], defaultdict(list)
        prefetch_related_objects(olds, "owner")
        runs = Run.objects.filter(job_number__in=[old.job_number for old in olds], elapsed__gt=0)
        for run in runs.exclude(pk__in=attachments.values("run_id")).prefetch_related("owner", "cluster"):
            by_id[run.job_id, run.owner.user, run.cores].append(run)
        for old in olds:
            for run in by_id[old.job_id, old.owner.user, old.cores]:
                if run.started_at and old.started_at and _is_a_zone_apart(run.started_at - old.started_at):
                    yield old, run


def _is_a_zone_apart(difference: timedelta) -> bool:
    seconds = difference.total_seconds()
    return abs(seconds) <= WIDEST_ZONE_GAP and not seconds % ZONE_STEP


def _same_run(old: RunVersion) -> Run | None:
    runs = Run.objects.filter(cluster=old.cluster_id, mirror=old.mirror, submitted_at=old.submitted_at)
    # The attempts of a Grid Engine or LoadLeveler job differ only in their start.
    attempt = Q(started_at=old.started_at) | Q(started_at=None) if old.started_at else Q()
    found = list(runs.filter(attempt, job_number=old.job_number, job_id=old.job_id).order_by("started_at"))
    if found:
        return found[-1] if old.started_at else found[0]
    # One Slurm dump may print a task as 46_1, and another by its raw id. Only the run's facts link the two.
    twins = runs.filter(counted_until=old.counted_until, started_at=old.started_at, cores=old.cores)
    others = [
        run
        for run in twins.filter(owner__user=old.owner.user)
        if bool(re.search(_ONE_TASK, run.job_id)) != bool(re.search(_ONE_TASK, old.job_id))
    ]
    return others[0] if len(others) == 1 else None
