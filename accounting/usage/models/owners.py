"""Whom usage is booked to: owners, and the aliases that regroup them."""

from dataclasses import dataclass
from datetime import date

from django.core.exceptions import ValidationError
from django.db import models
from simple_history.models import HistoricalRecords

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


@dataclass(frozen=True)
class ClusterValue:
    """A cluster with the field that names its groups, as a closing stores it."""

    pk: int
    name: str
    group_field: str


class GroupAlias(models.Model):
    """A rule that books a scheduler's name for a group to another name, for a span of days."""

    name = NameField(help_text="The name or number as the scheduler or the quota report gives it.")
    group = NameField(help_text="The group that it belongs to in reports.")
    cluster = models.ForeignKey(
        Cluster,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
    )
    filesystem = NameField(
        "file system",
        max_length=100,
        blank=True,
        help_text="With neither a cluster nor a file system, it holds for all of both.",
    )
    first_date = models.DateField(null=True, blank=True, help_text="Empty means from the beginning.")
    last_date = models.DateField(null=True, blank=True, help_text="Included. Empty means no end.")

    history = HistoricalRecords()

    class Meta:
        verbose_name_plural = "group aliases"
        ordering = ["group", "name", "first_date"]

    def __str__(self) -> str:
        return f"{self.name} → {self.group}"

    @property
    def place(self) -> int | str:
        """Return the id of its cluster or the name of its file system, or "" if it holds everywhere."""
        return self.cluster_id or self.filesystem

    def clean(self) -> None:
        first, last = self.first_date or date.min, self.last_date or date.max
        if last < first:
            raise ValidationError({"last_date": "The last day is before the first."})
        if self.cluster_id and self.filesystem:
            raise ValidationError({"filesystem": "Give a cluster or a file system, not both."})
        if not (self.name and self.group):
            return
        related = models.Q(name__in=[self.name, self.group]) | models.Q(group=self.name)
        others = [
            other
            for other in GroupAlias.objects.filter(related).exclude(pk=self.pk)
            if (other.first_date or date.min) <= last
            and first <= (other.last_date or date.max)
            and (not (self.place and other.place) or self.place == other.place)
        ]
        for other in others:
            if (other.name, other.place) == (self.name, self.place):
                raise ValidationError(f"The alias {other} already covers some of these days.")
        if self.name != self.group:
            self._refuse_chains(others)
        # An alias to itself exempts a cluster from an alias for all, or makes a group of a number or a user.
        elif not (self.filesystem or any(other.name == self.name and not other.place for other in others)):
            raise ValidationError({"group": "An alias from a name to itself changes nothing."})

    def _refuse_chains(self, others: list["GroupAlias"]) -> None:
        for other in others:
            if other.name != other.group and (other.name == self.group or other.group == self.name):
                if other.name == self.group:
                    advice = f"Give {other.group} here, or change that alias."
                else:
                    advice = f"First give that alias the group {self.group}."
                reason = f"Aliases don’t chain, and {other} covers some of these days."
                raise ValidationError({"group": f"{reason} {advice}"})


@dataclass(frozen=True)
class AliasValue:
    pk: int
    name: str
    group: str
    cluster_id: int | None
    first_date: date | None
    last_date: date | None
    filesystem: str = ""


class Utilization(Owner):
    """The report's entry in the admin, which can't register DailyUsage with its composite key."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name_plural = "utilization"
