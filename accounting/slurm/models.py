"""The groups that Slurm stops, and the record of what was written to it."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.usage.groups.owners import NO_NAME
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField


class LimitedGroup(models.Model):
    """A group that staff have opted in: Slurm stops those of its jobs for which it has nothing left."""

    group = NameField(unique=True, help_text="It is stopped at once where no allocation covers it.")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "group with Slurm limits"
        verbose_name_plural = "groups with Slurm limits"
        ordering = ["group"]

    def __str__(self) -> str:
        return self.group


class BilledGroup(models.Model):
    """A group that Finance trusts to pay for what no allocation covers."""

    group = NameField(unique=True, help_text="Slurm stops it only when a limit is used up.")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "group billed afterwards"
        verbose_name_plural = "groups billed afterwards"
        ordering = ["group"]

    def __str__(self) -> str:
        return self.group


class SlurmGate(models.Model):
    """The site's choices, of which it has at most one row."""

    all_groups = models.BooleanField(
        "opt in all groups", default=False, help_text="New ones too. Each is stopped where nothing covers it."
    )
    checks_time = models.BooleanField(
        "check the requested time",
        default=False,
        help_text="Also refuse a job whose requested time would pass what is left.",
    )
    ask_at = NameField(
        "ask for more at", blank=True, help_text="Ends each refusal. Empty means this site's address."
    )
    history = HistoricalRecords()

    class Meta:
        verbose_name = verbose_name_plural = "Slurm gate"
        ordering = ["pk"]

    def __str__(self) -> str:
        return "The gate for " + ("all groups" if self.all_groups else "the groups that are opted in")

    def clean(self) -> None:
        if not self.pk and SlurmGate.objects.exists():
            raise ValidationError("The site has its gate already. Change that one.")

    @classmethod
    def current(cls) -> "SlurmGate":
        return cls.objects.first() or cls()


def opted_in(groups: Iterable[str]) -> set[str]:
    """Return those of some groups that Slurm may stop."""
    named = set(LimitedGroup.objects.values_list("group", flat=True))
    # Root's jobs are the administrators' own, and jobs with no group have nobody to ask for more.
    exempt = {"root", NO_NAME} - named
    return set(groups) - exempt if SlurmGate.current().all_groups else named.intersection(groups)


def is_in_use() -> bool:
    return LimitedGroup.objects.exists() or SlurmGate.current().all_groups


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
