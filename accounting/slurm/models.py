"""The groups that Slurm holds back, and the record of what was written to it."""

from django.db import models
from simple_history.models import HistoricalRecords

from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField


class LimitedGroup(models.Model):
    """A group that staff have opted in: Slurm holds its new jobs back while it has no units left."""

    group = NameField(unique=True, help_text="Without an allocation of units, it is stopped at once.")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "group with Slurm limits"
        verbose_name_plural = "groups with Slurm limits"
        ordering = ["group"]

    def __str__(self) -> str:
        return self.group


class LimitChange(models.Model):
    """One `sacctmgr` command that was run. An account's last one says whether its limit is ours."""

    class Action(models.TextChoices):
        HOLD = "hold"
        RELEASE = "release"
        DISOWN = "disown", "found changed by someone else"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    account = NameField()
    group = NameField()
    action = models.CharField(max_length=8, choices=Action)
    command = FreeTextField(blank=True)
    run_at = models.DateTimeField()
    run_by = NameField(blank=True)
    succeeded = models.BooleanField(null=True, help_text="Unknown if the process died meanwhile.")
    error = FreeTextField(blank=True)

    class Meta:
        verbose_name = "Slurm limit change"
        ordering = ["-pk"]
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"{self.action} {self.account} on {self.cluster}"
