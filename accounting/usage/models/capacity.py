"""The capacities of clusters, queues and GPU types, and their downtime."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from scheduler.models import Cluster
from scheduler.models.fields import GpuTypeField, NameField


class Capacity(models.Model):
    """The size of a cluster or queue from a day on, until its next entry."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="capacities")
    queue = NameField(blank=True, help_text="Empty means the whole cluster.")
    first_date = models.DateField("from")
    cores = models.PositiveIntegerField()
    gpus = models.PositiveIntegerField("GPUs", default=0)
    availability = models.DecimalField(
        max_digits=5,
        decimal_places=4,
        default=Decimal(1),
        validators=[MinValueValidator(Decimal("0.0001")), MaxValueValidator(Decimal(1))],
        help_text="The share of the time that is meant for jobs: 0.9 sets a tenth aside for maintenance.",
    )
    history = HistoricalRecords()

    class Meta:
        verbose_name_plural = "capacities"
        ordering = ["cluster", "queue", "first_date"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "queue", "first_date"], name="one_capacity_a_day")
        ]

    def __str__(self) -> str:
        return f"{self.cluster} {self.queue}".strip() + f": {self.cores:,} cores from {self.first_date}"

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        """Explain a bad availability, since the field would answer a percentage with a count of digits."""
        try:
            super().clean_fields(exclude)
        except ValidationError as error:
            if "availability" in error.error_dict:
                text = "Give a share above 0 and up to 1, with at most four places: 90% is 0.9."
                error.error_dict["availability"] = [ValidationError(text)]
            raise


class GpuCapacity(models.Model):
    """The number of a cluster's GPUs of one type, from a day on, until its next entry."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="gpu_capacities")
    gpu_type = GpuTypeField("GPU type", help_text="As the scheduler names it, such as a100.")
    first_date = models.DateField("from")
    gpus = models.PositiveIntegerField("GPUs")
    history = HistoricalRecords()

    class Meta:
        verbose_name, verbose_name_plural = "GPU capacity", "GPU capacities"
        ordering = ["cluster", "gpu_type", "first_date"]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "gpu_type", "first_date"], name="one_gpu_capacity_a_day"
            )
        ]

    def __str__(self) -> str:
        return f"{self.cluster}: {self.gpus:,} GPUs of type {self.gpu_type} from {self.first_date}"


class Downtime(models.Model):
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="downtimes")
    queue = NameField(blank=True, help_text="The queue that lost these cores, if it has its own capacity.")
    node = NameField(blank=True, help_text="The node, if it was one. Its overlapping entries count once.")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True, help_text="Empty while it lasts.")
    cores = models.PositiveIntegerField(null=True, blank=True, help_text="Empty means all cores and GPUs.")
    gpus = models.PositiveIntegerField("GPUs", default=0)
    reason = models.TextField(blank=True)
    history = HistoricalRecords()

    class Meta:
        ordering = ["-started_at"]

    def __str__(self) -> str:
        return f"{self.cluster} {self.node}".strip() + f" down from {self.started_at:%Y-%m-%d %H:%M %Z}"

    def identity(self) -> dict[str, Any]:
        """Return the values that two entries for the same outage have in common."""
        names = ("cluster_id", "queue", "node", "started_at", "ended_at", "cores", "gpus")
        return {name: getattr(self, name) for name in names}

    def validate_unique(self, exclude: Collection[str] | None = None) -> None:
        # A constraint would refuse the duplicates that are stored, and never holds between empty ends.
        super().validate_unique(exclude)
        is_complete = not {"cluster", *self.identity()}.intersection(exclude or ())
        if is_complete and Downtime.objects.filter(**self.identity()).exclude(pk=self.pk).exists():
            raise ValidationError(
                "This downtime is recorded already. If more cores were down, add them to that entry."
            )

    def clean(self) -> None:
        if self.started_at and self.ended_at and self.ended_at <= self.started_at:
            raise ValidationError({"ended_at": "The end must be after the start."})
        if self.cores is not None:
            return
        if self.node or self.gpus:
            raise ValidationError({"cores": "Say how many cores were down. Empty would mean all of them."})
        if self.queue and not Capacity.objects.filter(cluster=self.cluster_id, queue=self.queue).exists():
            raise ValidationError({"cores": "Say how many cores were down: this queue has no capacity."})
