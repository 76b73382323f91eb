"""Snapshots of the queue, the plans that they showed, and how to find those of a moment."""

from datetime import datetime

from django.db import models
from django.db.models import Q

from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField, bulk_reference


class Snapshot(models.Model):
    """A moment at which a cluster's queue was seen."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    observed_at = models.DateTimeField()

    class Meta:
        ordering = ["-observed_at"]
        verbose_name_plural = "backfill snapshots"
        constraints = [
            models.UniqueConstraint(fields=["cluster", "observed_at"], name="one_snapshot_a_moment")
        ]

    def __str__(self) -> str:
        return f"{self.cluster} at {self.observed_at:%Y-%m-%d %H:%M:%S %Z}"


class Owned(models.Model):
    """The names that `Grouping` needs of an owner."""

    partition = NameField(blank=True)
    account = NameField(blank=True)
    unix_group = NameField("Unix group", blank=True)
    project = department = ""

    class Meta:
        abstract = True

    @property
    def default_group(self) -> str:
        return self.account or self.unix_group


class Plan(Owned):
    """What the snapshots from `first_seen_at` to `last_seen_at` all said of one job."""

    id = models.BigAutoField(primary_key=True)
    cluster: "models.ForeignKey[Cluster, Cluster]" = bulk_reference(Cluster, related_name="+")
    job_id = NameField("job", help_text="For the waiting tasks of an array, the first of them.")
    printed_id = NameField()
    job_number = models.BigIntegerField()
    submitted_at = models.DateTimeField(null=True)
    user = NameField(blank=True)
    cores = models.BigIntegerField(null=True)
    node_count = models.BigIntegerField(null=True)
    running = models.BooleanField(help_text="The nodes and start are real. The picture shows these too.")
    nodes = FreeTextField(null=True, help_text="Empty if there is no plan; null if the source doesn't tell.")
    start_at = models.DateTimeField("start", null=True)
    end_at = models.DateTimeField("end", null=True, help_text="When the time limit would end it.")
    reason = NameField(blank=True)
    priority = models.BigIntegerField(null=True, help_text="As last seen. It ages without changing the plan.")
    first_seen_at = models.DateTimeField("first seen")
    last_seen_at = models.DateTimeField("last seen")
    # Where the span ends if its last snapshot is withdrawn. It holds only if it lies within the span.
    previously_seen_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name_plural = "backfill report"  # its entry in the admin's menu
        indexes = [
            models.Index(fields=["cluster", "last_seen_at"], name="plan_last_seen"),
            models.Index(fields=["cluster", "job_number"], name="plan_job_number"),
        ]

    def __str__(self) -> str:
        return f"{self.printed_id} on {self.nodes or 'no nodes'}"


class HeldCores(Owned):
    """Cores that stood idle in one snapshot, on nodes set aside for these owners' jobs."""

    id = models.BigAutoField(primary_key=True)
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="held")
    cores = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.cores} cores for {self.default_group}"


def seen_at(moment: datetime) -> Q:
    return Q(first_seen_at__lte=moment, last_seen_at__gte=moment)


def snapshot_at(*, cluster_id: int, moment: datetime) -> Snapshot | None:
    """Return the last snapshot by that moment, or else the very first."""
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
