from django.db import models

from accounting.usage.models.owners import Owner
from accounting.usage.models.runs import OUTCOME_CHOICES
from scheduler.models.fields import bulk_reference


class DailyUsage(models.Model):
    """One site day of one owner's runs with one outcome. It can always be rebuilt from the runs."""

    # Rows lie in date order, so a report reads one stretch of the table and no index.
    pk = models.CompositePrimaryKey("date", "owner_id", "outcome")
    date = models.DateField()
    owner: "models.ForeignKey[Owner, Owner]" = bulk_reference(Owner, related_name="+")
    outcome = models.CharField(max_length=16, choices=OUTCOME_CHOICES)
    runs = models.BigIntegerField(help_text="Runs that had started and ended on this day.")
    core_seconds = models.BigIntegerField()
    gpu_seconds = models.BigIntegerField()
    node_seconds = models.BigIntegerField()
    memory_seconds = models.BigIntegerField(help_text="MiB × seconds.")
    billing_seconds = models.BigIntegerField()
    # The classic basis: each run that started, whole, on its day of submission.
    submitted_runs = models.BigIntegerField()
    submitted_core_seconds = models.BigIntegerField()
    submitted_gpu_seconds = models.BigIntegerField()

    class Meta:
        verbose_name_plural = "daily usage"

    def __str__(self) -> str:
        return f"{self.date}: {self.owner}"


class RollupZone(models.Model):
    """The zone whose days the daily rows hold. There is one row, from the first import on."""

    name = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.name
