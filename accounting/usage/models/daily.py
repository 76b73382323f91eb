"""Sums of the runs, at the grains that reports ask for. All of them can be rebuilt from the runs."""

from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import models

from accounting.usage.models.owners import Owner
from accounting.usage.models.runs import OUTCOME_CHOICES
from scheduler.models import Cluster
from scheduler.models.fields import NameField, bulk_reference


def _sum(help_text: str = "") -> "models.BigIntegerField[int, int]":
    return models.BigIntegerField(default=0, help_text=help_text)


class OwnerDate(models.Model):
    """A row of sums for one owner and date. Its key starts with the date, so a report reads one stretch."""

    date = models.DateField()
    owner: "models.ForeignKey[Owner, Owner]" = bulk_reference(Owner, related_name="+")

    class Meta:
        abstract = True
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.date}: {self.owner}"


class Sums(OwnerDate):
    # Spread over the days that a run covers.
    core_seconds = _sum()
    gpu_seconds = _sum()
    node_seconds = _sum()
    memory_seconds = _sum("MiB × seconds.")
    billing_seconds = _sum()
    unit_milliseconds = _sum("3,600,000 make one service unit.")
    # Spread over the days that a run waited.
    queued_core_seconds = _sum()
    queued_gpu_seconds = _sum()
    queued_beside_gpu_seconds = _sum("The queued core-seconds of runs that have GPUs.")
    # The classic basis: each run that started, whole, on its day of submission.
    submitted_runs = _sum()
    submitted_core_seconds = _sum()
    submitted_gpu_seconds = _sum()
    # Each run that started, whole, on the day that it ended. Each ratio has its own divisor, which leaves
    # out the runs whose value is unknown.
    runs = _sum()
    failed_runs = _sum()
    waited_runs = _sum()
    wait_seconds = _sum()
    waited_elapsed = _sum()
    cpu_milliseconds = _sum()
    cpu_core_seconds = _sum()
    idle_core_seconds = _sum()
    peak_memory_seconds = _sum()
    node_memory_seconds = _sum()
    limit_seconds = _sum()
    limited_elapsed = _sum()
    excused_core_seconds = _sum("The idle core-seconds of runs that kept their GPUs busy.")
    idle_memory_seconds = _sum("MiB × seconds.")
    measured_gpu_seconds = _sum()
    busy_gpu_seconds = _sum()
    gpu_signs = _sum("Runs with a GPU figure above zero, which shows that their cluster measures.")

    class Meta(OwnerDate.Meta):
        abstract = True


class PricedSums(Sums):
    """Sums that are split by all that a price depends on."""

    outcome = models.CharField(max_length=16, choices=OUTCOME_CHOICES)
    held = models.SmallIntegerField(help_text="The resources that these runs hold, a bit for each.")

    class Meta(Sums.Meta):
        abstract = True


class DailyUsage(PricedSums):
    pk = models.CompositePrimaryKey("date", "owner_id", "outcome", "held")

    class Meta:
        verbose_name_plural = "daily usage"


class MonthlyUsage(PricedSums):
    """The daily sums by month. Its date, like that of the tables below, is the first of the month."""

    pk = models.CompositePrimaryKey("date", "owner_id", "outcome", "held")


class MonthlyShape(Sums):
    pk = models.CompositePrimaryKey("date", "owner_id", "size", "length")
    size = models.SmallIntegerField()
    length = models.SmallIntegerField()


class MonthlyWait(OwnerDate):
    """A histogram of waits, in which each class is √2 times as long as the one before."""

    pk = models.CompositePrimaryKey("date", "owner_id", "wait_class")
    wait_class = models.SmallIntegerField()
    waited_runs = _sum()
    wait_seconds = _sum()


class IdleRun(OwnerDate):
    """The few runs that left most idle, on the day that they ended. Indexing all runs would slow loading."""

    pk = models.CompositePrimaryKey("date", "owner_id", "run_id")
    run_id = models.BigIntegerField()
    idle_core_seconds = _sum()
    idle_memory_seconds = _sum()
    measured_gpu_seconds = _sum()
    busy_gpu_seconds = _sum()


class MonthlyNode(models.Model):
    """Each node's share of the runs. It has no owner, since nearly every run would then be a row."""

    pk = models.CompositePrimaryKey("date", "cluster_id", "node")
    date = models.DateField()
    cluster: "models.ForeignKey[Cluster, Cluster]" = bulk_reference(Cluster, related_name="+")
    node = NameField(blank=True)
    core_seconds = _sum()
    gpu_seconds = _sum()
    runs = _sum("Each on its first node, so that they add up.")
    # Each run on all its nodes.
    hosted_runs = _sum()
    hosted_failed_runs = _sum()
    hosted_node_failures = _sum()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.date}: {self.node}"


class UsageStamp(models.Model):
    """A random mark that changes whenever a month's sums do. What was worked out under it still holds."""

    pk = models.CompositePrimaryKey("date", "writer")
    date = models.DateField()
    writer = models.IntegerField(help_text="A cluster's id, so that two imports share no row; 0 for all.")
    mark = models.CharField(max_length=32)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.date}: {self.mark}"


class RollupZone(models.Model):
    """The zone whose days the sums hold. There is one row, from the first import on."""

    name = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def current(cls) -> ZoneInfo:
        return ZoneInfo(cls.objects.values_list("name", flat=True).first() or settings.TIME_ZONE)
