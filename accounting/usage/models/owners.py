from datetime import date

from django.core.exceptions import ValidationError
from django.db import models

from scheduler.models import Cluster
from scheduler.models.fields import NameField


class Owner(models.Model):
    """One combination of the native names that usage is booked to. An unset name is empty."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    user = NameField(blank=True)
    unix_group = NameField("Unix group", blank=True)
    account = NameField(blank=True)
    project = NameField(blank=True)
    department = NameField(blank=True)
    queue = NameField(blank=True)
    qos = NameField("QOS", blank=True)
    gpu_type = NameField("GPU type", blank=True, help_text="One type, or counts such as l40=2,t4=1.")
    default_group = NameField(blank=True, help_text="The group, unless the cluster names another field.")

    def __str__(self) -> str:
        return f"{self.user} ({self.default_group})"


class GroupAlias(models.Model):
    """Books a scheduler's name for a group to another name, for a span of days."""

    name = NameField(help_text="The name as the scheduler gives it.")
    group = NameField(help_text="The group that it belongs to in reports.")
    cluster = models.ForeignKey(
        Cluster,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Empty means every cluster.",
    )
    first_date = models.DateField(null=True, blank=True, help_text="Empty means from the beginning.")
    last_date = models.DateField(null=True, blank=True, help_text="Included. Empty means no end.")

    class Meta:
        verbose_name_plural = "group aliases"
        ordering = ["group", "name", "first_date"]

    def __str__(self) -> str:
        return f"{self.name} → {self.group}"

    def clean(self) -> None:
        first, last = self.first_date or date.min, self.last_date or date.max
        if last < first:
            raise ValidationError({"last_date": "The last day is before the first."})
        rivals = GroupAlias.objects.filter(name=self.name, cluster=self.cluster_id).exclude(pk=self.pk)
        for rival in rivals:
            if (rival.first_date or date.min) <= last and first <= (rival.last_date or date.max):
                raise ValidationError(f"The alias {rival} already covers some of these days.")

    def covers(self, day: date) -> bool:
        return (self.first_date or date.min) <= day <= (self.last_date or date.max)
